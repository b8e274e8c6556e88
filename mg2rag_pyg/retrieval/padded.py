"""Operations on rows of items [B, K] that are padded with -1. None waits for the device."""

import torch
from torch import Tensor
from torch.nn.functional import pad

from ..nn.topk import stable_topk


def repeats(item: Tensor) -> Tensor:
    """[B, K] whether an item stands earlier in its row too."""
    ordered, order = item.sort(dim=1, stable=True)
    again = pad(ordered[:, 1:] == ordered[:, :-1], (1, 0))
    return torch.empty_like(again).scatter_(1, order, again)


def totals(item: Tensor, value: Tensor) -> Tensor:
    """[B, K] for each item, the sum of `value` over the equal items of its row."""
    ordered, order = item.sort(dim=1, stable=True)
    running = pad(value.gather(1, order).double().cumsum(1), (1, 0))
    first, last = (torch.searchsorted(ordered, item.contiguous(), right=right) for right in (False, True))
    return (running.gather(1, last) - running.gather(1, first)).to(value.dtype)


def best(score: Tensor, item: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """The k best distinct items [B, k], ties to the lower item. Empty slots are (-inf, -1), in and out."""
    item, order = item.sort(dim=1, stable=True)
    unused = item == pad(item, (1, 0), value=-1)[:, :-1]  # a repeat, or padding
    score, slot = stable_topk(score.gather(1, order).masked_fill(unused, -torch.inf), k)
    return score, item.gather(1, slot).masked_fill_(score.isneginf(), -1)

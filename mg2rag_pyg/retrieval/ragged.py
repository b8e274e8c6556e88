"""Lists of uneven length as padded tensors, so that no step loops over queries or waits for the device."""

import torch
from torch import Tensor
from torch.nn.functional import pad

from ..nn.vectors import stable_topk


class Ragged:
    """Groups the positions of an ascending `owner` [N] by owner."""

    def __init__(self, owner: Tensor, size: int) -> None:
        self.ptr = pad(torch.bincount(owner, minlength=size).cumsum(0), (1, 0))
        self.longest = int(self.ptr.diff().max()) if size else 0

    def padded(self, owners: Tensor, limit: int | None = None) -> Tensor:
        """[..., width]: each owner's first `limit` positions, then -1. Owner -1 has none."""
        width = max(1, min(self.longest, limit or self.longest))
        position = self.ptr[owners].unsqueeze(-1) + torch.arange(width, device=owners.device)
        return position.masked_fill(position >= self.ptr[owners + 1].unsqueeze(-1), -1)

    def of(self, owner: int) -> range:
        return range(*self.ptr[owner : owner + 2].tolist())


def take(values: Tensor, index: Tensor, fill: float = 0) -> Tensor:
    """`values[index]`, with `fill` where the index is -1."""
    if not len(values):
        return values.new_full(index.shape, fill)
    return values.take(index).masked_fill(index < 0, fill)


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
    unused = (item < 0) | pad(item[:, 1:] == item[:, :-1], (1, 0))
    score, slot = stable_topk(score.gather(1, order).masked_fill(unused, -torch.inf), k)
    return score, item.gather(1, slot).masked_fill(score == -torch.inf, -1)

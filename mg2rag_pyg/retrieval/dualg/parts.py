"""How chunks or sentences match the parts of a question.

A question of several hops is mostly about the one thing that it names. Its other parts say what is asked of
the chunks further on, often in other words than theirs.
"""

import torch
from torch import Tensor

from ..lookup.match import Match
from ..lookup.space import SearchSpace
from ..queries import QueryBatch
from .blocks import Features

_SHARPNESS = 1.2  # of `cover`, for each z-score behind the best


class PartMatch:
    """Items [B, n] against a question's P parts. With no `text_parts`, the question is its own one part.

    Args:
        level: "chunks" or "sentences".
        vectors: [B, n, width] the items'.

    Attributes:
        whole: [B, n] each item's z-score with the whole question.
        cover: [B, n, P] 1 for the item that matches a part best, and less for those behind it.
    """

    def __init__(
        self, space: SearchSpace, batch: QueryBatch, level: str, vectors: Tensor, used: Tensor
    ) -> None:
        text, parts = batch.text, batch.text_parts
        z = vectors.new_zeros(*used.shape, 2)
        if text is not None:
            asked = torch.cat([text[:, None], text[:, None] if parts is None else parts], dim=1).float()
            match = Match(space.table(level, "text"), asked.flatten(0, 1))
            z = match.standardise((asked @ vectors.mT).flatten(0, 1)).unflatten(0, asked.shape[:2]).mT
        self.whole, self._z = z[..., 0], z[..., 1:].where(used[:, :, None], -9)
        self._gap = self._z - self._z.amax(1, keepdim=True)
        self.cover = (_SHARPNESS * self._gap).exp() * (text is not None)

    def features(self, odds: Tensor) -> Features:
        """`odds` [B, n] is how likely each item is to be found anyway, and so to cover its parts."""
        weight, standing = self.cover * odds[:, :, None], 1 + self._gap.clamp_min(-8) / 2
        return {
            "best_part": 2 * self.cover.amax(2),
            "first_part": standing[..., 0],
            "last_part": standing[..., -1],
            "new_parts": 10 * (self.cover * (1 - weight.amax(1, keepdim=True))).mean(2),
            "own_parts": 2.5 * (self.cover / (0.3 + weight.sum(1, keepdim=True) - weight)).mean(2),
            "part_lead": (self._z.amax(2) - self.whole).clamp(-4, 4),
        }


def added_parts(source: Tensor, target: Tensor) -> Features:
    """[B, sources, targets] what each of a pair adds to the other, from the `cover` of both."""
    union = 5 * torch.maximum(source[:, :, None], target[:, None]).mean(3)
    return {
        "adds_parts": union - 5 * source.mean(2)[:, :, None],
        "lacks_parts": union - 5 * target.mean(2)[:, None],
        "union_parts": union / 2,
    }

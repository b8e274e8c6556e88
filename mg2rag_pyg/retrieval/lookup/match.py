"""A batch's vectors against one level of the graph."""

from functools import cached_property

import torch
from torch import Tensor

from ...nn.vectors import VectorTable


class Match:
    """Cosines and z-scores of `query` [B, width] with the rows of `table`, of which `allowed` may be found.

    Cosines of different levels and models are not comparable, and z-scores over the level are.
    """

    def __init__(self, table: VectorTable, query: Tensor, allowed: Tensor | None = None) -> None:
        self.table, self.query, self.allowed = table, query, allowed

    def nearest(self, k: int) -> tuple[Tensor, Tensor]:
        """(cosine, row), both [B, at most k], best first. An empty slot is (-inf, -1)."""
        cosine, row = self.table.search(self.query, k, self.allowed)
        return cosine, row if self.allowed is None else row.masked_fill(cosine.isneginf(), -1)

    def cosine(self, row: Tensor) -> Tensor:
        """[B, ...] with each query's own rows [B, ...]."""
        return self.table.score(self.query, row.flatten(1)).view_as(row)

    def z(self, row: Tensor) -> Tensor:
        """[B, ...] the same as z-scores."""
        return self.standardise(self.cosine(row).flatten(1)).view_as(row)

    def standardise(self, cosine: Tensor) -> Tensor:
        """Cosines [B, K] as z-scores."""
        return (cosine - self._mean) / self.deviation

    def distribution(self, k: int, temperature: float = 1) -> tuple[Tensor, Tensor]:
        """(share, row), both [B, at most k]: a softmax over the z-scores of the nearest rows."""
        cosine, row = self.nearest(k)
        share = softmax(cosine / self.deviation, temperature)
        return share if self.allowed is None else share.nan_to_num(), row  # a filter may allow no row at all

    @cached_property
    def deviation(self) -> Tensor:
        return self.table.deviation(self.query)

    @cached_property
    def _mean(self) -> Tensor:
        return self.table.mean(self.query)


def softmax(score: Tensor, temperature: float = 1) -> Tensor:
    """Over each row."""
    return torch.softmax(score if temperature == 1 else score / temperature, 1)

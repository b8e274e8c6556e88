"""A score for each node and query, of which most may be zero."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from .topk import stable_topk

_NO_NODE = 2**62


@dataclass(frozen=True)
class Mass:
    """A batch's PageRank or BM25: `score` [B, M] of the ascending `node` [B, M], or of every node if None."""

    score: Tensor
    node: Tensor | None = None

    @classmethod
    def from_rows(cls, rows: Sequence[tuple[np.ndarray, np.ndarray]]) -> "Mass":
        """From each query's ascending nodes and their scores. Every row ends in padding."""
        shape = len(rows), max(len(nodes) for nodes, _ in rows) + 1
        score, node = np.zeros(shape, np.float32), np.full(shape, _NO_NODE)
        for row, (nodes, scores) in enumerate(rows):
            node[row, : len(nodes)], score[row, : len(nodes)] = nodes, scores
        return cls(torch.from_numpy(score), torch.from_numpy(node))

    def top(self, k: int, limit: int, allowed: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """(score, node), both [B, k]: the best nodes under `limit` that are `allowed` [limit].

        Ties go to the lower node. A slot with no mass is (0, -1).
        """
        if self.node is None:
            score, node = self.score[:, :limit], None
        else:
            width = max(row.searchsorted(limit) for row in self.node.numpy())
            node = self.node[:, :width]
            score = self.score[:, :width] * (node < limit)
        if allowed is not None:
            score = score * (allowed if node is None else allowed[node.clamp_max(limit - 1)])
        score, best = stable_topk(score, k)
        best = (best if node is None else node.gather(1, best)).masked_fill(score <= 0, -1)
        if missing := k - score.size(1):
            return pad(score, (0, missing)), pad(best, (0, missing), value=-1)
        return score, best

    def at(self, nodes: Tensor) -> Tensor:
        """The scores of `nodes` [B, K]. Node -1 scores 0."""
        if self.node is None:
            return self.score.gather(1, nodes.clamp_min(0)) * (nodes >= 0)
        slot = torch.searchsorted(self.node, nodes.contiguous())
        return self.score.gather(1, slot) * (self.node.gather(1, slot) == nodes)

    def of(self, nodes: range) -> Tensor:
        """[nodes, B] the scores of consecutive nodes."""
        if self.node is None:
            return self.score[:, nodes.start : nodes.stop].T
        wanted = torch.arange(nodes.start, nodes.stop, device=self.node.device)
        return self.at(wanted.expand(len(self.node), -1)).T

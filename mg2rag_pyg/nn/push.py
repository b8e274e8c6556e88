"""Personalised PageRank around a few seeds."""

from dataclasses import dataclass

import torch
from torch import Tensor

from .pagerank import PersonalizedPageRank
from .vectors import stable_topk


@dataclass
class Mass:
    """The PageRank of a batch of queries."""

    score: Tensor

    def top(self, k: int, limit: int, allowed: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """(score, node), both [B, k], among nodes under `limit`. An empty slot is (0, -1)."""
        score = self.score[:, :limit]
        score, node = stable_topk(score if allowed is None else score * allowed, k)
        pad = (0, k - score.size(1))
        node = node.masked_fill(score <= 0, -1)
        return torch.nn.functional.pad(score, pad), torch.nn.functional.pad(node, pad, value=-1)

    def at(self, nodes: Tensor) -> Tensor:
        """The scores of `nodes` [B, K]; node -1 scores 0."""
        return self.score.gather(1, nodes.clamp_min(0)) * (nodes >= 0)


class LocalPageRank(torch.nn.Module):
    """Each query's seeds are scaled to sum to 1, and a dangling node's mass is dropped."""

    def __init__(
        self, edge_index: Tensor, edge_weight: Tensor, num_nodes: int, damping: float, epsilon: float = 1e-5
    ) -> None:
        super().__init__()
        self.edge_index, self.edge_weight, self.num_nodes = edge_index, edge_weight, num_nodes
        self.layer = PersonalizedPageRank(damping, 1e-3, cached=True, dangling="drop")

    def forward(self, seed_node: Tensor, seed_mass: Tensor) -> Mass:
        restart = seed_mass.new_zeros(len(seed_node), self.num_nodes)
        restart.scatter_add_(1, seed_node.clamp_min(0), seed_mass)
        return Mass(self.layer(restart.T.contiguous(), self.edge_index, self.edge_weight).T)

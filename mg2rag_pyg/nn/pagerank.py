"""Personalised PageRank as a PyG layer."""

import math

import torch
from torch import Tensor
from torch_geometric.nn import MessagePassing
from torch_geometric.utils import scatter


class PersonalizedPageRank(MessagePassing):
    """r = α W r + (1 − α) r₀, with W the column-normalised weights and r₀ scaled to sum to 1."""

    def __init__(
        self, damping: float = 0.85, tol: float = 1e-6, cached: bool = False, dangling: str = "restart"
    ) -> None:
        super().__init__(aggr="add")
        self.damping, self.tol, self.cached, self.dangling = damping, tol, cached, dangling

    def forward(self, restart: Tensor, edge_index: Tensor, edge_weight: Tensor | None = None) -> Tensor:
        start = restart.float().view(len(restart), -1)
        start = start / start.sum(0).clamp_min(1e-30)
        weight = start.new_ones(edge_index.size(1)) if edge_weight is None else edge_weight.float()
        degree = scatter(weight, edge_index[0], dim_size=len(start))
        weight = self.damping * weight / degree[edge_index[0]].clamp_min(1e-30)
        x = start
        for _ in range(math.ceil(math.log(self.tol, self.damping)) if self.damping else 0):
            x = start + self.propagate(edge_index, x=x, edge_weight=weight)
        x = x * (1 - self.damping) if self.dangling == "drop" else x / x.sum(0).clamp_min(1e-30)
        return x.view_as(restart)

    def message(self, x_j: Tensor, edge_weight: Tensor) -> Tensor:
        return edge_weight[:, None] * x_j

"""The macro and micro networks, fused into a correction of the training-free score."""

from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch_geometric.data import HeteroData
from torch_geometric.utils import scatter

from .query_gnn import QueryGNN


class Output(NamedTuple):
    correction: Tensor  # [B, K]
    edge_activation: dict[str, Tensor]  # [E] of each graph
    node_share: dict[str, Tensor]  # [N] of each graph: a node's part in its candidate's score


class DualGNN(nn.Module):
    """correction_k = wᵀ [macro_k ‖ micro_k ‖ prior_k], with w = 0 before training.

    Each graph's result for candidate k is Σ s_v h_v / (1 + Σ s_v), over the nodes that belong to k. The query
    reaches both networks through one projection to `rank` numbers, since training questions are few.

    Args:
        graphs: The (node, edge) feature widths of `macro`, of `micro`, or of both.
        query_dim: The widths of the question's vector and of the photo's.

    The input holds, for B queries with K candidates each:
        "query": `text` and `photo` [B, their widths], zero where absent; `prior` [B, K], at most 0.
        each graph: `x`; `batch`; `slot`, the candidate that a node belongs to, or -1.
        (graph, "to", graph): `edge_index`, `edge_attr`; optionally `padding` [E, 1], for edges to ignore.
    """

    def __init__(
        self,
        graphs: Mapping[str, tuple[int, int]],
        query_dim: tuple[int, int],
        width: int = 32,
        layers: int = 2,
        rank: int = 2,
        dropout: float = 0,
    ) -> None:
        super().__init__()
        self.project = nn.ParameterList(torch.randn(dim, rank) for dim in query_dim)
        self.dropout = nn.Dropout(dropout)
        self.networks = nn.ModuleDict(
            {name: QueryGNN(*dims, rank, width, layers, dropout) for name, dims in graphs.items()}
        )
        self.fuse = nn.Linear(len(graphs) * width + 2, 1, bias=False)
        nn.init.zeros_(self.fuse.weight)

    def forward(self, data: HeteroData) -> Output:
        query, (batch, size) = data["query"], data["query"].prior.shape
        vectors = zip((query.text, query.photo), self.project, strict=True)
        bias = self.dropout(sum(vector @ weight for vector, weight in vectors))
        results, activations, shares = [], {}, {}
        for name, network in self.networks.items():
            nodes, edges = data[name], data[name, "to", name]
            h, s, activations[name] = network(
                nodes.x, edges.edge_index, edges.edge_attr, bias, nodes.batch, edges.get("padding")
            )
            s, owner = s * (nodes.slot >= 0)[:, None], nodes.batch * size + nodes.slot.clamp_min(0)
            share = s / (1 + scatter(s, owner, dim_size=batch * size))[owner]
            results.append(scatter(share * h, owner, dim_size=batch * size).view(batch, size, -1))
            shares[name] = share[:, 0]
        by_photo = query.photo.any(1, keepdim=True)  # the two priors have scales of their own
        results.append(torch.stack([query.prior * by_photo, query.prior * ~by_photo], dim=2))
        return Output(self.fuse(torch.cat(results, dim=2))[..., 0].float(), activations, shares)

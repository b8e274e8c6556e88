"""Query-driven message passing, which DualG-MRAG runs on its macro graph and on its micro graph."""

import torch
from torch import Tensor, nn
from torch_geometric.nn import MessagePassing
from torch_geometric.typing import OptTensor
from torch_geometric.utils import scatter

HEADS = 4


class QueryConv(MessagePassing):
    """h_v ← h_v + MLP(U [h_v ‖ Σᵤ a_uv (W h_u ⊙ e_uv) ‖ log Z_v] + b_q)

    e_uv is the edge's learned weight and b_q the query's bias. In each of four heads, an edge's activation is
    a_uv = exp(l_uv) / Z_v, where l_uv is linear in e_uv, h_u and h_v, and Z_v = 1 + Σᵤ exp(l_uv). The 1 lets
    a node heed none of its neighbours, and log Z_v is a soft maximum of what they offer.

    Shapes:
        x, bias: [N, width]. edge_index: [2, E]. edge_weight: [E, width].
        padding: [E, 1] or None, True for an edge that only keeps the shapes static.
        Returns the new x, and the activations [E], averaged over the heads.
    """

    def __init__(self, width: int, dropout: float = 0) -> None:
        super().__init__(aggr="sum")
        self.norm, self.lin = nn.LayerNorm(width), nn.Linear(width, width)
        self.edge_logit, self.node_logit = nn.Linear(width, HEADS), nn.Linear(width, 2 * HEADS)
        self.mix = nn.Linear(2 * width + HEADS, width)
        self.out = nn.Sequential(nn.SiLU(), nn.Dropout(dropout), nn.Linear(width, width))

    def forward(
        self, x: Tensor, edge_index: Tensor, edge_weight: Tensor, bias: Tensor, padding: OptTensor = None
    ) -> tuple[Tensor, Tensor]:
        (source, target), h = edge_index, self.norm(x)
        sends, takes = self.node_logit(h).chunk(2, dim=1)
        logit = self.edge_logit(edge_weight) + sends.index_select(0, source) + takes.index_select(0, target)
        offer = logit.float().clamp_max(30).exp()
        if padding is not None:
            offer = offer.masked_fill(padding, 0)
        total = 1 + scatter(offer, target, dim_size=len(x))
        activation = offer / total.index_select(0, target)
        heard = self.propagate(edge_index, x=self.lin(h), edge_weight=edge_weight, activation=activation)
        return x + self.out(self.mix(torch.cat([h, heard, total.log()], dim=1)) + bias), activation.mean(1)

    def message(self, x_j: Tensor, edge_weight: Tensor, activation: Tensor) -> Tensor:
        return ((x_j * edge_weight).unflatten(1, (HEADS, -1)) * activation[:, :, None]).flatten(1)


class QueryGNN(nn.Module):
    """`layers` steps of `QueryConv`, with e_uv = MLP(edge_attr), and then s_v = σ(wᵀh_v).

    Dropout also hides input features, each from a whole graph at once, so that none is relied on alone.

    Shapes:
        x: [N, node_dim]. edge_attr: [E, edge_dim]. query: [B, rank]. batch: [N], each node's query.
        Returns h [N, width], s [N, 1], and the edges' activations [E], averaged over the layers.
    """

    def __init__(
        self, node_dim: int, edge_dim: int, rank: int, width: int, layers: int, dropout: float = 0
    ) -> None:
        super().__init__()
        self.nodes, self.edges = (
            nn.Sequential(nn.Linear(dim, width), nn.SiLU(), nn.Linear(width, width))
            for dim in (node_dim, edge_dim)
        )
        self.bias = nn.Parameter(torch.zeros(layers, rank, width))
        self.convs = nn.ModuleList(QueryConv(width, dropout) for _ in range(layers))
        self.score, self.dropout = nn.Linear(width, 1), nn.Dropout(dropout)

    def forward(
        self,
        x: Tensor,
        edge_index: Tensor,
        edge_attr: Tensor,
        query: Tensor,
        batch: Tensor,
        padding: OptTensor = None,
    ) -> tuple[Tensor, Tensor, Tensor]:
        if self.training:
            x = x * self.dropout(x.new_ones(len(query), x.size(1)))[batch]
            kept = self.dropout(x.new_ones(len(query), edge_attr.size(1)))
            edge_attr = edge_attr * kept[batch[edge_index[0]]]
        h, edge_weight, activations = self.nodes(x), self.edges(edge_attr), []
        for conv, bias in zip(self.convs, query @ self.bias, strict=True):
            h, activation = conv(h, edge_index, edge_weight, bias.index_select(0, batch), padding)
            activations.append(activation)
        return h, self.score(h).sigmoid(), torch.stack(activations).mean(0)

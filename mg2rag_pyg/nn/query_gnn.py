"""Query-driven message passing, which DualG-MRAG runs on its macro graph and on its micro graph."""

from collections.abc import Callable
from inspect import signature
from itertools import accumulate
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch_geometric.data import HeteroData
from torch_geometric.nn import MessagePassing
from torch_geometric.typing import EdgeType, OptTensor
from torch_geometric.utils import scatter

from ..errors import InputError
from .dual_graphs import Columns, edge_type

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


class StockConv(nn.Module):
    """A PyG layer in `QueryConv`'s place: h_v ← h_v + MLP(U [h_v ‖ conv(h, edge_index, e)_v] + b_q).

    Args:
        conv: A class of PyG's, or anything to call as `conv(in_channels, out_channels, **options)`. It also
            gets `edge_dim` if it takes that. The layer is tried at once, and its output may have any width.
    """

    def __init__(
        self, conv: Callable[..., nn.Module], width: int, dropout: float = 0, **options: Any
    ) -> None:
        super().__init__()
        try:
            self.conv = _make_layer(conv, width, options)
            takes_edges = "edge_attr" in signature(self.conv.forward).parameters
            self.reads_edges = takes_edges and getattr(self.conv, "edge_dim", width) is not None
            with torch.no_grad():
                x = torch.ones(2, width)
                heard = self.eval()._hear(x, torch.tensor([[0, 1], [1, 0]]), x).size(1)
        except (TypeError, ValueError, RuntimeError, AssertionError, AttributeError, ImportError) as error:
            raise InputError(
                f"cannot use {getattr(conv, '__name__', conv)} as `conv` ({error}): set its `conv_options`, "
                "or give a function that makes the layer from (in_channels, out_channels)"
            ) from error
        self.train()
        self.norm, self.mix = nn.LayerNorm(width), nn.Linear(width + heard, width)
        self.out = nn.Sequential(nn.SiLU(), nn.Dropout(dropout), nn.Linear(width, width))

    def forward(
        self, x: Tensor, edge_index: Tensor, edge_weight: Tensor, bias: Tensor, padding: OptTensor = None
    ) -> tuple[Tensor, None]:
        if padding is not None:
            edge_index, edge_weight = edge_index[:, ~padding[:, 0]], edge_weight[~padding[:, 0]]
        h = self.norm(x)
        heard = self._hear(h, edge_index, edge_weight)
        return x + self.out(self.mix(torch.cat([h, heard], dim=1)) + bias), None

    def _hear(self, h: Tensor, edge_index: Tensor, edge_weight: Tensor) -> Tensor:
        return self.conv(h, edge_index, **({"edge_attr": edge_weight} if self.reads_edges else {}))


def _make_layer(conv: Callable[..., nn.Module], width: int, options: dict[str, Any]) -> nn.Module:
    """PyG's own classes get their sizes by name, since not all of them start with the two widths."""
    if isinstance(conv, nn.Module):
        raise TypeError("each step needs a layer of its own, so pass the class")
    takes = signature(conv).parameters
    out = width // (options.get("heads", 1) if options.get("concat", True) else 1)
    options = {name: width for name in ("edge_dim", "in_edge_channels") if name in takes} | options
    if not conv.__module__.startswith("torch_geometric."):
        return conv(width, out, **options)
    if "nn" in takes:
        options = {"nn": nn.Linear(width, width)} | options
    sizes = {"in_channels": width, "channels": width, "out_channels": out}
    return conv(**{name: size for name, size in sizes.items() if name in takes} | options)


class States(NamedTuple):
    """What `QueryGNN` made of a graph. Nodes are in one numbering, type after type."""

    kinds: list[str]  # the node types, in that order
    h: Tensor  # [N, width]
    relevance: Tensor  # [N, 1] s_v
    edges: dict[EdgeType, Tensor]  # each type's edge_index in that numbering, and each reverse's
    activation: Tensor  # [E] of all those edges in turn, averaged over the layers


class QueryGNN(nn.Module):
    """`layers` steps of message passing on a typed graph, and then each node's relevance s_v = σ(wᵀh_v).

    Each type has its own first layer, and the rest is shared. An edge between two node types passes messages
    both ways. A stock layer gives no activations, so its edges have a_uv = s_u / (1 + Σᵤ s_u).
    Dropout also hides input features, each from a query's whole graph, so that none is relied on alone.

    Args:
        columns: The graph's types and their features.
        rank: The width of the query's vector.
        make_conv: Gives a `QueryConv` or a `StockConv`.
    """

    def __init__(
        self,
        columns: Columns,
        rank: int,
        width: int,
        layers: int,
        dropout: float,
        make_conv: Callable[[], nn.Module],
    ) -> None:
        super().__init__()
        self.first = nn.ModuleDict(
            {name: nn.Linear(len(own), width * len(_directions(name))) for name, own in columns.items()}
        )
        self.nodes, self.edges = (nn.Sequential(nn.SiLU(), nn.Linear(width, width)) for _ in range(2))
        self.bias = nn.Parameter(torch.zeros(layers, rank, width))
        self.convs = nn.ModuleList(make_conv() for _ in range(layers))
        self.score, self.dropout = nn.Linear(width, 1), nn.Dropout(dropout)

    def forward(self, graph: HeteroData, query: Tensor) -> States:
        """`graph` is as `DualGraphs` describes it, and may lack types. `query` is [B, rank]."""
        kinds = [kind for kind in graph.node_types if kind in self.first]
        stores = [graph[kind] for kind in kinds]
        start = dict(zip(kinds, accumulate((len(own.x) for own in stores), initial=0), strict=False))
        batch = torch.cat([own.batch for own in stores])
        x = [self._read(kind, own.x, own.batch, len(query)) for kind, own in zip(kinds, stores, strict=True)]

        edges, attrs, paddings = dict[EdgeType, Tensor](), list[Tensor](), list[Tensor]()
        for kind, own in graph.edge_items():
            name, (source, target) = "__".join(kind), own.edge_index
            ends = [source + start[kind[0]], target + start[kind[2]]]
            owner = batch[ends[0]] if self.training else None
            directions = _directions(name)
            attrs += self._read(name, own.edge_attr, owner, len(query)).chunk(len(directions), dim=1)
            edges |= dict(zip(directions, map(torch.stack, (ends, ends[::-1])), strict=False))
            paddings += [own.padding] * len(directions) if "padding" in own else []
        edge_index, padding = (
            torch.cat(list(edges.values()), dim=1),
            torch.cat(paddings) if paddings else None,
        )

        h, edge_weight, activations = self.nodes(torch.cat(x)), self.edges(torch.cat(attrs)), []
        for conv, bias in zip(self.convs, query @ self.bias, strict=True):
            h, activation = conv(h, edge_index, edge_weight, bias.index_select(0, batch), padding)
            activations += [] if activation is None else [activation]
        relevance = self.score(h).sigmoid()
        if not activations:
            sent = relevance[edge_index[0], 0]
            activations = [sent / (1 + scatter(sent, edge_index[1], dim_size=len(h)))[edge_index[1]]]
        return States(kinds, h, relevance, edges, torch.stack(activations).mean(0))

    def _read(self, name: str, features: Tensor, owner: OptTensor, queries: int) -> Tensor:
        if self.training:
            features = features * self.dropout(features.new_ones(queries, features.size(1)))[owner]
        return self.first[name](features)


def _directions(name: str) -> list[Any]:
    """A type, and the reverse of an edge type that joins two node types."""
    kind = edge_type(name)
    if kind is None or kind[0] == kind[2]:
        return [kind]
    return [kind, (kind[2], f"rev_{kind[1]}", kind[0])]

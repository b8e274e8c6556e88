"""The macro and micro networks, fused into a correction of each candidate's score."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import silu
from torch_geometric.data import Data, HeteroData
from torch_geometric.nn import conv as stock_layers
from torch_geometric.utils import scatter

from ..errors import InputError
from .dual_graphs import FEATURES, Columns, DualGraphs
from .query_gnn import QueryConv, QueryGNN, States, StockConv

_RUNNERS_UP = 1, 2, 4, 15  # places in the first ranking, from 0
_ABSENT = -30  # the prior of an empty slot


class Output(NamedTuple):
    """What `DualGNN` gives. The first two are [B, K], and add to the candidates' `prior`."""

    correction: Tensor
    routing: Tensor  # the macro network's own correction, from which the neighbourhood is extended
    states: dict[str, States]
    share: dict[str, Tensor]  # [N] of each graph: a node's part in its candidate's score


class Trust(nn.Module):
    """t > 0, by which a query's prior is scaled. It is 1 before training.

    It is worked out from the networks' results for the likeliest candidates, and from how far the best one
    leads. A prior that is merely too sure can then be softened with no change in its order.

    Shapes:
        results: [B, K, width]. Returns [B, 1].
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.hidden, self.out = nn.Linear(width + len(_RUNNERS_UP) + 1, 16), nn.Linear(16, 1)
        nn.init.zeros_(self.out.weight)
        nn.init.zeros_(self.out.bias)

    def forward(self, results: Tensor, query: Data) -> Tensor:
        prior = query.prior.masked_fill(query.chunk < 0, _ABSENT)
        likeliest = ((prior / 2).softmax(1)[:, :, None] * results).sum(1)
        best = prior.sort(dim=1, descending=True).values / 8
        gaps = [best[:, place, None] for place in _RUNNERS_UP]
        hidden = silu(self.hidden(torch.cat([likeliest, *gaps, query.by_photo], dim=1)))
        return self.out(hidden).float().clamp(-3, 2).exp()


class DualGNN(nn.Module):
    """DualG-MRAG's two networks. They score candidate k as t prior_k + wᵀ [macro_k ‖ micro_k ‖ t prior_k].

    Each graph's result for candidate k is Σ s_v h_v / (1 + Σ s_v), over the nodes that are part of k. t is
    the query's `Trust`. Before training w = 0 and t = 1, so the score is the prior.

    Args:
        conv: A PyG layer such as `GATv2Conv`, or its name, in place of `QueryConv`. Or a function that makes
            a layer from `(in_channels, out_channels)`.
        conv_options: Further keywords for it, such as `heads`.
        graphs: The networks to have: "macro", "micro" or both.
        rank: The query's vectors bias every layer through a projection to so many numbers, or not at all.
        query_dim: How many numbers of the question's vector, and of the photo's, are read at most. By
            default none of the photo's is, since a network learns its training photos by heart from them.
        features: Each graph's types and the names of their features.

    Attributes:
        settings: Those arguments that a checkpoint records.
        trained_on: The encoders and the graphs' settings that training used, for search to use the same.

    >>> sum(weight.numel() for weight in DualGNN(conv="GATv2Conv").parameters()) < 100_000
    True
    """

    def __init__(
        self,
        conv: Callable[..., nn.Module] | str | None = None,
        conv_options: Mapping[str, Any] | None = None,
        *,
        graphs: Sequence[str] = ("macro", "micro"),
        width: int = 32,
        layers: int = 2,
        dropout: float = 0.25,
        rank: int = 4,
        query_dim: Sequence[int] = (1024, 0),
        features: Mapping[str, Columns] = FEATURES,
    ) -> None:
        super().__init__()
        layer, options = _stock_layer(conv) if isinstance(conv, str) else conv, dict(conv_options or {})
        make_conv: Callable[[], nn.Module] = partial(QueryConv, width, dropout)
        if layer is not None:
            make_conv = partial(StockConv, layer, width, dropout, **options)
        self.features, self.trained_on = features, dict[str, Any]()
        self.settings = {
            "conv": layer and _layer_name(layer),
            "conv_options": options,
            "graphs": list(graphs),
            "width": width,
            "layers": layers,
            "dropout": dropout,
            "rank": rank,
            "query_dim": list(query_dim),
        }
        self.project = nn.ParameterList(torch.randn(dim, rank) for dim in query_dim)
        self.dropout = nn.Dropout(dropout)
        self.networks = nn.ModuleDict(
            {name: QueryGNN(features[name], rank, width, layers, dropout, make_conv) for name in graphs}
        )
        self.trust = Trust(len(graphs) * width)
        self.fuse = nn.Linear(len(graphs) * width + 2, 1, bias=False)
        self.router = nn.Linear(("macro" in graphs) * width + 2, 1, bias=False)
        nn.init.zeros_(self.fuse.weight)
        nn.init.zeros_(self.router.weight)

    def forward(self, data: DualGraphs) -> Output:
        results, states, shares = {}, {}, {}
        for name in self.networks:
            results[name], states[name], shares[name] = self._read(name, getattr(data, name), data.query)
        macro = [results["macro"]] if "macro" in results else []
        query, both = data.query, torch.cat(list(results.values()), dim=2)
        trusted = self.trust(both, query) * query.prior
        correction = _weigh(self.fuse, [both], trusted, query.by_photo) + (trusted - query.prior)
        return Output(correction, _weigh(self.router, macro, query.prior, query.by_photo), states, shares)

    def route(self, macro: HeteroData, query: Data) -> Tensor:
        """`Output.routing`, which needs no micro graph."""
        results = [self._read("macro", macro, query)[0]] if "macro" in self.networks else []
        return _weigh(self.router, results, query.prior, query.by_photo)

    def _read(self, name: str, graph: HeteroData, query: Data) -> tuple[Tensor, States, Tensor]:
        """One network's result for each candidate [B, K, width], its states, and its nodes' shares."""
        queries, size = query.prior.shape
        text, photo = (
            vector[:, : len(weight)] @ weight[: vector.size(1)]
            for vector, weight in zip((query.text, query.photo), self.project, strict=True)
        )
        states: States = self.networks[name](graph, self.dropout(text + photo))
        slot, batch = (torch.cat([graph[kind][own] for kind in states.kinds]) for own in ("slot", "batch"))
        weight, owner = states.relevance * (slot >= 0)[:, None], batch * size + slot.clamp_min(0)
        share = weight / (1 + scatter(weight, owner, dim_size=queries * size))[owner]
        result = scatter(share * states.h, owner, dim_size=queries * size).view(queries, size, -1)
        return result, states, share[:, 0]


def _weigh(head: nn.Linear, results: list[Tensor], prior: Tensor, by_photo: Tensor) -> Tensor:
    """[B, K] from the networks' results and the prior, whose scale for a photo is another than for words."""
    prior = torch.stack([prior * by_photo, prior * ~by_photo], dim=2)
    return head(torch.cat([*results, prior], dim=2))[..., 0].float()


def _stock_layer(name: str) -> Callable[..., nn.Module]:
    if name not in stock_layers.__all__:
        raise InputError(f"{name!r} is not a layer of torch_geometric.nn.conv")
    return getattr(stock_layers, name)


def _layer_name(layer: Callable[..., nn.Module]) -> str:
    """A stock layer's name. Any other has its module too, and so a dot."""
    name = getattr(layer, "__name__", type(layer).__name__)
    return name if getattr(stock_layers, name, None) is layer else f"{layer.__module__}.{name}"

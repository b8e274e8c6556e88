"""From seeds to PageRank, on the weighted graph."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from weakref import proxy

import torch
from torch import Tensor, nn
from torch_geometric.typing import EdgeType

from ...errors import InputError
from ...graph.ragged import Ragged, with_padding
from ...graph.schema import CHUNK
from ...nn.local_pagerank import EPSILON, TOLERANCE, LocalPageRank, checked_walk
from ...nn.mass import Mass
from ...nn.pagerank import PersonalizedPageRank
from ...nn.solvers.transition import coalesce
from ...nn.solvers.walk import Walk
from ..lookup.space import SearchSpace
from ..settings import Solver
from .edges import flat_edges
from .stage import ByNodeType, Seeds

Propagation = Callable[[Tensor, Tensor, Tensor], Tensor]
"""(restart [nodes, queries], edge_index, edge_weight) -> scores [nodes, queries], as in PyG."""


class SearchPageRank(nn.Module):
    """The default propagation: r = α W r + (1 − α) r₀, where a node with no way out loses its mass.

    Calling it runs `PersonalizedPageRank`, which has gradients. A search needs none, and runs the
    `LocalPageRank` that `prepare` gives.

    Args:
        damping: α, the chance of following an edge.
        solver: "layer" for message passing, "push" for local push, or "auto" for the faster.
        epsilon: The precision, as `LocalPageRank` takes it.
    """

    def __init__(self, damping: float, solver: Solver = "auto", epsilon: float = EPSILON) -> None:
        super().__init__()
        self.damping, self.solver, self.epsilon = damping, solver, epsilon

    def forward(self, restart: Tensor, edge_index: Tensor, edge_weight: Tensor) -> Tensor:
        layer = PersonalizedPageRank(self.damping, TOLERANCE * self.epsilon, dangling="drop")
        return layer(restart, edge_index, edge_weight)

    def prepare(self, walk: Walk) -> LocalPageRank:
        push = None if self.solver == "auto" else self.solver == "push"
        return LocalPageRank(walk, None, len(walk.fan), self.damping, self.epsilon, push)

    def extra_repr(self) -> str:
        return f"damping={self.damping}, solver={self.solver!r}"


class WeightedGraph:
    """A space's edges in one numbering, with what has been prepared on them. Each is made when first needed.

    Args:
        weights: The stage that weighs them.
        recipe: Text that says all that this stage depends on, if there is one. The `Shelf` goes by it.
    """

    def __init__(
        self,
        space: SearchSpace,
        weights: Callable[[SearchSpace], Mapping[EdgeType, Tensor]],
        recipe: str | None = None,
    ) -> None:
        self._space, self._weights, self._recipe = proxy(space), weights, recipe
        self.chunk_document, self.num_nodes = space.chunk_document[:-1], space.num_nodes
        self._solvers: dict[tuple[float, Solver, float], LocalPageRank] = {}

    @cached_property
    def _edges(self) -> tuple[Tensor, Tensor]:
        return flat_edges(self._space, self._weights(self._space))

    @property
    def edge_index(self) -> Tensor:
        return self._edges[0]

    @property
    def edge_weight(self) -> Tensor:
        return self._edges[1]

    def _stored(self, name: str, build: Callable[[], Sequence[Tensor]]) -> Sequence[Tensor]:
        return self._space.shelf.tensors(f"{name} {self._recipe}", build) if self._recipe else build()

    @cached_property
    def walk(self) -> Walk:
        return Walk(*self._stored("walk", lambda: checked_walk(*self._edges, self.num_nodes)))

    def search(self, propagation: Propagation, seeds: Seeds) -> Mass:
        """Spread the seeds by the fastest means, with no gradient."""
        if type(propagation) is not SearchPageRank:
            return self.spread(propagation, torch.cat(list(seeds.values())))
        key = propagation.damping, propagation.solver, propagation.epsilon
        if key not in self._solvers:
            self._solvers[key] = propagation.prepare(self.walk)
        return self._solvers[key](seeds.node, seeds.mass)

    def spread(self, propagation: Propagation, seeds: Tensor) -> Mass:
        """Call `propagation` on `seeds` [nodes, queries], with each column scaled to sum to 1."""
        layers = propagation.modules() if isinstance(propagation, nn.Module) else ()
        if any(getattr(own, "cached", False) and not isinstance(own, PersonalizedPageRank) for own in layers):
            raise InputError("a propagation with cached=True would walk its first graph, whatever the filter")
        restart = seeds / seeds.sum(0).clamp_min(1e-30)
        scores = propagation(restart, self.edge_index, self.edge_weight)
        if getattr(scores, "shape", None) != restart.shape:
            raise InputError(f"the propagation must return a tensor of shape {list(restart.shape)}")
        return Mass(scores.T.float().clamp_min(0))

    @cached_property
    def heaviest_first(self) -> tuple[Ragged, Tensor, Tensor]:
        """W by source, with each node's heaviest edges first: (their positions, target, share)."""
        return Ragged.at(self.walk.ptr), self.walk.target, self.walk.share

    def between_documents(self, chunk: Tensor) -> Tensor | None:
        """[B, K, K] the weight, up to 1, of the edges from each `chunk` [B, K] to those of other documents.

        None if no edge of the graph joins two documents' chunks.
        """
        key, weight = self._chunk_edges
        if len(key) == 1:
            return None
        wanted = torch.add(chunk[:, :, None], chunk[:, None], alpha=len(self.chunk_document) + 1)
        edge = torch.searchsorted(key, wanted)
        return weight[edge] * (key[edge] == wanted)

    @cached_property
    def _chunk_edges(self) -> Sequence[Tensor]:
        return self._stored("chunk edges", self._find_chunk_edges)

    def _find_chunk_edges(self) -> Sequence[Tensor]:
        """Those edges' ascending keys, and their weights, with a last entry for any other key."""
        stride = len(self.chunk_document) + 1
        (edge,) = (self.edge_index < len(self.chunk_document)).all(0).nonzero().T
        edge = edge[torch.ne(*self.chunk_document[self.edge_index[:, edge]])]
        source, target, weight = coalesce(
            (self.edge_index[0, edge], self.edge_index[1, edge], self.edge_weight[edge]), stride
        )
        return with_padding(target * stride + source, stride**2), with_padding(weight.clamp_max(1))


class PageRank(ByNodeType):
    """Each query's PageRank on the `weighted` graph. `top_chunks` costs less than a whole tensor."""

    def __init__(self, space: SearchSpace, weighted: WeightedGraph, mass: Mass) -> None:
        self.nodes, self.allowed, self.weighted, self.mass = space.nodes, space.allowed, weighted, mass

    def __getitem__(self, kind: str) -> Tensor:
        return self.mass.of(self.nodes[kind])

    def top_chunks(self, k: int) -> tuple[Tensor, Tensor]:
        """(PageRank, chunk), both [B, k], best first. A slot that no mass reached is (0, -1)."""
        return self.mass.top(k, len(self.nodes[CHUNK]), self.allowed)

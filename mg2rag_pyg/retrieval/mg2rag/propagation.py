"""From seeds to PageRank, on the weighted graph."""

from collections.abc import Callable
from functools import cached_property

import torch
from torch import Tensor, nn

from ...errors import InputError
from ...graph.ragged import Ragged
from ...nn.local_pagerank import TOLERANCE, LocalPageRank, Mass
from ...nn.pagerank import PersonalizedPageRank
from ...nn.solvers.transition import transition
from ..settings import Solver
from .stage import Seeds

Propagation = Callable[[Tensor, Tensor, Tensor], Tensor]
"""(restart [nodes, queries], edge_index, edge_weight) -> scores [nodes, queries], as in PyG."""

EPSILON = 2e-6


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

    def prepare(self, edge_index: Tensor, edge_weight: Tensor, num_nodes: int) -> LocalPageRank:
        push = None if self.solver == "auto" else self.solver == "push"
        return LocalPageRank(edge_index, edge_weight, num_nodes, self.damping, self.epsilon, push)

    def extra_repr(self) -> str:
        return f"damping={self.damping}, solver={self.solver!r}"


class WeightedGraph:
    """A graph's edges in one numbering, with what has been prepared on them."""

    def __init__(self, edge_index: Tensor, edge_weight: Tensor, num_nodes: int) -> None:
        self.edge_index, self.edge_weight, self.num_nodes = edge_index, edge_weight, num_nodes
        self._solvers: dict[tuple[float, Solver, float], LocalPageRank] = {}

    def search(self, propagation: Propagation, seeds: Seeds) -> Mass:
        """Spread the seeds by the fastest means, with no gradient."""
        if type(propagation) is not SearchPageRank:
            return self.spread(propagation, torch.cat(list(seeds.values())))
        key = propagation.damping, propagation.solver, propagation.epsilon
        if key not in self._solvers:
            self._solvers[key] = propagation.prepare(self.edge_index, self.edge_weight, self.num_nodes)
        return self._solvers[key](seeds.node, seeds.mass)

    def spread(self, propagation: Propagation, seeds: Tensor) -> Mass:
        """Call `propagation` on `seeds` [nodes, queries], with each column scaled to sum to 1."""
        restart = seeds / seeds.sum(0).clamp_min(1e-30)
        scores = propagation(restart, self.edge_index, self.edge_weight)
        if getattr(scores, "shape", None) != restart.shape:
            raise InputError(f"the propagation must return a tensor of shape {list(restart.shape)}")
        return Mass(scores.T.float().clamp_min(0))

    @cached_property
    def heaviest_first(self) -> tuple[Ragged, Tensor, Tensor]:
        """W by source, with each node's heaviest edges first: (their positions, target, share)."""
        (source, target), weight = self.edge_index, self.edge_weight.detach()
        order = weight.argsort(descending=True, stable=True)
        order = order[source[order].argsort(stable=True)]
        share = transition(source, weight, self.num_nodes)
        return Ragged(source[order], self.num_nodes), target[order], share[order]

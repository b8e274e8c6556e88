"""Personalised PageRank from a few seeds, as search uses it."""

import math

import torch
from torch import Tensor

from ..errors import InputError
from .mass import Mass
from .pagerank_input import check_mass, graph_tensors, weighted_edges
from .solvers.power import PowerIteration
from .solvers.push import Push
from .solvers.reduced import Reduced
from .solvers.transition import csr_matrix
from .solvers.walk import Walk

EPSILON = 1.25e-6

TOLERANCE = 800
"""The L1 error of message passing, in units of ε, at which it ranks as closely as push does."""

PUSH_FROM = 0.01
"""(Edges + nodes) × ε × (1 − α)² from which push is the faster on a CPU."""


class LocalPageRank(torch.nn.Module):
    """r = α W r + (1 − α) r₀ on one graph, where r₀ is a query's seeds, scaled to sum to 1.

    This is `PersonalizedPageRank(dangling="drop")`, prepared for many searches and with no gradient: mass
    moves from source to target in proportion to weight, and a node with no way out loses it. A query's
    result does not depend on the rest of its batch.

    Args:
        edge_index: [2, edges], with `edge_weight` [edges]; or a `Walk`, which holds its own weights.
        damping: α, the chance of following an edge.
        epsilon: The score for each edge below which `Push` sends nothing.
        push: True for `Push`, which needs a CPU. False for `PowerIteration` over the whole graph, to an L1
            error of 800 ε. None takes the fastest: on a CPU, `Reduced` to that error if the graph is small.

    Shapes:
        seed_node, seed_mass: [B, S]. Repeated nodes add up, and a mass of 0 is padding.

    >>> local = LocalPageRank(torch.tensor([[0, 1], [1, 2]]), torch.ones(2), num_nodes=3, damping=0.5)
    >>> local(torch.tensor([[0]]), torch.tensor([[1.0]])).top(k=3, limit=2)
    (tensor([[0.5000, 0.2500, 0.0000]]), tensor([[ 0,  1, -1]]))
    """

    def __init__(
        self,
        edge_index: Tensor | Walk,
        edge_weight: Tensor | None,
        num_nodes: int,
        damping: float,
        epsilon: float = EPSILON,
        push: bool | None = None,
    ) -> None:
        super().__init__()
        if not 0 < epsilon <= 0.001:
            raise InputError(f"epsilon must be over 0 and at most 0.001, not {epsilon}")
        if not 0 <= damping < 1:
            raise InputError(f"damping must be at least 0 and under 1, not {damping}")
        walk = (
            edge_index if isinstance(edge_index, Walk) else checked_walk(edge_index, edge_weight, num_nodes)
        )
        if push and not walk.ptr.is_cpu:
            raise InputError(f"local push runs on a CPU, not on {walk.ptr.device}: use the solver `auto`")
        self.num_nodes, self.damping = num_nodes, damping
        self.solver: Push | Reduced | PowerIteration
        choose = push is None and walk.ptr.is_cpu
        if push or (choose and (len(walk.target) + num_nodes) * epsilon * (1 - damping) ** 2 >= PUSH_FROM):
            self.solver = Push(walk, damping, epsilon)
        elif choose and len(walk.target):
            self.solver = Reduced(walk.edges(), num_nodes, damping, TOLERANCE * epsilon)
        else:
            steps = math.ceil(math.log(TOLERANCE * epsilon, damping)) - 1 if damping else 0
            self.solver = PowerIteration(damping, steps)
            # In float64, rounded at the end: cuSPARSE adds in any order, and that must not break a tie.
            self.adj_t = csr_matrix(walk.edges(), (num_nodes, num_nodes), torch.float64)

    def forward(self, seed_node: Tensor, seed_mass: Tensor) -> Mass:
        if seed_node.dim() != 2 or seed_node.shape != seed_mass.shape:
            raise InputError(f"seeds must be two [B, S] tensors, not {seed_node.shape} and {seed_mass.shape}")
        if not seed_mass.numel() or not self.num_nodes:
            return Mass(seed_mass.new_zeros(len(seed_mass), self.num_nodes, dtype=torch.float32))
        node, mass = seed_node.long().clamp(0, self.num_nodes - 1), seed_mass.detach()
        if seed_node.is_cpu:  # elsewhere, these checks would wait for the device
            check_mass(mass, "seed masses")
            if mass.where(node != seed_node, 0).any():
                raise InputError(f"seed nodes must be at least 0 and under {self.num_nodes}")
        mass = mass / mass.sum(1, keepdim=True, dtype=torch.float64).clamp_min(1e-300)
        if isinstance(self.solver, Push):
            return self.solver(node.numpy(), mass.numpy())
        restart = mass.new_zeros(self.num_nodes, len(mass)).scatter_add_(0, node.T, mass.T)
        pagerank = (
            self.solver(restart) if isinstance(self.solver, Reduced) else self.solver(restart, self.adj_t)
        )
        return Mass(pagerank.T.to(torch.float32, memory_format=torch.contiguous_format))


def checked_walk(edge_index: Tensor, edge_weight: Tensor | None, num_nodes: int) -> Walk:
    """The `Walk` of a graph that may come from a user."""
    return Walk.of(weighted_edges(graph_tensors(edge_index, edge_weight, num_nodes), num_nodes), num_nodes)

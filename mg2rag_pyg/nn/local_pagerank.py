"""Personalised PageRank from a few seeds, as search uses it."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import pad

from ..errors import InputError
from .pagerank_input import check_mass, graph_tensors, weighted_edges
from .solvers.power import PowerIteration
from .solvers.push import Push
from .solvers.transition import csr_matrix, transition
from .topk import stable_topk

TOLERANCE = 500
"""The L1 error of message passing, in units of ε, at which it ranks as closely as push does."""

PUSH_FROM = 0.18
"""(Edges + nodes) × ε from which push is the faster on a CPU."""


@dataclass(frozen=True)
class Mass:
    """The PageRank of a batch: `score` [B, M] of the ascending `node` [B, M], or of every node if None."""

    score: Tensor
    node: Tensor | None = None

    def top(self, k: int, limit: int, allowed: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """(score, node), both [B, k]: the best nodes under `limit` that are `allowed` [limit].

        Ties go to the lower node. A slot with no mass is (0, -1).
        """
        score, node = self.score[:, :limit], None
        if self.node is not None:
            wanted = self.node[:, :limit] < limit
            width = int(wanted.any(0).sum())
            score, node = score[:, :width] * wanted[:, :width], self.node[:, :width].clamp_max(limit - 1)
        if allowed is not None:
            score = score * (allowed if node is None else allowed[node])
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


class LocalPageRank(torch.nn.Module):
    """r = α W r + (1 − α) r₀ on one graph, where r₀ is a query's seeds, scaled to sum to 1.

    This is `PersonalizedPageRank(dangling="drop")`, prepared for many searches and with no gradient: mass
    moves from source to target in proportion to weight, and a node with no way out loses it. A query's
    result does not depend on the rest of its batch.

    Args:
        damping: α, the chance of following an edge.
        epsilon: The mass for each edge below which `Push` sends nothing.
        push: True for `Push`, which needs a CPU. False for `PowerIteration` over the whole graph, to an L1
            error of 500 ε. None takes the faster for the device and the size of the graph.

    Shapes:
        seed_node, seed_mass: [B, S]. Repeated nodes add up, and a mass of 0 is padding.

    >>> local = LocalPageRank(torch.tensor([[0, 1], [1, 2]]), torch.ones(2), num_nodes=3, damping=0.5)
    >>> local(torch.tensor([[0]]), torch.tensor([[1.0]])).top(k=3, limit=2)
    (tensor([[0.5000, 0.2500, 0.0000]]), tensor([[ 0,  1, -1]]))
    """

    def __init__(
        self,
        edge_index: Tensor,
        edge_weight: Tensor,
        num_nodes: int,
        damping: float,
        epsilon: float = 2e-6,
        push: bool | None = None,
    ) -> None:
        super().__init__()
        if not 0 < epsilon <= 0.001:
            raise InputError(f"epsilon must be over 0 and at most 0.001, not {epsilon}")
        if not 0 <= damping < 1:
            raise InputError(f"damping must be at least 0 and under 1, not {damping}")
        if push and not edge_index.is_cpu:
            raise InputError(f"local push runs on a CPU, not on {edge_index.device}: use the solver `auto`")
        source, target, weight = weighted_edges(graph_tensors(edge_index, edge_weight, num_nodes), num_nodes)
        self.num_nodes, self.damping = num_nodes, damping
        if push is None:
            push = edge_index.is_cpu and (len(source) + num_nodes) * epsilon >= PUSH_FROM
        self.push = Push((source, target, weight), num_nodes, damping, epsilon) if push else None
        if not push:
            steps = math.ceil(math.log(TOLERANCE * epsilon, damping)) - 1 if damping else 0
            self.layer = PowerIteration(damping, steps)
            # In float64, rounded at the end: cuSPARSE adds in any order, and that must not break a tie.
            share = transition(source, weight.detach().double(), num_nodes)
            self.adj_t = csr_matrix((source, target, share), (num_nodes, num_nodes), torch.float64)

    def forward(self, seed_node: Tensor, seed_mass: Tensor) -> Mass:
        if seed_node.dim() != 2 or seed_node.shape != seed_mass.shape:
            raise InputError(f"seeds must be two [B, S] tensors, not {seed_node.shape} and {seed_mass.shape}")
        if not seed_mass.numel() or not self.num_nodes:
            return Mass(seed_mass.new_zeros(len(seed_mass), self.num_nodes, dtype=torch.float32))
        if seed_node.is_cpu:  # elsewhere, these checks would wait for the device
            check_mass(seed_mass, "seed masses")
            if not all(0 <= node < self.num_nodes for node in (seed_node * (seed_mass != 0)).aminmax()):
                raise InputError(f"seed nodes must be at least 0 and under {self.num_nodes}")
        node, mass = seed_node.long().clamp(0, self.num_nodes - 1), seed_mass.detach()
        mass = mass / mass.sum(1, keepdim=True, dtype=torch.float64).clamp_min(1e-300)
        if self.push:
            return Mass(*self.push(node.numpy(), (mass * (1 - self.damping)).float().numpy()))
        restart = mass.new_zeros(self.num_nodes, len(mass)).scatter_add_(0, node.T, mass.T)
        pagerank = self.layer(restart, self.adj_t)
        return Mass(pagerank.T.to(torch.float32, memory_format=torch.contiguous_format))

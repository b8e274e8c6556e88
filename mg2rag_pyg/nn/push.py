"""Personalised PageRank from a few seeds, as search uses it."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad
from torch_geometric.index import index2ptr
from torch_geometric.utils import scatter

from ..errors import InputError
from .pagerank import ROUNDS, PersonalizedPageRank
from .pagerank_input import check_mass, graph_tensors, weighted_edges
from .pagerank_system import Edges, build_system
from .vectors import stable_topk

QUERIES = 16  # pushed together, so that their messages are sorted within the cache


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
        missing = (0, k - score.size(1))
        return pad(score, missing), pad(best, missing, value=-1)

    def at(self, nodes: Tensor) -> Tensor:
        """The scores of `nodes` [B, K]. Node -1 scores 0."""
        if self.node is None:
            return self.score.gather(1, nodes.clamp_min(0)) * (nodes >= 0)
        slot = torch.searchsorted(self.node, nodes.contiguous())
        return self.score.gather(1, slot) * (self.node.gather(1, slot) == nodes)


class LocalPageRank(torch.nn.Module):
    """r = (1 − α) Σₜ xₜ, where xₜ₊₁ = α W xₜ and x₀ is a query's seeds, scaled to sum to 1.

    This is `PersonalizedPageRank(dangling="drop")`: mass moves from source to target in proportion to weight,
    and a node with no way out loses it. A query's result does not depend on the rest of its batch.

    Args:
        damping: α, the chance of following an edge.
        epsilon: A node sends messages only while it holds over ε of mass for each edge that leaves it
            (after Andersen, Chung and Lang, 2006). A step then sends about 1/ε messages a query at most,
            however large the graph is.
        push: True for that local push, which runs on a CPU. False for a fixed number of steps of the layer
            over the whole graph, to an L1 error of 500 ε, with no host sync. None goes by the device.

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
        self.layer = PersonalizedPageRank(damping, tol=500 * epsilon, dangling="drop")
        self.num_nodes, self.push = num_nodes, edge_index.is_cpu if push is None else push
        edges = weighted_edges(graph_tensors(edge_index, edge_weight, num_nodes), num_nodes)
        if self.push:
            self._prepare_push(edges, epsilon)
        else:
            self.system = build_system(edges, num_nodes, damping, ROUNDS, torch.float32)

    def forward(self, seed_node: Tensor, seed_mass: Tensor) -> Mass:
        if seed_node.dim() != 2 or seed_node.shape != seed_mass.shape:
            raise InputError(f"seeds must be two [B, S] tensors, not {seed_node.shape} and {seed_mass.shape}")
        seed_node = seed_node.long() * (seed_mass != 0)
        if seed_node.is_cpu and seed_node.numel():  # elsewhere, these checks would wait for the device
            check_mass(seed_mass, "seed masses")
            if seed_node.min() < 0 or seed_node.max() >= max(self.num_nodes, 1):
                raise InputError(f"seed nodes must be at least 0 and under {self.num_nodes}")
        mass = seed_mass.detach().double()  # so that the order of a sum is lost in float32
        mass = mass * ((1 - self.layer.damping) / mass.sum(1, keepdim=True).clamp_min(1e-300))
        if not mass.numel() or not self.num_nodes:
            return Mass(mass.new_zeros(len(mass), self.num_nodes, dtype=torch.float32))
        if self.push:
            return self._push(seed_node.numpy(), mass.float().numpy())
        # Repeated seeds add up among themselves first, because a GPU's atomic adds land in any order.
        node, order = seed_node.sort(stable=True)
        total = pad(mass.gather(1, order).cumsum(1), (1, 0))
        first, last = torch.searchsorted(node, node), torch.searchsorted(node, node, right=True)
        mass = (total.gather(1, last) - total.gather(1, first)).float().clamp_min(0)
        restart = mass.new_zeros(self.num_nodes, len(mass)).scatter_(0, node.T, mass.T)
        return Mass(self.layer.solve(self.system, restart).T)

    def _prepare_push(self, edges: Edges, epsilon: float) -> None:
        n, damping = self.num_nodes, self.layer.damping
        source, order = edges[0].sort(stable=True)
        target, weight = edges[1][order], edges[2].detach()[order].double()
        share = (damping * weight / scatter(weight, source, dim_size=n)[source]).nan_to_num()
        ptr = index2ptr(source, n)
        degree = ptr.diff()

        # A leaf only hands mass back to its one neighbour. That geometric series is summed here, once, as
        # a gain on whatever reaches the neighbour; the leaf then keeps quiet unless it is a seed.
        single = (degree == 1) & (target.bincount(minlength=n) == 1)
        down = (single[target] & ~single[source]).nonzero()[:, 0]
        down = down[target[ptr[target[down]]] == source[down]]
        leaf = target[down]
        echo = scatter(share[down] * share[ptr[leaf]], source[down], dim_size=n)

        self.ptr, self.target, self.share = ptr.numpy(), target.int().numpy(), share.float().numpy()
        self.gain = (1 - echo).reciprocal().float().numpy()
        self.seed_threshold = ((1 - damping) * epsilon * degree).float().numpy()
        self.threshold = self.seed_threshold.copy()
        self.threshold[leaf.numpy()] = np.inf

    def _push(self, seed_node: np.ndarray, seed_mass: np.ndarray) -> Mass:
        """In NumPy, whose vectorised sort is ten times torch's on arrays this short."""
        bits = self.num_nodes.bit_length()  # a key is a query's number, above this many bits of a node's
        step, nodes = min(QUERIES, 2 ** (31 - bits)), 2**bits - 1
        tiles = []
        for start in range(0, len(seed_node), step):
            query, slot = np.nonzero(seed_mass[start : start + step])
            key = (query << bits | seed_node[start + query, slot]).astype(np.int32)
            key, mass = self._spread(key, seed_mass[start + query, slot], nodes)
            firsts = np.arange(min(step, len(seed_node) - start), dtype=np.int32) << bits
            tiles.append((np.diff(key.searchsorted(firsts), append=len(key)), key & nodes, mass))
        count, reached, mass = map(np.concatenate, zip(*tiles, strict=True))
        filled = np.arange(count.max() + 1) < count[:, None]  # every row ends in padding
        score, node = np.zeros(filled.shape, np.float32), np.full(filled.shape, 2**31 - 1, np.int32)
        score[filled], node[filled] = mass, reached
        return Mass(torch.from_numpy(score), torch.from_numpy(node).long())

    def _spread(self, key: np.ndarray, mass: np.ndarray, nodes: int) -> tuple[np.ndarray, np.ndarray]:
        """Σₜ xₜ, as sparse (key, mass), from x₀ in the same form."""
        steps = [(key[:0], mass[:0])]
        threshold = self.seed_threshold
        while len(key):
            key, mass = _aggregate(key, mass)
            node = key & nodes
            mass *= self.gain.take(node)
            steps.append((key, mass))
            active, threshold = np.flatnonzero(mass > threshold.take(node)), self.threshold
            key, mass, node = key[active], mass[active], node[active]
            first, end = self.ptr[node], self.ptr[node + 1]
            count = end - first
            edge = (end - count.cumsum()).repeat(count)
            edge += np.arange(len(edge))
            key = (key - node).repeat(count) + self.target.take(edge)
            mass = mass.repeat(count) * self.share.take(edge)
        return _aggregate(*map(np.concatenate, zip(*steps, strict=True)))


def _aggregate(key: np.ndarray, mass: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Add up the masses of equal keys, smallest first, so that the order of arrival changes nothing."""
    packed = key.astype(np.int64) << 32 | mass.view(np.int32)
    packed.sort()
    key, mass = (packed >> 32).astype(np.int32), packed.astype(np.int32).view(np.float32)
    new = np.ones(len(key), bool)
    np.not_equal(key[1:], key[:-1], out=new[1:])
    first = np.flatnonzero(new)
    return key.take(first), np.add.reduceat(mass, first)

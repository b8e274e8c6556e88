"""PageRank by local push, whose cost does not grow with the graph."""

import numpy as np
import torch
from torch import Tensor
from torch_geometric.index import index2ptr
from torch_geometric.utils import scatter

from .transition import Edges, transition

QUERIES = 16  # pushed together, so that their messages are sorted within the cache


class Push:
    """Σₜ xₜ, where xₜ₊₁ = α W xₜ, but a node sends only while it holds over ε of mass for each of its edges.

    After Andersen, Chung and Lang (2006). A step sends about 1/ε messages a query at most. It runs on a CPU,
    in NumPy, whose vectorised sort is ten times torch's on arrays this short.
    """

    def __init__(self, edges: Edges, num_nodes: int, damping: float, epsilon: float) -> None:
        self.num_nodes = n = num_nodes
        source, order = edges[0].sort(stable=True)
        target, weight = edges[1][order], edges[2].detach()[order].double()
        share = damping * transition(source, weight, n)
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

    def __call__(self, seed_node: np.ndarray, seed_mass: np.ndarray) -> tuple[Tensor, Tensor]:
        """From x₀ as [B, S] seeds: the scores [B, M] of the ascending nodes [B, M] that were reached."""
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
        return torch.from_numpy(score), torch.from_numpy(node).long()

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

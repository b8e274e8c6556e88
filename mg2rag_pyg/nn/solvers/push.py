"""PageRank by local push, whose cost does not grow with the graph."""

from itertools import pairwise

import numpy as np

from ..mass import Mass
from ..scratch import Scratch, distinct
from .walk import Walk

HELD = 2**24  # nodes × queries that are pushed together


class Push:
    """(1 − α) Σₜ (α W)ᵗ r₀, where a node sends what it holds only when that adds ε an edge to its score.

    After Andersen, Chung and Lang (2006). A query sends about 1/ε messages at most. What leaves hand back
    is a geometric series, which is added at once, so a leaf keeps quiet unless it is a seed. It runs on a
    CPU, in NumPy, whose calls cost a fraction of torch's.
    """

    def __init__(self, walk: Walk, damping: float, epsilon: float) -> None:
        self.ptr, self.target, self.share, self.echo, self.fan = (own.numpy() for own in walk)
        self.damping, self.least = damping, epsilon / (1 - damping)
        self.bits = len(self.fan).bit_length()  # a key is a query's number, above this many bits of a node's
        self.together = min(max(HELD >> self.bits, 1), 16)
        self.scratch = Scratch(self.together << self.bits)

    def __call__(self, seed_node: np.ndarray, seed_mass: np.ndarray) -> Mass:
        """The result for r₀, given as [B, S] seeds."""
        rows = []
        for start in range(0, len(seed_node), self.together):
            node, mass = (own[start : start + self.together] for own in (seed_node, seed_mass))
            first = np.arange(len(node) + 1) << self.bits
            with self.scratch.borrow() as held:
                key, score = self._spread((first[:-1, None] + node)[mass > 0], mass[mass > 0], held)
            ends = key.searchsorted(first).tolist()
            rows += [(self._node(key[a:b]), score[a:b]) for a, b in pairwise(ends)]
        return Mass.from_rows(rows)

    def _spread(self, key: np.ndarray, mass: np.ndarray, held: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(ascending keys, their scores). `held` is in float64, so the order of arrival breaks no tie."""
        reached, sent = [key], [(key[:0], mass[:0])]
        np.add.at(held, key, mass)
        node = self._node(key)
        fan = self.ptr[node + 1] - self.ptr[node]
        while len(key := distinct(key.compress(held.take(key) > self.least * fan))):
            mass, node = held.take(key), self._node(key)
            held[key] = 0
            sent.append((key, mass))

            end = self.ptr[1:].take(node)
            count = end - self.ptr.take(node)
            edge = (end - count.cumsum()).repeat(count)
            edge += np.arange(len(edge))
            messages = (self.damping * self._with_echo(mass, node)).repeat(count) * self.share.take(edge)
            target = self.target.take(edge).astype(np.int64)
            key = target if key[-1] == node[-1] else target + (key - node).repeat(count)  # 0 for query 0
            np.add.at(held, key, messages)
            reached.append(key)
            fan = self.fan.take(target)

        np.add.at(held, *map(np.concatenate, zip(*sent, strict=True)))
        key = distinct(np.concatenate(reached, dtype=np.uint32, casting="unsafe")).astype(np.int64)
        score = self._with_echo(held.take(key), self._node(key))
        held[key] = 0
        return key, (1 - self.damping) * score

    def _node(self, key: np.ndarray) -> np.ndarray:
        return key & (1 << self.bits) - 1

    def _with_echo(self, mass: np.ndarray, node: np.ndarray) -> np.ndarray:
        return mass / (1 - self.damping**2 * self.echo.take(node))

"""Where a subgraph's nodes go in a picture, and how large they are."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import networkx as nx
import numpy as np

from ..retrieval.hits import Node, Subgraph

WIDTH, HEIGHT = 480, 480
_MARGIN = np.array([44, 36])  # room for labels
_HIT_RADII, _RADII = (10, 16), (4, 11)
_NARROWEST = 0.62  # of the layout's width, on a phone. Circles keep their size there.


class Drawing(NamedTuple):
    """A subgraph laid out for a picture: (node, x, y, radius) in `circles`, and (i, j, kind) in `edges`."""

    circles: list[tuple[Node, float, float, float]]
    edges: Sequence[tuple[int, int, str]]
    width: int = WIDTH
    height: int = HEIGHT


def draw(subgraph: Subgraph, scores: Sequence[float]) -> Drawing:
    """A stress layout: distances in the picture follow path lengths.

    A hit's circle grows with its score, which `scores` gives by rank, and any other with its PageRank.
    """
    count = len(subgraph.nodes)
    if not count:
        return Drawing([], [])
    graph = nx.empty_graph(count)
    graph.add_edges_from((i, j) for i, j, _ in subgraph.edges)
    graph.add_edges_from(step for node in subgraph.nodes for step in pairwise(node.chain))
    for i, j, edge in graph.edges(data=True):
        edge["weight"] = max(graph.degree[i], graph.degree[j]) ** 0.5  # a hub needs longer spokes
    hops = nx.floyd_warshall_numpy(graph)
    hops[np.isinf(hops)] = hops[np.isfinite(hops)].max() + 1  # keeps separate components in view
    distances = {i: dict(enumerate(row)) for i, row in enumerate(hops**0.7)}
    points = np.array(list(nx.kamada_kawai_layout(graph, dist=distances).values()))
    points -= (points.max(0) + points.min(0)) / 2
    size = np.array([WIDTH, HEIGHT])
    points = size / 2 + points / np.abs(points).max(0).clip(0.5) * (size / 2 - _MARGIN)

    is_hit = np.array([node.rank is not None for node in subgraph.nodes])
    value = np.array([node.score if node.rank is None else scores[node.rank] for node in subgraph.nodes])
    radii = np.zeros(count)
    radii[is_hit], radii[~is_hit] = _radii(value[is_hit], *_HIT_RADII), _radii(value[~is_hit], *_RADII)
    rows = np.column_stack([_separate(points, radii), radii]).round(1).tolist()
    return Drawing(
        [(node, x, y, r) for node, (x, y, r) in zip(subgraph.nodes, rows, strict=True)], subgraph.edges
    )


def _separate(points: np.ndarray, radii: np.ndarray) -> np.ndarray:
    """Push apart the circles that would touch."""
    wanted = (radii + radii[:, None] + 6) / _NARROWEST
    for _ in range(30):
        offset = points[:, None] - points
        distance = np.linalg.norm(offset, axis=2).clip(1e-6)
        push = (wanted - distance).clip(0) / distance / 2
        points = (points + (offset * push[..., None]).sum(1)).clip(_MARGIN / 2, [WIDTH, HEIGHT] - _MARGIN / 2)
    return points


def _radii(value: np.ndarray, least: float, most: float) -> np.ndarray:
    value = value - value.min(initial=0)
    return least + (most - least) * np.sqrt(value / (value.max(initial=0) or 1))

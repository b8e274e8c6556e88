"""Where a subgraph's nodes go in a picture, and how large they are."""

from collections.abc import Sequence
from typing import NamedTuple

import networkx as nx
import numpy as np

from ..retrieval.hits import Node, Subgraph

WIDTH, HEIGHT = 480, 480
_MARGIN = np.array([64, 40])  # room for labels


class Drawing(NamedTuple):
    """`circles` holds (node, x, y, radius) for each node; `edges` holds (i, j, kind)."""

    circles: list[tuple[Node, float, float, float]]
    edges: Sequence[tuple[int, int, str]]
    width: int = WIDTH
    height: int = HEIGHT


def draw(subgraph: Subgraph) -> Drawing:
    """A stress layout: distances in the picture follow path lengths. A circle's area grows with its score."""
    count = len(subgraph.nodes)
    if not count:
        return Drawing([], [])
    graph = nx.empty_graph(count)
    graph.add_edges_from((i, j) for i, j, _ in subgraph.edges)
    for i, j, edge in graph.edges(data=True):
        edge["weight"] = max(graph.degree[i], graph.degree[j]) ** 0.5  # a hub needs longer spokes
    hops = nx.floyd_warshall_numpy(graph)
    hops[np.isinf(hops)] = hops[np.isfinite(hops)].max() + 1  # keeps separate components in view
    distances = {i: dict(enumerate(row)) for i, row in enumerate(hops**0.7)}
    points = np.array(list(nx.kamada_kawai_layout(graph, dist=distances).values()))
    points -= (points.max(0) + points.min(0)) / 2
    size = np.array([WIDTH, HEIGHT])
    points = size / 2 + points / np.abs(points).max(0).clip(0.5) * (size / 2 - _MARGIN)

    scores = np.array([node.score for node in subgraph.nodes], dtype=float)
    scores -= min(scores.min(), 0)
    radii = 4 + 16 * np.sqrt(scores / (scores.max() or 1))
    rows = np.column_stack([points, radii]).round(1).tolist()
    return Drawing(
        [(node, x, y, r) for node, (x, y, r) in zip(subgraph.nodes, rows, strict=True)], subgraph.edges
    )

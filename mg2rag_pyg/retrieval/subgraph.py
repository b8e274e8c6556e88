"""A few dozen nodes around a query's hits, to be drawn."""

from collections import Counter
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from ..graph import Graph
from ..nn.pagerank import PersonalizedPageRank
from .hits import Node, Subgraph
from .steps import Steps

_HITS, _NODES = 20, 40


def surround(steps: Steps, paths: Sequence[Sequence[int]], pagerank: Mapping[int, float] | None) -> Subgraph:
    """The first hits, which end the `paths`; the nodes on those paths; then the hits' images and entities.

    Those that two hits share come first. With no `pagerank`, scores are those of a walk from the hits.
    """
    graph, paths = steps.graph, paths[:_HITS]
    if not paths:
        return Subgraph([], [])
    hits = [path[-1] for path in paths]
    edges = _edges(graph)
    chunk, beside = edges["contextual"]
    shared = Counter(beside[torch.isin(chunk, torch.tensor(hits)) & (beside >= graph.num_chunks)].tolist())
    near = sorted(shared, key=lambda node: (shared[node] < 2, -(pagerank or {}).get(node, 0), node))
    passed = [node for path in paths for node in path if node < graph.num_nodes]
    slot = {node: i for i, node in enumerate(list(dict.fromkeys([*hits, *passed, *near]))[:_NODES])}
    links = [
        (slot[i], slot[j], kind)
        for kind, index in edges.items()
        for i, j in index[:, torch.isin(index, torch.tensor(list(slot))).all(0)].T.tolist()
    ]
    if pagerank is None:
        restart = torch.tensor([[1 / (1 + i) if node in hits else 0] for node, i in slot.items()])
        index = torch.tensor([link[:2] for link in links], dtype=torch.long).view(-1, 2).T
        walk = PersonalizedPageRank(0.5)(restart / restart.sum(), torch.cat([index, index.flip(0)], dim=1))
        pagerank = dict(zip(slot, walk[:, 0].tolist(), strict=True))
    nodes = []
    for node in slot:
        step, rank = steps.step(node), hits.index(node) if node in hits else None
        nodes.append(Node(step.kind, step.label, pagerank.get(node, 0.0), rank))
    return Subgraph(nodes, links)


def _edges(graph: Graph) -> dict[str, Tensor]:
    def between(index: Tensor, source: int, target: int) -> Tensor:
        return index + torch.tensor([[source], [target]])

    image, entity = graph.num_chunks, graph.first_entity
    contextual = between(graph.context_index, 0, entity), between(graph.placement_index, 0, image)
    return {
        "contextual": torch.cat([*contextual, graph.sequence_index], dim=1),
        "semantic": graph.relation_index + entity,
        "grounding": between(graph.image_groundings[0], image, entity),
    }

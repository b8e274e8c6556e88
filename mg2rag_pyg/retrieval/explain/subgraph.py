"""A few dozen nodes around a query's hits, to be drawn."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

import torch
from torch import Tensor

from ...graph.schema import edge_types
from ...nn.pagerank import PersonalizedPageRank
from ..hits import Node, Subgraph
from ..lookup.space import SearchSpace
from .steps import Steps

_HITS, _NODES = 20, 40


def surround(steps: Steps, paths: Sequence[Sequence[int]], pagerank: Mapping[int, float] | None) -> Subgraph:
    """The subgraph to draw for one query: its first hits, the nodes on their paths, and some neighbours.

    Of the hits' images and entities, those that two hits share come first.

    Args:
        paths: The path to each hit, best hit first. Each ends at its hit.
        pagerank: Node -> score. If None, the scores are those of a short walk from the hits.
    """
    space, paths = steps.space, paths[:_HITS]
    if not paths:
        return Subgraph([], [])
    hits = [path[-1] for path in paths]
    shared = Counter(target for _, _, target in _edges_from(space, hits) if target >= space.num_chunks)
    near = sorted(shared, key=lambda node: (shared[node] < 2, -(pagerank or {}).get(node, 0), node))
    chains = [[node for node, _ in groupby(map(steps.whole, steps.complete(path)))] for path in paths]
    passed = dict.fromkeys([*hits, *(node for chain in chains for node in chain)])
    shown = list(passed | dict.fromkeys(near))[: max(_NODES, len(passed))]
    slot = {node: i for i, node in enumerate(shown)}
    between: dict[tuple[int, int], str] = {}
    for relation, source, target in _edges_from(space, shown):
        if target in slot:
            between.setdefault((min(source, target), max(source, target)), relation)
    links = [(slot[source], slot[target], relation) for (source, target), relation in between.items()]
    if pagerank is None:
        restart = torch.tensor([[1 / (1 + i) if node in hits else 0] for node, i in slot.items()])
        index = torch.tensor([link[:2] for link in links], dtype=torch.long).view(-1, 2).T
        walk = PersonalizedPageRank(0.5)(restart / restart.sum(), torch.cat([index, index.flip(0)], dim=1))
        pagerank = dict(zip(slot, walk[:, 0].tolist(), strict=True))
    nodes = []
    for node in slot:
        step, rank = steps.step(node), hits.index(node) if node in hits else None
        chain = () if rank is None else tuple(slot[own] for own in chains[rank])
        nodes.append(Node(step.kind, step.label, pagerank.get(node, 0.0), rank, chain))
    return Subgraph(nodes, links)


def _edges_from(space: SearchSpace, nodes: list[int]) -> Iterator[tuple[str, int, int]]:
    """(relation, source, target) for each edge that leaves these nodes."""
    for kind in sorted(edge_types(space.graph), key=lambda kind: kind[1], reverse=True):
        index: Tensor = space.graph[kind].edge_index.cpu()
        sources, first_target = space.nodes[kind[0]], space.nodes[kind[2]].start
        wanted = torch.zeros(len(sources), dtype=torch.bool)
        wanted[[node - sources.start for node in nodes if node in sources]] = True
        for source, target in index[:, wanted[index[0]]].T.tolist():
            yield kind[1], sources.start + source, first_target + target

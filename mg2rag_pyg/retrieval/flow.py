"""What flowed along the edges around a batch's hits: the input of path decoding."""

from functools import cached_property, partial
from typing import NamedTuple

import torch
from torch import Tensor
from torch_geometric.utils import scatter

from ..graph import Graph
from ..nn.push import Mass
from .edges import Edges, paper_edges
from .mg2rag import MG2RAG
from .paper import Paper
from .queries import Probe
from .ragged import Ragged
from .retriever import Ranking, Retriever
from .seeds import Seeds

_CHUNKS = 48  # beside the hits, through which a path may lead
_OWN_MATCH = 0.03
_DEGREE = 256  # the heaviest edges of a node, which a path may take


def first_nodes(graph: Graph) -> dict[str, int]:
    """Where each kind begins in a numbering that goes on from the graph's nodes to sentences and regions."""
    return {
        "chunk": 0,
        "image": graph.num_chunks,
        "entity": graph.first_entity,
        "sentence": graph.num_nodes,
        "region": graph.num_nodes + len(graph.sentence_chunk),
    }


def origins(seeds: list[Seeds], probe: Probe) -> list[Seeds]:
    """Where paths start. That a photo resembles a chunk explains little, so its other seeds are preferred."""
    own = 1 if probe.photo is None else _OWN_MATCH
    return [level._replace(mass=level.mass * own) if level.level == "chunks" else level for level in seeds]


class Flow(NamedTuple):
    """One small graph for each query, as a disjoint union. It holds nothing that the search's filter bars."""

    query: Tensor  # [N]
    node: Tensor  # [N] as `first_nodes` numbers them; -1 for a term of the question
    start: Tensor  # [N] log activation
    edge_index: Tensor  # [2, E]
    edge_score: Tensor  # [E] log activation
    mass: Mass


class PageRankFlow(Retriever):
    """Makes `Ranking.trace` a function from the hits [B, k] to their `Flow`.

    That function searches again. So hits hold on to little, and cost nothing more until a chain is read. A
    path's activation is the PageRank that flows along it: its seed's mass, times α W(u → v) for each edge.
    """

    edges: Edges

    def rank(self, probe: Probe, k: int, allowed: Tensor | None = None) -> Ranking:
        ranking = super().rank(probe, k, allowed)  # type: ignore[safe-super]
        return ranking._replace(trace=partial(self.flow, probe, allowed))

    def damping(self, probe: Probe) -> float:
        return self.settings.damping  # type: ignore[attr-defined]

    def flow(self, probe: Probe, allowed: Tensor | None, hits: Tensor) -> Flow:
        graph, first = self.graph, first_nodes(self.graph)
        trace = super().rank(probe, 1, allowed).trace  # type: ignore[safe-super]
        size = first["region"] + len(graph.region_image)  # a key is query × size + node
        base = torch.arange(len(hits), device=graph.device)[:, None] * size
        chunk = torch.cat([hits, trace.mass.top(_CHUNKS, graph.num_chunks, allowed)[1]], dim=1)
        chunk = (base + chunk)[chunk >= 0].unique()
        beside = self._leaving(chunk, size)[1]
        inside = torch.cat([chunk, beside[beside % size >= graph.num_chunks]]).unique()
        source, target, share = self._leaving(inside, size)
        edges, starts = [(source, target, share * self.damping(probe))], []
        for seeds in origins(trace.seeds, probe):
            used = seeds.mass > 0
            node, mass = (base + seeds.node)[used], seeds.mass[used]
            if seeds.level in ("sentences", "regions"):  # these hand their mass to entities
                origin = (base + first[seeds.level[:-1]] + seeds.row)[used]
                edges.append((origin, node, mass))
                node, mass = origin, torch.ones_like(mass)
            starts.append((node, mass))
        source, target, share = map(torch.cat, zip(*edges, strict=True))
        seed, mass = map(torch.cat, zip(*starts, strict=True))
        kept = torch.isin(target, inside)
        key, slot = torch.cat([seed, source[kept], target[kept], inside]).unique(return_inverse=True)
        start = scatter(mass, slot[: len(seed)], dim_size=len(key), reduce="max")
        edge_index = slot[len(seed) : len(slot) - len(inside)].view(2, -1)
        return Flow(key // size, key % size, start.log(), edge_index, share[kept].log(), trace.mass)

    @cached_property
    def _transitions(self) -> tuple[Tensor, Tensor, Tensor]:
        """W in CSR form, with each node's heaviest edges first."""
        (source, target), weight = self.edges
        order = weight.argsort(descending=True, stable=True)
        order = order[source[order].argsort(stable=True)]
        share = weight / scatter(weight, source, dim_size=self.graph.num_nodes)[source]
        return Ragged(source[order], self.graph.num_nodes).ptr, target[order], share[order]

    def _leaving(self, key: Tensor, size: int) -> tuple[Tensor, Tensor, Tensor]:
        """(source key, target key, W) of the edges that leave these nodes."""
        (ptr, target, share), node = self._transitions, key % size
        count = (ptr[node + 1] - ptr[node]).clamp_max(_DEGREE)
        slot = torch.repeat_interleave(count)
        edge = (ptr[node] + count - count.cumsum(0))[slot] + torch.arange(len(slot), device=key.device)
        return key[slot], (key - node)[slot] + target[edge], share[edge]


class ExplainedMG2RAG(PageRankFlow, MG2RAG):
    def damping(self, probe: Probe) -> float:
        return self.settings.damping if probe.photo is None else self.settings.photo_damping


class ExplainedPaper(PageRankFlow, Paper):
    @cached_property
    def edges(self) -> Edges:  # type: ignore[override]
        return paper_edges(self.graph)

"""Searching one snapshot of an index: batches, grouping by document, and the retrievers in use."""

import json
from collections import defaultdict
from collections.abc import Mapping
from functools import lru_cache, partial

import torch
from torch import Tensor

from ..storage.snapshot import Snapshot
from .evidence import Evidence
from .filters import Filters
from .hits import Results
from .queries import Probe, QueryBatch
from .ragged import repeats, take
from .registry import RetrieverSpec, load_retriever
from .retriever import Ranking, Retriever
from .space import SearchSpace


class Searcher:
    def __init__(self, snapshot: Snapshot, device: torch.device) -> None:
        self.snapshot, self.space = snapshot, SearchSpace(snapshot.graph, device)
        self.evidence, self.filters = Evidence(snapshot, self.space), Filters(snapshot)
        space, models = (
            self.space,
            snapshot.manifest.models,
        )  # not `self`: a cycle would keep the files mapped
        self._load = lru_cache(16)(lambda key: load_retriever(json.loads(key), space, models))

    def retriever(self, spec: RetrieverSpec) -> Retriever:
        """Kept for the next search, since it holds the weighted graph."""
        return self._load(json.dumps(dict(spec) if isinstance(spec, Mapping) else spec, default=str))

    @torch.no_grad()
    def search(
        self, batch: QueryBatch, k: int, retriever: Retriever, group: bool, allowed: Tensor | None
    ) -> list[Results]:
        graph = self.space.graph
        results = [Results(query) for query in batch.queries]
        if allowed is not None:
            allowed = allowed.to(graph.device)
        alike = defaultdict(list)
        for row, query in enumerate(batch.queries if graph.num_chunks else ()):
            alike[bool(query.text.strip()), query.image is not None].append(row)
        rank = partial(self._rank_documents, retriever) if group else retriever.rank
        size = 32 if graph.device.type == "cpu" else max(1, min(512, 2**29 // max(graph.num_nodes, 1)))
        for rows in (kind[at : at + size] for kind in alike.values() for at in range(0, len(kind), size)):
            part = batch[rows]
            probe = part.bind(self.space)
            ranking = rank(probe, min(k, graph.num_chunks), allowed)
            for row, found in zip(rows, self.evidence.results(part.queries, probe, ranking), strict=True):
                results[row] = found
        return results

    def _rank_documents(self, retriever: Retriever, probe: Probe, k: int, allowed: Tensor | None) -> Ranking:
        """The best chunk of each of the best k documents, looking deeper while long ones crowd the top."""
        graph = self.space.graph
        depth = min(graph.num_chunks, k * -(-graph.num_chunks // len(self.snapshot.rows)))
        while True:
            score, chunk, trace = retriever.rank(probe, depth, allowed)
            first = ~repeats(take(graph.chunk_document, chunk, -1)) & (chunk >= 0)
            if depth == graph.num_chunks or ((first.sum(1) >= k) | (chunk[:, -1] < 0)).all():
                slot = first.byte().argsort(dim=1, descending=True, stable=True)[:, :k]
                return Ranking(score.gather(1, slot), chunk.masked_fill(~first, -1).gather(1, slot), trace)
            depth = min(graph.num_chunks, 4 * depth)

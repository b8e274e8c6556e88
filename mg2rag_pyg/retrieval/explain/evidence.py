"""A batch's ranked chunks as hits, and the evidence for them, which is worked out when it is first read."""

import json
from collections.abc import Sequence
from functools import cached_property, partial
from threading import RLock
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...graph.columns import Items, strings
from ...graph.edits import tracked
from ...graph.schema import CHUNK
from ...storage.snapshot import Snapshot
from ..hits import Copy, Hit, ImageMatch, Position, Results, Step, Subgraph
from ..lookup.space import SearchSpace
from ..queries import QueryBatch
from ..retriever import Paths, Retriever
from .marks import mark_sentences
from .pictures import image_matches
from .steps import Steps
from .strength import match_strength
from .subgraph import surround

_SCORED_NODES = 1024  # of a query, whose PageRank a subgraph may show


class Evidence:
    """Explains the hits of one batch: their positions, marked sentences, images, chains and subgraphs.

    Each method that is named after a field of `Hit` gives that field for one hit. Hits are numbered row by
    row, without the padding. The first call works the field out for the whole batch.

    Args:
        snapshot: The state of the index that was searched.
        retriever: The one that ranked. It is asked for its paths when a chain is first read.
        space, batch: The graph and the queries, as the retriever saw them.
        chunk: [B, k] each query's hits, padded with -1.
        original: [C] a number that the copies of one chunk share, or None if copies were not folded.
    """

    def __init__(
        self,
        snapshot: Snapshot,
        retriever: Retriever,
        space: SearchSpace,
        batch: QueryBatch,
        chunk: np.ndarray,
        original: np.ndarray | None,
    ) -> None:
        self.snapshot, self.retriever, self.space, self.batch = snapshot, retriever, space, batch
        self.ranked, self.found, self.lock = chunk, chunk >= 0, RLock()
        self.original = original
        self.query, self.chunk = self.found.nonzero()[0], chunk[self.found]
        self.document = snapshot.graph[CHUNK].document.numpy()[self.chunk]

    def results(self, score: np.ndarray) -> list[Results]:
        """Each query's hits, with their scores [B, k]."""
        rows = self.snapshot.rows
        columns = (
            strings(rows["id"], self.document),
            score[self.found].tolist(),
            self.snapshot.graph[CHUNK].text.read(self.chunk),
            strings(rows["title"], self.document),
            self.chunk.tolist(),
        )
        hits = list(map(partial(Hit.found, self), range(len(self.chunk)), *columns))
        ends = self.found.sum(1).cumsum().tolist()
        return [
            Results(query, hits[start:end], partial(self.subgraph, row))
            for row, (query, start, end) in enumerate(zip(self.batch.queries, [0, *ends], ends, strict=False))
        ]

    def position(self, hit: int) -> Position:
        return self._positions[hit]

    def copies(self, hit: int) -> tuple[Copy, ...]:
        if self.original is None:
            return ()
        same = self.original == self.original[self.chunk[hit]]
        same[self.chunk[hit]] = False
        if self.space.allowed is not None:
            same &= self.space.allowed.cpu().numpy()
        chunks = np.flatnonzero(same)
        document, rows = self.snapshot.graph[CHUNK].document.numpy()[chunks], self.snapshot.rows
        return tuple(
            map(Copy, strings(rows["id"], document), strings(rows["title"], document), self._places(chunks))
        )

    def metadata(self, hit: int) -> dict[str, Any]:
        return json.loads(self._metadata[hit])

    def sentence(self, hit: int) -> tuple[int, int]:
        start, end = self._marks[hit]
        return start, end

    def match(self, hit: int) -> float | None:
        return self._matches[hit]

    def images(self, hit: int) -> tuple[ImageMatch, ...]:
        return self._images[hit]

    def chain(self, hit: int) -> tuple[Step, ...]:
        return () if self._paths is None else self._steps.read(self._path(self.query[hit], self.chunk[hit]))

    def subgraph(self, query: int, hits: Sequence[Hit]) -> Subgraph:
        with self.lock:
            pagerank = None
            if self._paths is not None:
                score, node = self._pagerank
                pagerank = dict(zip(node[query].tolist(), score[query].tolist(), strict=True))
            return surround(self._steps, [self._path(query, hit.chunk) for hit in hits], pagerank)

    def _path(self, query: int, chunk: int) -> list[int]:
        return (self._paths or {}).get((query, chunk), [int(chunk)])

    def _on_device(self, values: np.ndarray) -> Tensor:
        return torch.from_numpy(values).to(self.space.device)

    def _places(self, chunk: np.ndarray) -> list[Position]:
        source = strings(self.snapshot.rows["source"], self.snapshot.graph[CHUNK].document.numpy()[chunk])
        start, end, page, heading = (field.to_pylist() for field in self._chunks.values.take(chunk).flatten())
        return list(map(Position, source, start, end, page, heading))

    @cached_property
    def _positions(self) -> list[Position]:
        return self._places(self.chunk)

    @cached_property
    def _metadata(self) -> list[str]:
        return strings(self.snapshot.rows["metadata"], self.document)

    @cached_property
    def _chunks(self) -> Items:
        return Items.of(self.snapshot.rows, "chunks")

    @cached_property
    def _steps(self) -> Steps:
        return Steps(self.snapshot.rows, self.space, self.retriever.whole_paths)

    @cached_property
    @tracked()
    def _marks(self) -> list[list[int]]:
        """The span of each hit's marked sentence."""
        paths = list(map(self._path, self.query.tolist(), self.chunk.tolist()))
        marked = mark_sentences(self._steps, self.batch, self._on_device(self.ranked), paths)
        best = marked.cpu().numpy()[self.found]
        sentences = Items.of(self.snapshot.rows, "sentences")
        spans = np.stack([sentences["start"][best], sentences["end"][best]], axis=1)
        return (spans - self._chunks["start"][self.chunk, None]).tolist()

    @cached_property
    @tracked()
    def _matches(self) -> list[float | None]:
        strength = match_strength(self.space, self.batch, self._on_device(self.ranked))
        return [None] * len(self.chunk) if strength is None else strength.cpu().numpy()[self.found].tolist()

    @cached_property
    @tracked()
    def _images(self) -> list[tuple[ImageMatch, ...]]:
        query, chunk = self._on_device(self.query), self._on_device(self.chunk)
        return image_matches(self.snapshot, self._steps, self.batch, query, chunk)

    @cached_property
    @tracked()
    def _paths(self) -> dict[tuple[int, int], list[int]] | None:
        """The retriever searches again for them, so that hits need not hold its tensors."""
        hits = self._on_device(self.ranked)
        paths: Paths | None = self.retriever.explain(self.space, self.batch, hits)
        if paths is None:
            return None
        score, node = paths.pagerank.top(_SCORED_NODES, self.space.num_nodes)
        self._pagerank = (
            torch.cat([score, paths.pagerank.at(hits)], 1).cpu(),
            torch.cat([node, hits], 1).cpu(),
        )
        return paths.to_chunk

"""Searching one commit of an index: its retrievers, batches that fit the device, and grouping by document."""

from collections.abc import Hashable, Iterator
from threading import RLock

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from ..errors import InputError, ModelError
from ..graph.features import with_features
from ..graph.schema import CHUNK
from ..storage.snapshot import Snapshot
from .explain.evidence import Evidence
from .filters import Filters
from .hits import Results
from .lookup.space import SearchSpace
from .queries import QueryBatch
from .registry import RetrieverSpec, cache_key, load_retriever
from .retriever import Retriever

_RETRIEVERS = 16  # kept for the next search, since each holds its weighted graph
_CPU_BATCH, _GPU_BATCH = 32, 512  # queries at most
_NODE_BYTES, _SENTENCE_BYTES, _QUERY_BYTES = 40, 12, 2**23  # that one query takes on a GPU, at its peak


class Searcher:
    def __init__(self, snapshot: Snapshot, device: torch.device) -> None:
        self.snapshot, self.filters = snapshot, Filters(snapshot)
        self._space = SearchSpace(snapshot.graph, device)
        self._retrievers: dict[Hashable, Retriever] = {}
        self._lock = RLock()

    @property
    def graph(self) -> HeteroData:
        """The graph that named retrievers search. It gains its features when a user first asks for it."""
        with self._lock:
            if self._space.graph is self.snapshot.graph:
                self._space = SearchSpace(with_features(self.snapshot.graph), self._space.device)
                self._retrievers = {}
            return self._space.graph

    def retriever(self, spec: RetrieverSpec) -> Retriever:
        if isinstance(spec, Retriever):
            if spec.graph.get("commit") != self.snapshot.graph.commit:
                raise InputError(
                    f"this {type(spec).__name__}'s graph is of another index, or of an earlier commit of "
                    f"{self.snapshot.folder}: make it again from `index.graph`"
                )
            return spec
        key = cache_key(spec)
        with self._lock:
            if key not in self._retrievers:
                kept = list(self._retrievers.items())[1 - _RETRIEVERS :]
                self._retrievers = dict(
                    [*kept, (key, load_retriever(spec, self._space.graph).to(self._space.device))]
                )
            return self._retrievers[key]

    @torch.no_grad()
    def search(
        self, batch: QueryBatch, k: int, retriever: Retriever, group: bool, allowed: Tensor | None
    ) -> list[Results]:
        """The best k chunks of each query or, with `group`, of k documents, among the `allowed` [C]."""
        results = [Results(query) for query in batch.queries]
        if not self.snapshot.graph[CHUNK].num_nodes or (allowed is not None and not allowed.any()):
            return results
        space = retriever.space.restricted(allowed)
        for waiting in batch.rows_by_kind():
            size = _batch_size(space, len(waiting))
            while waiting:
                rows = waiting[:size]
                try:
                    part = space.link(batch[rows])
                    score, chunk = self._rank(retriever, space, part, k, group, allowed)
                except torch.OutOfMemoryError as error:
                    if len(rows) == 1:
                        raise ModelError(
                            f"{space.device} has too little free memory to search this index: use device cpu"
                        ) from error
                    size = len(rows) // 2
                    continue
                found = Evidence(self.snapshot, retriever, space, part, chunk).results(score)
                for row, own in zip(rows, found, strict=True):
                    results[row] = own
                waiting = waiting[size:]
        return results

    def _rank(
        self,
        retriever: Retriever,
        space: SearchSpace,
        batch: QueryBatch,
        k: int,
        group: bool,
        allowed: Tensor | None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """(score, chunk) [B, at most k] on the host. It looks deeper while long documents crowd the top."""
        document = self.snapshot.graph[CHUNK].document.numpy()
        for depth in _depths(
            k * (-(-len(document) // len(self.snapshot.rows)) if group else 1), len(document)
        ):
            ranking = retriever.rank(space, batch, depth)
            score, chunk = torch.stack([ranking[0].double(), ranking[1]]).cpu().numpy()  # the one wait
            chunk = chunk.astype(np.int64)
            kept = chunk >= 0
            exhausted = ~kept[:, -1] if chunk.shape[1] == depth else np.ones(len(chunk), bool)
            if allowed is not None:  # a retriever of the user's own may not have heeded the filter
                kept &= allowed.numpy()[chunk]
            if group:
                kept &= _first_of_each(np.where(kept, document[chunk], -1))
            if ((kept.sum(1) >= k) | exhausted).all():
                break
        slot = np.argsort(~kept, axis=1, kind="stable")[:, :k]
        return np.take_along_axis(score, slot, 1), np.take_along_axis(np.where(kept, chunk, -1), slot, 1)


def _depths(first: int, last: int) -> Iterator[int]:
    while first < last:
        yield first
        first *= 4
    yield last


def _first_of_each(item: np.ndarray) -> np.ndarray:
    """[B, K] whether an item is the first of its kind in its row."""
    first = np.zeros(item.size, bool)
    first[np.unique(item * len(item) + np.arange(len(item))[:, None], return_index=True)[1]] = True
    return first.reshape(item.shape)


def _batch_size(space: SearchSpace, queries: int) -> int:
    """How many queries to rank together. On a GPU, as many as fit in half of the memory that is free."""
    if space.device.type == "cpu" or queries == 1:
        return _CPU_BATCH
    try:
        free = torch.cuda.mem_get_info(space.device)[0]
    except (RuntimeError, AssertionError):  # the driver does not say, so running out will tell
        return _GPU_BATCH
    free += torch.cuda.memory_reserved(space.device) - torch.cuda.memory_allocated(space.device)
    each = _QUERY_BYTES + _NODE_BYTES * space.num_nodes + _SENTENCE_BYTES * len(space.graph.sentence_chunk)
    return max(1, min(_GPU_BATCH, free // 2 // each))

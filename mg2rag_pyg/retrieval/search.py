"""Searching one commit of an index: its retrievers, batches that fit the device, and the choice of hits."""

import copy
from collections.abc import Hashable, Iterator
from functools import cached_property
from threading import RLock
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from ..errors import InputError, ModelError
from ..graph.edits import tracked
from ..graph.features import add_features
from ..graph.schema import CHUNK
from ..storage.snapshot import Snapshot
from .copies import find_originals
from .explain.evidence import Evidence
from .filters import Filters
from .hits import Results
from .lookup.shelf import Shelf
from .lookup.space import SearchSpace
from .queries import QueryBatch
from .registry import RetrieverSpec, cache_key, load_retriever
from .retriever import Retriever

_RETRIEVERS = 16  # kept for the next search, since each holds its weighted graph
CPU_BATCH, GPU_BATCH = 32, 512  # queries at most
_NODE_BYTES, _SENTENCE_BYTES, _QUERY_BYTES = 40, 12, 2**23  # that one query takes on a GPU, at its peak


class Searcher:
    def __init__(
        self,
        snapshot: Snapshot,
        device: torch.device,
        approximate: bool | None = None,
        shelf: Shelf | None = None,
    ) -> None:
        self.snapshot, self.filters = snapshot, Filters(snapshot)
        self._graph = copy.copy(snapshot.graph)  # the user may edit this one
        self._graph.search_device = str(device)
        if approximate is not None:
            self._graph.search_approximate = bool(approximate)
        self._shelf = shelf or Shelf(snapshot.folder, snapshot)
        self._space = SearchSpace(self._graph, device, shelf=self._shelf)  # it was checked when it was read
        self._retrievers: dict[Hashable, Retriever] = {}
        self._lock = RLock()

    @property
    def graph(self) -> HeteroData:
        """The graph that named retrievers search. It gains its features when a user first asks for it."""
        with SearchSpace.lock, tracked():
            add_features(self._graph)
        return self._graph

    def retriever(self, spec: RetrieverSpec) -> Retriever:
        if isinstance(spec, Retriever):
            if spec.graph.get("commit") != self.snapshot.graph.commit:
                raise InputError(
                    f"this {type(spec).__name__}'s graph is of another index, or of an earlier commit of "
                    f"{self.snapshot.folder}: make it again from `index.graph`"
                )
            return spec
        key = cache_key(spec)
        with self._lock, tracked():
            if key not in self._retrievers:
                kept = list(self._retrievers.items())[1 - _RETRIEVERS :]
                self._retrievers = dict(
                    [*kept, (key, load_retriever(spec, self._graph).to(self._space.device))]
                )
            return self._retrievers[key]

    @cached_property
    def original(self) -> np.ndarray:
        """[C] what `find_originals` gives."""
        [stored] = self._shelf.tensors("originals", lambda: [torch.from_numpy(find_originals(self.snapshot))])
        return stored.numpy()

    @cached_property
    def _num_copies(self) -> int:
        return int((self.original != np.arange(len(self.original))).sum())

    @tracked()
    def search(
        self, batch: QueryBatch, k: int, retriever: Retriever, allowed: Tensor | None, group: bool, fold: bool
    ) -> list[Results]:
        """The best k chunks of each query, among the `allowed` [C]. The rest is as in `Index.search`."""
        results = [Results(query) for query in batch.queries]
        if not self.snapshot.graph[CHUNK].num_nodes or (allowed is not None and not allowed.any()):
            return results
        space, mask = retriever.space.restricted(allowed), None if allowed is None else allowed.numpy()
        document = self.snapshot.graph[CHUNK].document.numpy()
        original = self.original if fold and not group and self._num_copies else None
        if group:
            choice = _Choice(k, k * -(-len(document) // len(self.snapshot.rows)), mask, document)
        else:
            choice = _Choice(k, k if original is None else k + min(k, self._num_copies), mask, original)
        for waiting in batch.rows_by_kind():
            size = _batch_size(space, len(waiting))
            while waiting:
                rows = waiting[:size]
                try:
                    part = space.link(batch[rows])
                    score, chunk = choice.make(retriever, space, part)
                except torch.OutOfMemoryError as error:
                    if len(rows) == 1:
                        raise ModelError(
                            f"{space.device} has too little free memory to search this index: use device cpu"
                        ) from error
                    size = len(rows) // 2
                    continue
                found = Evidence(self.snapshot, retriever, space, part, chunk, original).results(score)
                for row, own in zip(rows, found, strict=True):
                    results[row] = own
                waiting = waiting[size:]
        return results


class _Choice(NamedTuple):
    """Which of a retriever's chunks become hits: k that are `allowed` [C], and only one of each `kind` [C].

    It ranks to `depth` first, and deeper for as long as chunks of one kind crowd the top.
    """

    k: int
    depth: int
    allowed: np.ndarray | None
    kind: np.ndarray | None

    def make(
        self, retriever: Retriever, space: SearchSpace, batch: QueryBatch
    ) -> tuple[np.ndarray, np.ndarray]:
        """(score, chunk) [B, at most k] on the host, padded with chunk -1."""
        for depth in depths(self.depth, space.num_chunks):
            ranking = retriever.rank(space, batch, depth)
            score, chunk = torch.stack([ranking[0].double(), ranking[1]]).cpu().numpy()  # the one wait
            chunk = chunk.astype(np.int64)
            kept = chunk >= 0
            if np.isnan(score[kept]).any():
                raise InputError(f"{type(retriever).__name__} gave a score that is not a number")
            exhausted = kept.sum(1) < depth
            if self.allowed is not None:  # a retriever of the user's own may not have heeded the filter
                kept &= self.allowed[chunk]
            if self.kind is not None:
                kept &= _first_of_each(np.where(kept, self.kind[chunk], -1))
            if ((kept.sum(1) >= self.k) | exhausted).all():
                break
        if kept.all():
            return score[:, : self.k], chunk[:, : self.k]
        slot = np.argsort(~kept, axis=1, kind="stable")[:, : self.k]
        return np.take_along_axis(score, slot, 1), np.take_along_axis(np.where(kept, chunk, -1), slot, 1)


def depths(first: int, last: int) -> Iterator[int]:
    """How deep to rank, for as long as too few of the results can be kept."""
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
        return CPU_BATCH
    try:
        free = torch.cuda.mem_get_info(space.device)[0]
    except (RuntimeError, AssertionError):  # the driver does not say, so running out will tell
        return GPU_BATCH
    free += torch.cuda.memory_reserved(space.device) - torch.cuda.memory_allocated(space.device)
    each = _QUERY_BYTES + _NODE_BYTES * space.num_nodes + _SENTENCE_BYTES * len(space.graph.sentence_chunk)
    return max(1, min(GPU_BATCH, free // 2 // each))

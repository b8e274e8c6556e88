"""Working out, at a commit, what the searches of a large index will need."""

from contextlib import suppress

import torch
from safetensors import SafetensorError
from torch import Tensor

from ..documents import Query
from ..graph.edits import tracked
from ..graph.schema import CHUNK, IMAGE, VECTORS
from ..nn import vectors
from ..storage.capacity import release_memory
from ..storage.snapshot import Snapshot, read_snapshot
from .lookup.shelf import Stocking
from .lookup.space import SearchSpace
from .queries import QueryBatch
from .search import Searcher

CPU = torch.device("cpu")


@tracked()
def prepare(snapshot: Snapshot) -> None:
    """Fill the index's `Shelf` for this commit, and clear it of all others. Hold the writer's lock."""
    shelf = Stocking(snapshot.folder, snapshot)
    try:
        with suppress(OSError, SafetensorError):  # the disk is full. The commit stands, and can be searched
            _stock(shelf, snapshot)
    finally:
        shelf.clear_the_rest()


def _stock(shelf: Stocking, snapshot: Snapshot) -> None:
    """Each step maps the index anew, so that the pages which it read leave the memory with it."""
    large = [table for table in VECTORS if len(_vectors(snapshot, table)) >= vectors.APPROXIMATE_FROM]
    for table in large:
        release_memory()
        shelf.stock_approximate("-".join(table), _vectors(read_snapshot(snapshot.folder), table))
    if large:
        _ = Searcher(read_snapshot(snapshot.folder), CPU, shelf=shelf).original  # it reads every word
        release_memory()
        _rehearse(Searcher(read_snapshot(snapshot.folder), CPU, shelf=shelf))


def _vectors(snapshot: Snapshot, table: tuple[str, str]) -> Tensor:
    return SearchSpace(snapshot.graph, CPU).table(*table).vectors


def _rehearse(searcher: Searcher) -> None:
    """A search by the default retriever, with its chains, asks the shelf for every table that it needs."""
    graph = searcher.snapshot.graph
    joint = graph[CHUNK].joint[:1].float() if "joint" in graph[CHUNK] else None
    query = Query("a question", None if joint is None else b"never decoded")
    batch = QueryBatch([query], graph[CHUNK].x[:1].float(), joint if graph[IMAGE].num_nodes else None, joint)
    [hits] = searcher.search(batch, 1, searcher.retriever("mg2rag"), None, group=False, fold=True)
    for hit in hits:
        _ = hit.chain

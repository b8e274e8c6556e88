"""The sections that time a whole search, from query vectors to hits."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle
from math import inf
from pathlib import Path
from typing import Any

import synthetic
from authors import AuthorsPath
from corpora import encoded_questions
from hybrid import FlatIndex, FusedPeer
from timing import PER_QUERY, Peer, Row, Run, Section

from mg2rag_pyg import Index
from mg2rag_pyg.retrieval.hits import Results
from mg2rag_pyg.retrieval.mg2rag.propagation import SearchPageRank
from mg2rag_pyg.retrieval.queries import QueryBatch
from mg2rag_pyg.retrieval.settings import MG2RAGSettings

K, CHECKED, TURNS = 10, 16, 3
AUTHORS, FUSED = "authors' path", "bm25s + FAISS flat"
TRAINED = Path(__file__).parents[2] / "models" / "dualg"

Entrant = tuple[str, Callable[[QueryBatch], Any], int]  # its name, its search, and the size of its batches


def measure(run: Run) -> Iterator[Row]:
    count = max(64, *run.batches)
    for documents in run.documents:
        index = synthetic_index(documents, run)
        yield from _measure(index, synthetic.questions(index, count), None, run)
    for folder, dataset in zip(run.index, run.dataset, strict=True):
        index = Index.open(folder, device=run.device)
        batch = encoded_questions(index, dataset, count)[1]
        yield from _measure(index, batch[[row % len(batch) for row in range(count)]], dataset.name, run)


def measure_photos(run: Run) -> Iterator[Row]:
    for images in run.images:
        index = synthetic_index(images, run, images=True)
        yield from _measure(index, synthetic.photos(index, max(64, *run.batches)), None, run)


def synthetic_index(documents: int, run: Run, images: bool = False) -> Index:
    """An empty update gives a folder that was kept from an earlier run what this code stores for searches."""
    index = Index.open(synthetic.build(documents, run.scratch, images), device=run.device)
    index.add([], progress=False)
    return index


def _measure(index: Index, queries: QueryBatch, real: str | None, run: Run) -> Iterator[Row]:
    checked, authors = queries[:CHECKED], partial(AuthorsPath(index, run.device), k=K)
    reference = {"paper": authors(checked), "mg2rag": _exactly(index.path, checked, run, "mg2rag")}
    retrievers: dict[str, Any] = {"paper": "paper", "mg2rag": "mg2rag"}
    fused = None
    if queries.photo is None and run.device == "cpu":
        fused = partial(FusedPeer(index), k=K)
        retrievers["hybrid"], reference["hybrid"] = "hybrid", fused(checked)
    if real and TRAINED.exists():  # a checkpoint refuses an index without its encoders
        retrievers["dualg"], reference["dualg"] = TRAINED, _exactly(index.path, checked, run, TRAINED)
    ours = {name: partial(index.search, k=K, retriever=own) for name, own in retrievers.items()}
    agreement = {name: _overlap(search(checked), reference[name]) for name, search in ours.items()}

    most = CHECKED if run.device == "cpu" else max(1, 2**28 // index.retriever().space.num_nodes)
    for batch in run.batches:
        size = min(batch, most)
        theirs: list[Entrant] = [(AUTHORS, authors, size)]
        theirs += [(FUSED, partial(fused, route=route), size) for route in FlatIndex.routes(size) if fused]
        ms = _in_turns([*theirs, *((name, search, batch) for name, search in ours.items())], queries, run)
        for name in ours:
            peers = {peer: Peer(ms[peer], size, agreement[name]) for peer, _, _ in theirs}
            case = {"retriever": name, "batch": batch}
            yield Row(real or f"{len(index):,}", len(index), bool(real), case, ms[name], peers, {})


def _in_turns(entrants: list[Entrant], queries: QueryBatch, run: Run) -> dict[str, float]:
    """Each name's best time a query. Taking turns keeps a slow spell of the machine from falling on one."""

    def timer(search: Callable[[QueryBatch], Any], size: int) -> Callable[[], float]:
        parts = cycle([queries[start : start + size] for start in range(0, len(queries) - size + 1, size)])
        return lambda: run.time(lambda: search(next(parts)), size)[0]

    timers, best = [(name, timer(search, size)) for name, search, size in entrants], dict[str, float]()
    for name, timed in timers * TURNS:
        best[name] = min(timed(), best.get(name, inf))
    return best


def _overlap(found: list[Results], reference: list[list[int]]) -> float:
    shared = sum(hit.chunk in chunks for hits, chunks in zip(found, reference, strict=True) for hit in hits)
    return shared / sum(map(len, reference))


def _exactly(folder: Path, batch: QueryBatch, run: Run, retriever: Any) -> list[list[int]]:
    """The retriever's chunks when it scans every vector, and propagates to an L1 error of 1e-6."""
    index = Index.open(folder, device=run.device, approximate=False)
    exact = index.retriever(retriever)
    getattr(exact, "base", exact).propagation = SearchPageRank(MG2RAGSettings().damping, "layer", 1.25e-9)
    found = index.search(batch, K, retriever=exact)
    return [[hit.chunk for hit in hits] for hits in found]


SEARCH = Section("search", "Query vectors to hits", PER_QUERY, measure)
PHOTOS = Section("photos", "A photo's vector to hits", PER_QUERY, measure_photos)

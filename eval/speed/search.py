"""The section that times a whole search, from query vectors to hits."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import cycle
from pathlib import Path
from typing import Any

import synthetic
from authors import AuthorsPath
from timing import PER_QUERY, Peer, Row, Run, Section

from mg2rag_pyg import Index
from mg2rag_pyg.evaluation import load_dataset
from mg2rag_pyg.retrieval.mg2rag.propagation import SearchPageRank
from mg2rag_pyg.retrieval.queries import QueryBatch
from mg2rag_pyg.retrieval.settings import MG2RAGSettings

K, CHECKED, PHOTOS = 10, 16, 32
TRAINED = Path(__file__).parents[2] / "models" / "dualg"


def measure(run: Run) -> Iterator[Row]:
    count = max(64, *run.batches)
    for documents in run.documents:
        index = Index.open(synthetic.build(documents, run.scratch), device=run.device)
        yield from _measure(index, synthetic.questions(index, count), None, run)
    for folder, dataset in zip(run.index, run.dataset, strict=True):
        index = Index.open(folder, device=run.device)
        queries = [question.query for question in load_dataset(dataset, "train").questions]
        batch = index.encode(queries[: count if queries[0].image is None else PHOTOS])
        yield from _measure(index, batch[[row % len(batch) for row in range(count)]], dataset.name, run)


def _measure(index: Index, queries: QueryBatch, real: str | None, run: Run) -> Iterator[Row]:
    def timed(search: Callable[[QueryBatch], Any], size: int) -> float:
        parts = cycle([queries[start : start + size] for start in range(0, len(queries) - size + 1, size)])
        return run.time(lambda: search(next(parts)), size, 2 * run.seconds)[0]

    authors, checked = partial(AuthorsPath(index, run.device), k=K), queries[:CHECKED]
    most = CHECKED if run.device == "cpu" else max(1, 2**28 // index.retriever().space.num_nodes)
    reference = {"paper": authors(checked), "mg2rag": _with_exact_pagerank(index.path, checked, run)}
    theirs = {size: timed(authors, size) for size in {min(batch, most) for batch in run.batches}}
    retrievers: dict[str, Any] = {"paper": "paper", "mg2rag": "mg2rag"}
    if real and TRAINED.exists():  # a checkpoint refuses an index without its encoders
        retrievers["dualg"] = TRAINED
        reference["dualg"] = _with_exact_pagerank(index.path, checked, run, TRAINED)
    for name, retriever in retrievers.items():
        search = partial(index.search, k=K, retriever=retriever)
        pairs = list(zip(search(checked), reference[name], strict=True))
        shared = sum(hit.chunk in chunks for hits, chunks in pairs for hit in hits)
        agreement = shared / sum(len(chunks) for _, chunks in pairs)
        for batch in run.batches:
            peers = {"authors' path": Peer(theirs[min(batch, most)], min(batch, most), agreement)}
            case, ms = {"retriever": name, "batch": batch}, timed(search, batch)
            yield Row(real or f"{len(index):,}", len(index), bool(real), case, ms, peers, {})


def _with_exact_pagerank(
    folder: Path, batch: QueryBatch, run: Run, retriever: Any = "mg2rag"
) -> list[list[int]]:
    """The retriever's chunks when it propagates over the whole graph, to an L1 error of 1e-6."""
    index = Index.open(folder, device=run.device)
    exact = index.retriever(retriever)
    getattr(exact, "base", exact).propagation = SearchPageRank(
        MG2RAGSettings().damping, "layer", epsilon=2e-9
    )
    found = index.search(batch, K, retriever=exact)
    return [[hit.chunk for hit in hits] for hits in found]


SEARCH = Section("search", "Query vectors to hits", PER_QUERY, measure)

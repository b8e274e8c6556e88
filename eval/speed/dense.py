"""The sections on vector search: its speed beside a flat FAISS index, and what approximating it costs."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from statistics import mean

import synthetic
import torch
from corpora import encoded_questions
from hybrid import FlatIndex
from operators import K, overlap
from search import synthetic_index
from timing import PER_QUERY, Peer, Row, Run, Section
from torch import Tensor

from mg2rag_pyg import Index
from mg2rag_pyg.nn import VectorTable
from mg2rag_pyg.nn.approximate import ApproximateIndex
from mg2rag_pyg.nn.vectors import APPROXIMATE_FROM
from mg2rag_pyg.retrieval.mg2rag.pictures import text_direction

LEAST_POOL = 1_000  # vectors
POOLS = {
    "chunks by questions": ("chunks", "text", "text"),
    "sentences by questions": ("sentences", "text", "text"),
    "regions by photos": ("regions", "joint", "photo"),
    "regions by questions": ("regions", "joint", "text_joint"),
}
"""What is pooled -> its level, its space, and the vector of the queries."""


def measure_dense(run: Run) -> Iterator[Row]:
    for documents in run.documents:
        index = synthetic_index(documents, run)
        queries = synthetic.questions(index, max(run.batches)).text.to(run.device)
        tables = {"default": index.retriever().space.table("sentences", "text")}
        vectors = tables["default"].vectors
        if run.device == "cpu" and len(vectors) >= APPROXIMATE_FROM:
            tables["exact"] = VectorTable(vectors)
        k, peer = min(K, len(vectors)), FlatIndex(vectors) if run.device == "cpu" else vectors.float()
        first_ms = {name: run.once(partial(own.search, queries[:1], k))[0] for name, own in tables.items()}
        for batch in run.batches:
            part = queries[:batch]
            if isinstance(peer, FlatIndex):
                label, calls = (
                    "FAISS flat",
                    [partial(peer.search, part, k, own) for own in peer.routes(batch)],
                )
            else:
                label, calls = "float32 topk", [partial(_float32_topk, part, peer, k)]
            peer_ms, exact = min((run.time(call, batch) for call in calls), key=lambda timed: timed[0])
            for name, table in tables.items():
                ms, (_, ours) = run.time(partial(table.search, part, k), batch)
                notes = {"first call, ms": first_ms[name]}
                if run.device != "cpu":
                    copy_ms, _ = run.time(vectors.clone, 1)  # reads the table once, and writes it once
                    notes["bandwidth, %"] = 100 * copy_ms / 2 / (ms * batch)
                peers = {label: Peer(peer_ms, batch, overlap(ours, torch.as_tensor(exact)))}
                yield Row(
                    f"{documents:,}", documents, False, {"search": name, "batch": batch}, ms, peers, notes
                )


def _float32_topk(queries: Tensor, vectors: Tensor, k: int) -> Tensor:
    return (queries @ vectors.T).topk(k).indices


def measure_approximate(run: Run) -> Iterator[Row]:
    """Each real index with approximate search forced on; then the vectors of them all, as one table."""
    pooled: dict[str, list[tuple[Tensor, Tensor | None]]] = defaultdict(list)
    for folder, dataset in zip(run.index, run.dataset, strict=True):
        indexes = [Index.open(folder, device="cpu", approximate=own) for own in (True, False)]
        gold, batch = encoded_questions(indexes[0], dataset, run.recall or 1)
        space = indexes[1].retriever().space
        for name, (level, kind, vector) in POOLS.items():
            if len(table := space.table(level, kind)):
                queries = getattr(batch, vector)
                if vector == "text_joint" and queries is not None:
                    queries = text_direction(space, queries) * queries.any(1, keepdim=True)
                pooled[name].append((table.vectors, queries))
        for index in indexes:
            index.search(batch[:1])
        (ms, ours), (exact_ms, exact) = (
            run.time(partial(index.search, batch, group=True), len(batch), 0) for index in indexes
        )
        ours, exact = ([[hit.document_id for hit in hits] for hits in found] for found in (ours, exact))
        shared = mean(len({*one} & {*other}) / len(other) for one, other in zip(ours, exact, strict=True))
        notes = {"recall@5": _recall(ours, gold), "exact recall@5": _recall(exact, gold)}
        case = {"searched": "documents", "rows": len(indexes[0]), "queries": len(batch)}
        yield Row(dataset.name, len(indexes[0]), True, case, ms, {"exact": Peer(exact_ms, 1, shared)}, notes)
    for name, parts in pooled.items():
        vectors, asked = (
            _distinct(torch.cat([own for own, _ in parts])),
            [q for _, q in parts if q is not None],
        )
        if asked and len(vectors) >= LEAST_POOL:
            yield _measure_pool(name, vectors, torch.cat(asked), run)


def _measure_pool(name: str, vectors: Tensor, queries: Tensor, run: Run) -> Row:
    queries = queries[queries.any(1)]
    tables = VectorTable(vectors, approximate=ApproximateIndex.of), VectorTable(vectors)
    tables[0].search(queries[:1], 10)
    (ms, ours), (exact_ms, exact) = (
        run.time(partial(own.search, queries, 10), len(queries), 0) for own in tables
    )
    case = {"searched": name, "rows": len(vectors), "queries": len(queries)}
    return Row(
        "all", len(vectors), True, case, ms, {"exact": Peer(exact_ms, 1, overlap(ours[1], exact[1]))}, {}
    )


def _distinct(vectors: Tensor) -> Tensor:
    """Sets share documents, and between copies either choice is right."""
    first = {row.tobytes(): place for place, row in enumerate(vectors.numpy())}
    return vectors[list(first.values())]


def _recall(found: list[list[str]], gold: list[set[str]]) -> float:
    return 100 * mean(
        len(wanted.intersection(ids[:5])) / len(wanted) for ids, wanted in zip(found, gold, strict=True)
    )


DENSE = Section("dense", "Dense top-k", PER_QUERY, measure_dense)
APPROXIMATE = Section("approximate", "Approximate search", "ms", measure_approximate)

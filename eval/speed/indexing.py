"""The section on indexing: against a plain float32 pipeline, in time and in recall."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial, partialmethod
from pathlib import Path
from statistics import mean
from typing import Any
from unittest.mock import patch

from plain import PlainPipeline
from timing import Peer, Row, Run, Section
from torch.nn.functional import cosine_similarity

from mg2rag_pyg import Document, Index
from mg2rag_pyg.evaluation import Dataset, load_dataset
from mg2rag_pyg.evaluation.metrics import score_ranking
from mg2rag_pyg.extraction.engines.parsing import ParserPool

PHOTO_COST = 15  # a document with photos stands for this many of the sample's text documents
CALLS = {
    "parser": ["parse"],
    "text": ["embed_passages"],
    "joint": ["encode", "encode_images", "encode_windows"],
}


def measure(run: Run) -> Iterator[Row]:
    for path in run.dataset:
        yield _measure(path, run)


def _measure(path: Path, run: Run) -> Row:
    dataset = load_dataset(path, "train")
    photos = bool(next(dataset.documents()).images)
    size = max(1, run.sample // PHOTO_COST) if photos else run.sample
    dataset = dataset.sample(1 if photos else run.recall or 1).cut(size)
    folder, inside = run.scratch / f"{path.name}-sample", []
    index = Index.build([Document("first", "A first text.")], folder, device=run.device, progress=False)
    index.remove("first")
    documents, models = list(dataset.documents()), index.models

    def clocked(call: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        start, result = run.clock(), call(*arguments, **options)
        inside.append(run.clock() - start)
        return result

    with ExitStack() as stack:
        for role in list(CALLS)[: 3 if photos else 2]:
            model = getattr(models, role)  # loaded here, outside the timing, as the peer's are
            for method in CALLS[role]:
                stack.enter_context(patch.object(model, method, partial(clocked, getattr(model, method))))
        stack.enter_context(
            patch.object(ParserPool, "collect", partialmethod(partial(clocked, ParserPool.collect)))
        )
        ms, _ = run.once(partial(index.add, documents, progress=False))
    space, peers = index.retriever().space, {}
    notes = {"outside the models, %": 100 - 1e5 * sum(inside) / ms}
    if not photos:
        plain = PlainPipeline(index, documents, run.device)
        plain_ms, vectors = run.once(plain)
        agreement = cosine_similarity(space.table("chunks", "text").vectors.float().cpu(), vectors).mean()
        peers["plain float32"] = Peer(plain_ms / 1e3, 1, float(agreement))
        if run.recall:
            folder = run.scratch / f"{path.name}-plain"
            theirs = Index.build(documents, folder, device=run.device, progress=False, text=plain.text)
            notes |= {"recall@5": _recall(index, dataset), "plain recall@5": _recall(theirs, dataset)}
    case = {"documents": len(index), "images": space.num_images}
    return Row(path.name, len(index), True, case, ms / 1e3, peers, notes)


def _recall(index: Index, dataset: Dataset) -> float:
    found = index.search([question.query for question in dataset.questions], 5, group=True)
    return 100 * mean(
        score_ranking([hit.document_id for hit in hits], question.gold, [5])["recall@5"]
        for hits, question in zip(found, dataset.questions, strict=True)
    )


INDEXING = Section("indexing", "Indexing", "s", measure)

"""Searching and timing. Each query is encoded once, for all retrievers."""

import time
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import torch
from tqdm import tqdm

from ..index import Index
from ..retrieval.hits import Results
from ..retrieval.registry import RetrieverSpec
from .dataset import Dataset
from .report import Run

_BATCH = 64
_ALONE = 20


def run_retrievers(
    index: Index, dataset: Dataset, unasked: Collection[str], specs: Mapping[str, RetrieverSpec], k: int
) -> tuple[dict[str, Run], dict[str, float]]:
    """Each retriever's top k, with no hits for the `unasked` questions, and the latency of encoding."""
    settings = {label: _settings(index, spec) for label, spec in specs.items()}
    queries = [question.query for question in dataset.questions]
    asked = [query for query in queries if query.id not in unasked]
    singles = [[query] for query in asked[:: max(len(asked) // _ALONE, 1)][:_ALONE]]
    groups = [asked[start : start + _BATCH] for start in range(0, len(asked), _BATCH)]

    def measure(name: str, call: Callable[[Any], Any], alone: Sequence[Any], batches: Sequence[Any]) -> Any:
        call(alone[0])  # loads the models, or weighs the graph
        ones, times = zip(*(_timed(call, one) for one in alone), strict=True)
        progress = tqdm(batches, name, unit="batch", delay=2, leave=False, disable=None)
        many, totals = zip(*(_timed(call, batch) for batch in progress), strict=True)
        median, p95 = np.percentile(times, [50, 95]).tolist()
        return ones, many, {"batched": sum(totals) / len(asked), "median": median, "p95": p95}

    def aligned(batches: Iterable[list[Results]]) -> list[Results]:
        by_id = {results.query.id: results for results in chain.from_iterable(batches)}
        return [by_id.get(query.id, Results(query)) for query in queries]

    alone, batches, encoding = measure("encoding", index.encode, singles, groups)
    runs = {}
    for label, spec in specs.items():
        search: Callable[..., Any] = partial(index.search, k=k, retriever=spec)
        _, found, latency = measure(label, partial(search, group=True), alone, batches)
        chunks = aligned(map(search, batches)) if any(q.passages for q in dataset.questions) else []
        runs[label] = Run(settings[label], aligned(found), chunks, latency)
    return runs, encoding


def _settings(index: Index, spec: RetrieverSpec) -> dict[str, Any]:
    settings = index.retriever(spec).settings.model_dump(mode="json")
    return settings if isinstance(spec, Mapping) else {"checkpoint": str(spec), **settings}


def _timed(call: Callable[[Any], Any], argument: Any) -> tuple[Any, float]:
    start = time.perf_counter()
    result = call(argument)
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return result, 1000 * (time.perf_counter() - start)

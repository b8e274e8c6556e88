"""A row of a comparison: something that ranks a dataset's documents, and what is recorded of it."""

import os
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from tqdm import tqdm

from ..errors import InputError
from ..index import Index
from ..retrieval.hits import Results
from ..retrieval.retriever import Retriever
from .batches import Batch
from .dataset import Dataset
from .metrics import page_of
from .report import Run
from .stored import same_text


class Row(ABC):
    """One row of a comparison's table: a retriever, a function or a run file that ranks the questions.

    Call `open` once, before the other methods.
    """

    baseline = False
    """Whether it is among those of which the strongest is tested against."""

    @abstractmethod
    def open(self, index: Index, dataset: Dataset) -> None:
        """Take up the comparison's index and dataset, or refuse them."""

    @abstractmethod
    def run(self, label: str, batches: Sequence[Batch], singles: Sequence[Batch], k: int) -> Run:
        """The top k for each question of `batches`. `singles` hold one question each, to be timed alone."""

    @abstractmethod
    def passages(self, batch: Batch, k: int) -> list[Results]:
        """The k passages from which each question is to be answered."""


class SearchRow(Row):
    """A retriever that `Index.search` takes, on `other` if that is given, else on the comparison's index.

    A `Retriever` whose graph is of another index is run on that one.
    """

    def __init__(self, retriever: Any, other: Index | None = None, baseline: bool = False) -> None:
        self.retriever, self.other, self.baseline = retriever, other, baseline

    def open(self, index: Index, dataset: Dataset) -> None:
        if self.other is None and isinstance(self.retriever, Retriever):
            graph, own = self.retriever.graph, index.retriever("dense").graph
            if graph.commit != own.commit and graph.folder != own.folder:
                models: dict[str, Any] = index.models.given
                self.other = Index.open(graph.folder, device=str(index.device), **models)
        self.index = index if self.other is None else self.other
        self.ids, self.notes = set(self.index.ids), []
        self.settings = self._settings()
        self.by_page = any(question.pages for question in dataset.questions)
        marked = {passage.document_id for question in dataset.questions for passage in question.passages}
        self.by_passage = bool(marked)
        if self.other is None:
            return
        gold = {id for question in dataset.questions for id in question.gold}
        if gold and not gold & self.ids:
            raise InputError(
                f"{self.index.path} has no gold document of {dataset.name}, such as {min(gold)!r}"
            )
        ours = set(index.ids)
        for ids, what in (ours - self.ids, "that its index lacks"), (self.ids - ours, "only in its index"):
            if ids:
                self.notes.append(f"documents {what}: {len(ids):,} (first: {min(ids)}).")
        if marked and not same_text(index, self.index, marked & ours & self.ids):
            self.by_passage = False
            self.notes.append("its index has other text in the gold documents, so passages are not scored.")

    def run(self, label: str, batches: Sequence[Batch], singles: Sequence[Batch], k: int) -> Run:
        for batch in (*singles, *batches):
            batch.encoded(self.index)  # so that it is not timed
        found, latency = timed(label, partial(self._search, k=k, group=True), batches, singles, singles[0])
        run = Run(self.settings, [results for each in found for results in each], latency=latency)
        run.notes = self.notes
        for batch in batches:
            if self.by_passage:
                run.chunks += self._search(batch, k)
            if self.by_page:
                run.pages += self._search(batch, k, distinct=page_of)
                run.pages_within += [self._pages_within(asked, k) for asked in batch.singly()]
        return run

    def passages(self, batch: Batch, k: int) -> list[Results]:
        return self._search(batch, k)

    def _search(self, batch: Batch, k: int, **options: Any) -> list[Results]:
        return batch.search(self.index, k, retriever=self.retriever, **options)

    def _pages_within(self, asked: Batch, k: int) -> Results:
        [question] = asked.questions
        ids = self.ids.intersection(page.document_id for page in question.pages)
        return self._search(asked, k, distinct=page_of, ids=ids)[0] if ids else Results(question.query)

    def _settings(self) -> dict[str, Any]:
        own = self.index.retriever(self.retriever).settings
        settings = {} if own is None else own.model_dump(mode="json")
        if isinstance(self.retriever, str | os.PathLike):
            settings = {"checkpoint": str(self.retriever), **settings}
        elif not isinstance(self.retriever, Mapping):
            settings = {"class": type(self.retriever).__qualname__, **settings}
        if self.other is not None:
            settings["index"] = {"path": str(self.other.path), **self.other.info()}
        return settings


def timed(
    name: str,
    call: Callable[[Batch], Any],
    batches: Sequence[Batch],
    singles: Sequence[Batch],
    warm_up: Batch,
) -> tuple[list[Any], dict[str, float]]:
    """Run `call` on every batch, and time it. Returns its results for `batches`, and their `latency`.

    Args:
        name: Labels the progress bar.
        singles: Batches of one question, for the time of a query alone.
        warm_up: Is run first and not timed, so that models are loaded.
    """

    def once(batch: Batch) -> tuple[Any, float]:
        start = time.perf_counter()
        result = call(batch)
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        return result, time.perf_counter() - start

    call(warm_up)  # loads the models, or weighs the graph
    alone = [once(batch)[1] for batch in singles]
    progress = tqdm(batches, name, unit="batch", delay=2, leave=False, disable=None)
    results, totals = zip(*map(once, progress), strict=True)
    return list(results), latency(sum(totals) / sum(len(batch.questions) for batch in batches), alone)


def latency(mean: float, alone: Sequence[float]) -> dict[str, float]:
    """`Run.latency`, from the mean seconds of a question in a batch, and the seconds of some alone."""
    median, p95 = (1000 * np.percentile(alone, [50, 95])).tolist()
    return {"batched": 1000 * mean, "median": median, "p95": p95}

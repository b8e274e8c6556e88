"""Rows that rank outside this package: a function, or a TREC run file."""

import re
import reprlib
import time
from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from itertools import islice
from pathlib import Path
from statistics import fmean
from typing import Any, Self

from tqdm import tqdm

from ..documents import ImageSource, Query
from ..documents.values import clean_id
from ..errors import InputError
from ..index import Index
from ..retrieval.hits import Hit, Results
from ..retrieval.trec import trec_id
from .batches import Batch
from .dataset import MAX_K, Dataset, Page, Question
from .lookup import Lookup
from .report import Run
from .rows import Row, latency
from .run_file import read_run


class QueryText(str, Query):
    """What a ranking function is asked: the question as a string, and a `Query` with `image` and `id`."""

    def __new__(cls, text: str = "", image: ImageSource | None = None, id: str = "") -> Self:
        return super().__new__(cls, text)


class ListedRow(Row):
    """A row that only names documents, or pages as `DOCUMENT#page=3`. The index supplies their passages.

    A name that the index lacks keeps its rank and is wrong; a repeat is dropped. Both are noted.
    """

    def __init__(self, settings: dict[str, Any]) -> None:
        self.settings = settings

    @abstractmethod
    def names(self, query: Query, k: int) -> Sequence[str]:
        """At least the top k, if there are so many, best first."""

    def open(self, index: Index, dataset: Dataset) -> None:
        self.lookup = Lookup(index)
        self.by_page = any(question.pages for question in dataset.questions)
        self._spaced = {trec_id(id): id for id in self.lookup.ids if trec_id(id) != id}

    def run(self, label: str, batches: Sequence[Batch], singles: Sequence[Batch], k: int) -> Run:
        each = [asked for batch in batches for asked in batch.singly()]
        progress = tqdm(each, label, unit="question", delay=2, leave=False, disable=None)
        listed = {asked.questions[0].query.id: self._places(asked.questions[0], k) for asked in progress}
        run = Run(self.settings, notes=self._notes(label, listed))
        has_pages = any(place.number is not None for places in listed.values() for place in places)
        for asked, repeated in zip(each, listed.values(), strict=True):
            places = list(dict.fromkeys(repeated))
            documents = list(dict.fromkeys(Page(place.document_id, None) for place in places))
            run.results.append(self.lookup.hits(asked, documents[:k]))
            if self.by_page and has_pages:
                own = {page.document_id for page in asked.questions[0].pages}
                run.pages.append(self.lookup.hits(asked, places[:k]))
                run.pages_within.append(self.lookup.hits(asked, [p for p in places if p[0] in own][:k]))
        if any(asked.questions[0].passages for asked in each) or (self.by_page and not has_pages):
            run.notes.append("it ranks whole documents, so it has no passage or page measure.")
        return run

    def passages(self, batch: Batch, k: int) -> list[Results]:
        found = []
        for asked in batch.singly():
            hits = self.lookup.hits(asked, list(dict.fromkeys(self._places(asked.questions[0], k)))[:k])
            found.append(Results(hits.query, [hit for hit in hits if hit.text or hit.images]))
        return found

    def _places(self, question: Question, k: int) -> list[Page]:
        # The pages of the question's own document are picked from the one ranking, so that must be deep.
        depth = MAX_K if self.by_page else k + len(question.excluded)
        places = map(self._place, self.names(question.query, depth))
        return [place for place in places if place.document_id not in question.excluded]

    def _place(self, name: str) -> Page:
        paged = None if name in self.lookup.ids else re.fullmatch(r"(.+)#page=(\d+)", name)
        id, number = (paged[1], int(paged[2])) if paged else (name, None)
        id = id if id in self.lookup.ids else self._spaced.get(id, id)
        return Page(self.lookup.file_id(id) if self.by_page else id, number)

    def _notes(self, label: str, listed: Mapping[str, list[Page]]) -> list[str]:
        ids = {place.document_id for places in listed.values() for place in places}
        if ids and not ids & self.lookup.ids:
            raise InputError(
                f"{label} names no document of the index: its ids look like {min(ids)!r}, "
                f"and the index's like {min(self.lookup.ids)!r}"
            )
        faults = {
            "ids that are not in the index, and count as wrong": sorted(ids - self.lookup.ids),
            "questions with a repeated id, which counts once": [
                id for id, places in listed.items() if len(set(places)) < len(places)
            ],
            "questions with no ranking, which score 0": [id for id, places in listed.items() if not places],
        }
        return [f"{what}: {len(found):,} (first: {found[0]})." for what, found in faults.items() if found]


class FunctionRow(ListedRow):
    """`function(query, k)` gives ids, best first. It is called once a question, unless k grows."""

    def __init__(self, function: Callable[[QueryText, int], Iterable[Any]]) -> None:
        super().__init__({"function": getattr(function, "__qualname__", type(function).__qualname__)})
        self.function = function
        self._given: dict[str, tuple[int, list[str]]] = {}
        self._seconds: list[float] = []

    def names(self, query: Query, k: int) -> Sequence[str]:
        if query.id not in self._given or self._given[query.id][0] < k:
            start = time.perf_counter()
            try:
                ranking = self.function(QueryText(query.text, query.image, query.id), k)
                self._given[query.id] = k, self._checked(ranking)
            except Exception as error:
                error.add_note(f"while {self.settings['function']} ranked question {query.id!r}")
                raise
            self._seconds.append(time.perf_counter() - start)
        return self._given[query.id][1]

    def run(self, label: str, batches: Sequence[Batch], singles: Sequence[Batch], k: int) -> Run:
        run = super().run(label, batches, singles, k)
        run.latency = latency(fmean(self._seconds), self._seconds)
        return run

    def _checked(self, ranking: object) -> list[str]:
        if isinstance(ranking, str | bytes | Mapping | Set) or not isinstance(ranking, Iterable):
            raise InputError(
                f"{self.settings['function']} must return a list of document ids, best first, "
                f"not {reprlib.repr(ranking)}"
            )
        return [self._name(item) for item in islice(ranking, 10 * MAX_K)]

    def _name(self, item: Any) -> str:
        if not isinstance(item, Hit):
            return clean_id(item)
        paged = self.by_page and item.position.page is not None
        return f"{item.document_id}#page={item.position.page}" if paged else item.document_id


class RunFileRow(ListedRow):
    """A TREC run. It is read at once, so that a bad one is refused before any index is built."""

    def __init__(self, path: Path, dataset: Dataset) -> None:
        super().__init__({"run": str(path)})
        self.file = read_run(path)
        asked = {trec_id(question.query.id) for question in dataset.questions}
        if not asked & self.file.rankings.keys():
            raise InputError(
                f"{path} ranks no question of {dataset.name}: its query ids look like "
                f"{list(self.file.rankings)[:3]}, and the questions' like {min(asked)!r}"
            )
        self._reordered = [id for id in self.file.reordered if id in asked]

    def names(self, query: Query, k: int) -> Sequence[str]:
        return self.file.rankings.get(trec_id(query.id), [])

    def run(self, label: str, batches: Sequence[Batch], singles: Sequence[Batch], k: int) -> Run:
        run = super().run(label, batches, singles, k)
        if ids := self._reordered:
            run.notes.append(
                "questions whose ranks disagree with their scores, which decide as in trec_eval: "
                f"{len(ids):,} (first: {ids[0]})."
            )
        return run

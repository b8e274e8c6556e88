"""From the name of a document or page to its id in an index, and to a passage that stands for it."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache, cached_property

from ..index import Index
from ..retrieval.hits import Hit, Position, Results
from .batches import Batch, first_of_each
from .dataset import Page
from .metrics import covers, page_of
from .report import GoldHits

_ALL_CHUNKS = 2_000


class Lookup:
    """Finds given documents and pages in `index`."""

    def __init__(self, index: Index) -> None:
        self.index, self.ids = index, set(index.ids)

    def file_id(self, name: str) -> str:
        """The one id that is `name` or ends in `/name`, as a file's does. Otherwise `name` itself."""
        ids = () if name in self.ids else self._by_file_name.get(name.rpartition("/")[2], ())
        fitting = [id for id in ids if id.endswith(f"/{name}")]
        return fitting[0] if len(fitting) == 1 else name

    def hits(self, asked: Batch, places: Sequence[Page]) -> Results:
        """A hit for each place, in their order: its chunk that is nearest to the one question `asked`.

        A place with no page number is a whole document. One that the index lacks gets a hit with no text.
        """
        by_page = any(place.number is not None for place in places)
        chunks = self._chunks(asked, (place.document_id for place in places), every=by_page)
        nearest = first_of_each(chunks, page_of) | first_of_each(chunks, lambda hit: (hit.document_id, None))
        hits = [
            replace(nearest.get(place) or _blank(place), score=1 / rank)
            for rank, place in enumerate(places, 1)
        ]
        return Results(asked.questions[0].query, hits)

    def gold_of(self, batches: Iterable[Batch]) -> GoldHits:
        """For these questions, a chunk of each gold page, span or document. Each is found on demand."""
        singles = {asked.questions[0].query.id: asked for batch in batches for asked in batch.singly()}
        find = cache(lambda id: self._gold(singles[id]) if id in singles else [])
        return lambda question: find(question.query.id)

    def _gold(self, asked: Batch) -> list[Hit]:
        [question] = asked.questions
        if question.passages and not question.pages:
            chunks = self._chunks(asked, question.gold, every=True)
            return [hit for hit in chunks if covers(hit, question.passages)]
        return self.hits(asked, question.pages or [Page(id, None) for id in question.gold])

    def _chunks(self, asked: Batch, ids: Iterable[str], every: bool) -> list[Hit]:
        """Every chunk of these documents, or the nearest of each, nearest first."""
        if not (known := self.ids.intersection(ids)):
            return []
        k = _ALL_CHUNKS if every else len(known)
        return asked.search(self.index, k, retriever="dense", ids=known, group=not every)[0]

    @cached_property
    def _by_file_name(self) -> dict[str, list[str]]:
        ids: dict[str, list[str]] = {}
        for id in self.ids:
            ids.setdefault(id.rpartition("/")[2], []).append(id)
        return ids


def _blank(place: Page) -> Hit:
    return Hit(
        document_id=place.document_id,
        score=0.0,
        text="",
        title="",
        position=Position("", 0, 0, place.number, ""),
        metadata={},
        chunk=-1,
        sentence=(0, 0),
    )

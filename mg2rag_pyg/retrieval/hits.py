"""What comes out of a search."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from ..documents import Query


@dataclass(frozen=True)
class Position:
    """Where a chunk stands: `Document.text[start:end]`, in the file `source`."""

    source: str
    start: int
    end: int
    page: int | None
    heading: str


@dataclass(frozen=True)
class RegionMatch:
    """A grounded entity. `box` is (left, top, right, bottom) as shares of the upright image's size."""

    entity: str
    box: tuple[float, float, float, float]
    confidence: float
    score: float | None
    """Cosine with the query, or None when the query has no vector in the joint space."""


@dataclass(frozen=True)
class ImageMatch:
    """One of a chunk's images. `path` is the index's own copy; `name` is what the document called it."""

    name: str
    path: Path
    score: float | None
    regions: tuple[RegionMatch, ...]


@dataclass(frozen=True)
class Step:
    """One link of an evidence chain. Entities belong to no one document, so theirs is None."""

    kind: Literal["region", "image", "sentence", "entity", "chunk"]
    label: str
    document_id: str | None = None


@dataclass(frozen=True)
class Hit:
    """A chunk and the evidence for it. `chunk` is its node in `Index.graph`."""

    document_id: str
    score: float
    text: str
    title: str
    position: Position
    metadata: dict[str, Any]
    chunk: int
    sentence: tuple[int, int]
    """`text[start:end]` is the sentence that matches the query best."""
    images: tuple[ImageMatch, ...] = ()
    """Best match first."""
    chain: Sequence[Step] = ()
    """The strongest path from what the query matched to this chunk, which is its last step."""


class Results(list[Hit]):
    """The hits for one query, best first."""

    def __init__(self, query: Query, hits: Iterable[Hit] = ()) -> None:
        super().__init__(hits)
        self.query = query

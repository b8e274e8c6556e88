"""What comes out of a search."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple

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


class Chain(Sequence[Step]):
    """Steps that are found when first read. It compares and prints as their tuple, and copies into one."""

    def __init__(self, find: Callable[[], tuple[Step, ...]]) -> None:
        self._find = find

    @cached_property
    def _steps(self) -> tuple[Step, ...]:
        return self._find()

    def __getitem__(self, index: Any) -> Any:
        return self._steps[index]

    def __len__(self) -> int:
        return len(self._steps)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and self._steps == tuple(other)

    def __repr__(self) -> str:
        return repr(self._steps)

    def __reduce__(self) -> tuple[Any, ...]:
        return tuple, (self._steps,)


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
    """The strongest path from what the query matched to this chunk, its last step. Baselines give none."""


class Node(NamedTuple):
    """`kind` is chunk, image or entity, and `score` its PageRank. A hit's `rank` counts from 0."""

    kind: str
    label: str
    score: float
    rank: int | None = None


class Subgraph(NamedTuple):
    """Each edge is (i, j, kind): two positions in `nodes`, and contextual, semantic or grounding."""

    nodes: list[Node]
    edges: list[tuple[int, int, str]]


class Results(list[Hit]):
    """The hits for one query, best first."""

    def __init__(
        self,
        query: Query,
        hits: Iterable[Hit] = (),
        surround: Callable[[Sequence[Hit]], Subgraph] | None = None,
    ) -> None:
        super().__init__(hits)
        self.query, self._surround = query, surround

    def subgraph(self) -> Subgraph:
        """Up to 40 nodes around the first 20 hits. Hits that are parted from their index stand alone."""
        if self._surround is not None:
            return self._surround(self)
        nodes = [
            Node("chunk", hit.title or hit.document_id, hit.score, rank) for rank, hit in enumerate(self)
        ]
        return Subgraph(nodes, [])

    def __reduce__(self) -> tuple[Any, ...]:
        return Results, (self.query, list(self))  # a copy holds no index

    def _repr_html_(self) -> str:
        from ..display.page import embed

        return embed(self)

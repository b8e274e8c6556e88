"""What comes out of a search."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, NamedTuple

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
class Copy:
    """Another place where a hit's passage stands."""

    document_id: str
    title: str
    position: Position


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
    box: tuple[float, float, float, float] | None = None
    """The part that matches the query best, which may be all of it. None if the query is not of a picture."""


@dataclass(frozen=True)
class Step:
    """One link of an evidence chain. Entities belong to no one document, so theirs is None.

    `kind` is region, image, sentence, entity or chunk, or a node type that was added to the graph.
    `relation` names the edge from the step before, if that is a link between documents or an added edge.
    """

    kind: str
    label: str
    document_id: str | None = None
    relation: str | None = None


class _WhenRead:
    """A field of `Hit` that a search leaves out, and that its `Evidence` works out when it is first read."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __get__(self, hit: Any, owner: type | None = None) -> Any:
        if hit is None:
            return self
        with hit._evidence.lock:
            return vars(hit).setdefault(self.name, getattr(hit._evidence, self.name)(hit._number))


@dataclass(frozen=True)
class Hit:
    """A chunk and the evidence for it.

    Attributes:
        score: Higher is better, within one query.
        chunk: Its node in `Index.graph`.
        sentence: `text[start:end]` is the sentence that answers the query, or leads on to another hit.
        images: The chunk's, best match first.
        chain: How the retriever came to this chunk, which is its last step. Baselines give none.
        match: How well the chunk itself matches the query, from 0 to 1, on a scale that all queries to
            an index share. It is None if the retriever needed no vector.
        copies: The other places with this passage, which were folded into this hit.
    """

    document_id: str
    score: float
    text: str
    title: str
    position: Position
    metadata: dict[str, Any]
    chunk: int
    sentence: tuple[int, int]
    images: tuple[ImageMatch, ...] = ()
    chain: Sequence[Step] = ()
    match: float | None = None
    copies: tuple[Copy, ...] = ()

    @classmethod
    def found(
        cls, evidence: Any, number: int, id: str, score: float, text: str, title: str, chunk: int
    ) -> "Hit":
        """Hit `number` of a search's `evidence`, which gives the other fields when they are read."""
        hit = object.__new__(cls)
        vars(hit).update(
            document_id=id,
            score=score,
            text=text,
            title=title,
            chunk=chunk,
            _evidence=evidence,
            _number=number,
        )
        return hit

    def __reduce__(self) -> tuple[Any, ...]:
        return Hit, tuple(getattr(self, field.name) for field in fields(self))  # a copy holds no index


for _name in ("position", "metadata", "sentence", "images", "chain", "match", "copies"):
    setattr(Hit, _name, _WhenRead(_name))


class Node(NamedTuple):
    """A node of a `Subgraph`.

    Attributes:
        kind: chunk, image or entity, or a node type that was added to the graph.
        score: Its PageRank.
        rank: For a hit, its place in the results, from 0.
        chain: For a hit, the positions in `Subgraph.nodes` that its chain passes, ending in its own.
            A sentence counts as its chunk, and a region as its image.
    """

    kind: str
    label: str
    score: float
    rank: int | None = None
    chain: tuple[int, ...] = ()


class Subgraph(NamedTuple):
    """Each edge is (i, j, kind): two positions in `nodes`, and its type's relation, such as "semantic"."""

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

    @property
    def match(self) -> float | None:
        """The best `Hit.match`: how well anything that was found matches the query."""
        return max((hit.match for hit in self if hit.match is not None), default=None)

    def subgraph(self) -> Subgraph:
        """The first 20 hits, their chains, and neighbours up to 40 nodes. Pickled hits stand alone."""
        if self._surround is not None:
            return self._surround(self)
        nodes = [
            Node("chunk", hit.title or hit.document_id, hit.score, rank, (rank,))
            for rank, hit in enumerate(self)
        ]
        return Subgraph(nodes, [])

    def __reduce__(self) -> tuple[Any, ...]:
        return Results, (self.query, list(self))  # a copy holds no index

    def _repr_html_(self) -> str:
        from ..display.page import embed

        return embed(self)

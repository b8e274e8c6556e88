"""Queries as vectors."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from ..documents import Query
from ..documents.images import load_image
from ..errors import InputError
from ..extraction.models import Models
from ..extraction.pictures import IMAGE_SIDE
from ..graph.schema import CHUNK, IMAGE

VECTORS = ("text", "text_joint", "photo", "text_parts")
_PHOTOS = 32  # decoded at a time
_POINTING = re.compile(
    r"\b(?:photo(?:graph)?|picture|image|object|thing|show|depict)(?:s|d|n|ed)?\b|\b(?:seen|here)\b",
    re.IGNORECASE,
)


def asked_text(query: Query) -> str:
    """A query's words, less those that only point at its photo, such as "shown in the picture"."""
    return query.text if query.image is None else _POINTING.sub(" ", query.text)


class Words(NamedTuple):
    """The words of a batch's questions, as one graph's terms and entities. Ids pad with -1."""

    terms: Tensor  # [B, T] distinct, rarest first
    term_share: Tensor  # [B, T] of the question's idf
    names: Tensor  # [B, N] the entities that it names
    postings: Tensor  # [3, B × T] for each term: its first posting, their number, and a shift for their keys
    num_postings: int


@dataclass(frozen=True)
class QueryBatch:
    """Queries with their unit vectors [B, width]. A row is zero, or the tensor None, where there is nothing.

    Attributes:
        text: The question, in the text space.
        text_joint, photo: The question and the photo, in the joint space.
        text_parts: [B, parts, width] runs of the question's words, if the text model pools them at no cost.
        find_words: Set by `SearchSpace.link`, which is how a retriever's stages get a batch.
    """

    queries: Sequence[Query]
    text: Tensor | None = None
    text_joint: Tensor | None = None
    photo: Tensor | None = None
    text_parts: Tensor | None = None
    find_words: Callable[[], Words] | None = field(default=None, repr=False, compare=False)
    matches: dict[Any, Any] = field(default_factory=dict, init=False, repr=False, compare=False)
    """What `SearchSpace.match` has worked out for this batch, for all stages to share."""

    def __len__(self) -> int:
        return len(self.queries)

    def __getitem__(self, rows: int | slice | list[int]) -> Self:
        rows = [rows] if isinstance(rows, int) else rows
        if isinstance(rows, list) and rows == list(range(len(self))):
            rows = slice(None)  # which copies nothing
        queries = self.queries[rows] if isinstance(rows, slice) else [self.queries[row] for row in rows]
        has_text, has_photo = any(q.text.strip() for q in queries), any(q.image is not None for q in queries)
        used = {"text": has_text, "text_parts": has_text, "text_joint": has_text, "photo": has_photo}
        vectors = {name: getattr(self, name) for name in VECTORS if used[name]}
        return type(self)(queries, **{name: own[rows] for name, own in vectors.items() if own is not None})

    @cached_property
    def linked(self) -> Words:
        """The questions' words. They are looked up when first read, which some retrievers never do."""
        if self.find_words is None:
            raise InputError("a stage needs a batch that `SearchSpace.link` has prepared")
        return self.find_words()

    def rows_by_kind(self) -> list[list[int]]:
        """The rows that have a question alone, a photo alone, or both. Each kind is ranked apart."""
        kinds = defaultdict(list)
        for row, query in enumerate(self.queries):
            kinds[bool(query.text.strip()), query.image is not None].append(row)
        return list(kinds.values())


def encode_queries(
    queries: Sequence[Query], models: Models, graph: HeteroData, needs: Sequence[str] = VECTORS
) -> QueryBatch:
    """Loads only the models behind the vectors that are needed and that the graph can be searched with."""
    asked = [row for row, query in enumerate(queries) if query.text.strip()]
    shown = [(row, query.image) for row, query in enumerate(queries) if query.image is not None]
    texts, has_joint = [asked_text(queries[row]) for row in asked], "joint" in graph[CHUNK]
    vectors: dict[str, Any] = {}

    def spread(rows: list[int], found: Tensor) -> Tensor:
        return found.new_zeros(len(queries), *found.shape[1:]).index_copy_(0, torch.tensor(rows), found)

    if shown and "photo" in needs:
        if not has_joint:
            raise InputError(
                "this index cannot be searched by photo: it needs a `joint` model, and either a document "
                "with an image or the setting `photo_search: always`"
            )
        parts = []
        for start in range(0, len(shown), _PHOTOS):
            photos = [load_image(image, max_side=IMAGE_SIDE) for _, image in shown[start : start + _PHOTOS]]
            parts.append(models.joint.embed_images(photos))
        vectors["photo"] = spread([row for row, _ in shown], torch.cat(parts))
    if asked and "text" in needs:
        wholes, runs = models.text.embed_questions(texts)
        vectors["text"] = spread(asked, wholes)
        if runs is not None and "text_parts" in needs:
            vectors["text_parts"] = spread(asked, runs)
    if asked and "text_joint" in needs and has_joint and graph[IMAGE].num_nodes:
        vectors["text_joint"] = spread(asked, models.joint.embed(texts, query=True))
    return QueryBatch(queries, **vectors)

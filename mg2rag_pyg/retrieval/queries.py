"""Queries as vectors."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from ..documents import Query
from ..documents.images import load_image
from ..errors import InputError
from ..extraction.models import Models
from ..extraction.pictures import IMAGE_SIDE
from .space import SearchSpace

_PHOTOS = 32  # decoded at a time


@dataclass(frozen=True)
class QueryBatch:
    """Queries with their unit vectors [B, width]. A row is zero, or the tensor None, where there is nothing.

    `text` is the question in the text space; `caption` the question, and `photo` the photo, in the joint one.
    """

    queries: Sequence[Query]
    text: Tensor | None = None
    caption: Tensor | None = None
    photo: Tensor | None = None

    def __len__(self) -> int:
        return len(self.queries)

    def __getitem__(self, rows: slice | list[int]) -> Self:
        queries = self.queries[rows] if isinstance(rows, slice) else [self.queries[row] for row in rows]
        has_text, has_photo = any(q.text.strip() for q in queries), any(q.image is not None for q in queries)
        vectors = ((self.text, has_text), (self.caption, has_text), (self.photo, has_photo))
        return type(self)(queries, *(v[rows] if used and v is not None else None for v, used in vectors))

    def bind(self, space: SearchSpace) -> "Probe":
        """On the space's device. The queries must be alike: all text, all photos, or all both."""
        terms, share, names, postings = space.lexicon.link([query.text for query in self.queries])
        device = space.graph.device
        text, caption, photo = (
            v if v is None else v.to(device) for v in (self.text, self.caption, self.photo)
        )
        return Probe(text, caption, photo, terms.to(device), share.to(device), names.to(device), postings)


@dataclass(frozen=True)
class Probe:
    """What a retriever sees of a batch: its vectors, and the fields of `lexicon.Words`."""

    text: Tensor | None
    caption: Tensor | None
    photo: Tensor | None
    terms: Tensor
    term_share: Tensor
    names: Tensor
    postings: int


def encode_queries(
    queries: Sequence[Query],
    models: Models,
    space: SearchSpace,
    needs: Sequence[str] = ("text", "caption", "photo"),
) -> QueryBatch:
    """Loads only the models behind the vectors that are needed and that the index can use."""
    asked = [row for row, query in enumerate(queries) if query.text.strip()]
    shown = [(row, query.image) for row, query in enumerate(queries) if query.image is not None]
    texts = [queries[row].text for row in asked]
    vectors = {}

    def spread(rows: list[int], found: Tensor) -> Tensor:
        return found.new_zeros(len(queries), found.size(1)).index_copy_(0, torch.tensor(rows), found)

    if shown and "photo" in needs:
        if not space.has_joint:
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
        vectors["text"] = spread(asked, models.text.embed(texts, query=True))
    if asked and "caption" in needs and len(space.graph.images_joint):
        vectors["caption"] = spread(asked, models.joint.embed(texts, query=True))
    return QueryBatch(queries, **vectors)

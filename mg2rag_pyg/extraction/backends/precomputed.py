"""Vectors that were computed elsewhere, as an index's text encoder."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from torch import Tensor

from ...documents import Document, Query
from ...documents.chunking import Span, context_of
from ...errors import InputError
from ..roles import TextEncoder, unit_rows


class Precomputed(TextEncoder):
    """One vector for each document, which stays one chunk. Its sentences share that vector.

    Args:
        name: The model's. An index keeps the vectors that it has, so change the name when they change.
        documents, vectors: Those about to be indexed, and their [documents, width] vectors.
        queries: Each question's vector by its text, or a function from a list of texts to their vectors.
    """

    max_tokens = 2**31

    def __init__(
        self,
        name: str,
        documents: Sequence[Document] = (),
        vectors: Any = None,
        *,
        queries: Mapping[str, Any] | Callable[[list[str]], Any] | None = None,
    ) -> None:
        self.name = name
        for document in documents:
            if len(document.sections) > 1 or any(section.start for section in document.sections):
                raise InputError(f"document {document.id!r} has sections, so one vector cannot stand for it")
        self._rows: dict[str, dict[str, int]] = {}  # by passage, then by id
        for row, document in enumerate(documents):
            self._rows.setdefault(_key(document), {})[document.id] = row
        self._vectors = unit_rows(np.empty((0, 1)) if vectors is None else vectors, len(documents), self)
        self._queries = (
            queries if callable(queries) else {Query(q).text: v for q, v in (queries or {}).items()}
        )

    def encode(self, texts: Sequence[str], query: bool = False) -> Any:
        if callable(self._queries):
            return self._queries(list(texts))
        if unknown := [text for text in texts if text not in self._queries]:
            raise InputError(f"{self.name} has no vector for the query {unknown[0]!r}: add it to `queries`")
        return np.stack([self._queries[text] for text in texts])

    def embed_passages(self, texts: Sequence[str], spans: Sequence[Sequence[Span]]) -> tuple[Tensor, Tensor]:
        return self.embed_chunks([""] * len(texts), texts, spans)

    def embed_chunks(
        self, ids: Sequence[str], texts: Sequence[str], spans: Sequence[Sequence[Span]]
    ) -> tuple[Tensor, Tensor]:
        rows = [self._row(id, text) for id, text in zip(ids, texts, strict=True)]
        sentences = [row for row, own in zip(rows, spans, strict=True) for _ in own]
        return self._vectors[rows], self._vectors[sentences]

    def _row(self, id: str, text: str) -> int:
        """The document's own vector. One that was not given may share that of an equal text."""
        equals = self._rows.get("".join(text.split()), {})
        if id in equals:
            return equals[id]
        rows = list(equals.values())
        if not rows:
            raise InputError(f"{self.name} has no vector for the document {text[:80]!r}")
        if not (self._vectors[rows] == self._vectors[rows[0]]).all():
            raise InputError(f"{self.name} has several vectors for {text[:80]!r}, and none under its id")
        return rows[0]


def _key(document: Document) -> str:
    """The passage that an encoder is given for a whole document, less its white space."""
    context = context_of(document, document.sections[0].heading if document.sections else "")
    return "".join((f"{context}.{document.text}" if context else document.text).split())

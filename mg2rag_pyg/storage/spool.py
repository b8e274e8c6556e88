"""The documents that wait for the models. They wait on the disk, so that a corpus need not fit in memory."""

import json
from array import array
from collections.abc import Container, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ..documents import Document, Figure, Link, Section
from ..extraction.engines import Window, split_by_cost
from .segments import BLOCK
from .writer import Writer

_DOCUMENT, _IMAGE = 100, 12_000  # a document, and an image, cost about as much as this many characters


class Spool:
    """A scratch file with a line of JSON a document. Its images must be files."""

    def __init__(self, writer: Writer) -> None:
        self._writer, self._path, self._end = writer, Path(), 0
        self._unwritten = bytearray()
        self.ids: list[str] = []
        self._starts, self._characters, self._costs = array("q"), array("q"), array("q")

    def append(self, document: Document) -> None:
        self.ids.append(document.id)
        self._starts.append(self._end + len(self._unwritten))
        self._characters.append(len(document.text))
        self._costs.append(_DOCUMENT + len(document.text) + _IMAGE * len(document.images))
        self._unwritten += json.dumps(vars(document), default=_plain).encode() + b"\n"
        if len(self._unwritten) > 2**20:
            self._flush()

    def _flush(self) -> None:
        if self._unwritten:
            self._path = self._writer.spool(self._unwritten, self._path if self._end else None)
            self._end += len(self._unwritten)
            self._unwritten.clear()

    def blocks(self) -> Iterator[list[Document]]:
        self._flush()
        for first in range(0, len(self.ids), BLOCK):
            yield _read(self._path, self._starts[first : first + BLOCK])

    def windows(self, size: int, done: Container[str]) -> list[Window]:
        """The documents whose ids are not `done`, in windows that each cost about `size`.

        They go by id, so that a commit reads the journal from end to end. Within a block they go by length,
        since texts of like length batch without padding.
        """
        self._flush()
        waiting = [number for number, id in enumerate(self.ids) if id not in done]
        order = np.array(sorted(waiting, key=self.ids.__getitem__), np.int64)
        starts, characters, costs = map(np.array, (self._starts, self._characters, self._costs))
        order = order[np.lexsort((costs[order], np.arange(len(order)) // BLOCK))]
        parts = (order[span] for span in split_by_cost(costs[order].tolist(), size))
        return [
            Window(partial(_read, self._path, starts[own]), int(costs[own].sum()), int(characters[own].sum()))
            for own in parts
        ]


def _plain(value: Any) -> Any:
    return vars(value) if isinstance(value, Figure | Link | Section) else value.__fspath__()


def _read(path: Path, starts: Iterable[int]) -> list[Document]:
    documents = []
    with path.open("rb") as file:
        for start in starts:
            file.seek(start)
            fields = json.loads(file.readline())
            for name, kind in (("images", Figure), ("links", Link), ("sections", Section)):
                fields[name] = [kind(**item) if isinstance(item, dict) else item for item in fields[name]]
            documents.append(Document(**fields))
    return documents

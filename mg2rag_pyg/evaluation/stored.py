"""What an index holds of its documents, for comparing it with a dataset or with another index."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from PIL import Image

from ..documents import Document
from ..documents.images import image_digest
from ..graph.columns import Items
from ..index import Index


class Content(NamedTuple):
    """The parts of one stored document by which it is compared with a dataset's."""

    title: str
    text: str
    source: str
    images: set[str]
    """Their digests."""


class Stored:
    """What an index holds of each document, by id."""

    def __init__(self, index: Index) -> None:
        self._snapshot = index.searcher.snapshot
        self._rows = self._snapshot.rows
        self._images = Items.of(self._rows, "images")
        self.digests = self._images["digest"]
        self.ids = index.ids
        self.row_of = {id: row for row, id in enumerate(self.ids)}

    def __getitem__(self, id: str) -> Content:
        row, first = self.row_of[id], self._images.first
        title, text, source = (self._rows[name][row].as_py() for name in ("title", "text", "source"))
        return Content(title, text, source, set(self.digests[first[row] : first[row + 1]]))

    def span(self, level: str, row: int) -> dict[str, Any]:
        """The `start` and `end` in its document of a row of "chunks" or "sentences", and a chunk's `page`."""
        return Items.of(self._rows, level).values[row].as_py()

    def image_path(self, image: int) -> Path:
        """The index's copy of an image, by its row in the graph."""
        return self._snapshot.image_path(self.digests[image])

    def holds(self, document: Document) -> bool:
        """Whether what is stored under its id has the document's title, text and images."""
        content, images = self[document.id], [figure.image for figure in document.figures]
        if (content.title, content.text) != (document.title, document.text):
            return False
        in_memory = any(isinstance(image, Image.Image) for image in images)  # these are indexed re-encoded
        return in_memory or set(map(image_digest, images)) == content.images


def same_text(index: Index, other: Index, ids: Iterable[str]) -> bool:
    """Whether two indexes hold the same text for each of these documents."""
    ours, theirs = Stored(index), Stored(other)
    return all(ours[id].text == theirs[id].text for id in ids)

"""What an index holds of its documents, for comparing it with a dataset or with another index."""

from collections.abc import Iterable
from typing import NamedTuple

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
        self._rows = index.searcher.snapshot.rows
        self._images = Items.of(self._rows, "images")
        self.digests = self._images["digest"]
        self.row_of = {id: row for row, id in enumerate(index.ids)}

    def __getitem__(self, id: str) -> Content:
        row, first = self.row_of[id], self._images.first
        title, text, source = (self._rows[name][row].as_py() for name in ("title", "text", "source"))
        return Content(title, text, source, set(self.digests[first[row] : first[row + 1]]))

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

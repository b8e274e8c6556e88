"""What goes in: documents to index and queries to search with."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from PIL import Image

ImageSource: TypeAlias = str | os.PathLike[str] | bytes | Image.Image
"""A file's path, an encoded image, or a Pillow image."""


@dataclass(frozen=True)
class Section:
    """The text from `start` (an offset in `Document.text`) to the next section. No chunk spans two."""

    start: int
    heading: str = ""
    page: int | None = None


@dataclass(frozen=True)
class Figure:
    """An image that belongs to the chunk at `offset` in `Document.text`, or to every chunk if None."""

    image: ImageSource
    offset: int | None = None
    name: str = ""


@dataclass(frozen=True)
class Document:
    """A text and its images. `id` is global to an index; `source` names the file that it came from."""

    id: str
    text: str = ""
    title: str = ""
    images: Sequence[ImageSource | Figure] = ()
    metadata: Mapping[str, Any] = field(default_factory=dict)
    sections: Sequence[Section] = ()
    source: str = ""

    @property
    def figures(self) -> list[Figure]:
        """`images`, each as a `Figure`."""
        return [image if isinstance(image, Figure) else Figure(image) for image in self.images]


@dataclass(frozen=True)
class Query:
    """A question, a photo, or both."""

    text: str = ""
    image: ImageSource | None = None
    id: str = ""

"""What goes in: documents to index and queries to search with. Both are checked and cleaned when made."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, pairwise
from numbers import Integral
from typing import Any, TypeAlias

from PIL import Image

from ..errors import InputError
from . import limits
from .reading import Origin
from .values import clean_id, clean_json, clean_text, wrong_type
from .words import name_key

ImageSource: TypeAlias = str | os.PathLike[str] | bytes | Image.Image
"""A file's path, an encoded image, or a Pillow image."""

_IMAGE_TYPES = (str, os.PathLike, bytes, Image.Image)


@dataclass(frozen=True)
class Section:
    """The text from `start` (an offset in `Document.text`) to the next section. No chunk spans two."""

    start: int
    heading: str = ""
    page: int | None = None

    def __post_init__(self) -> None:
        page = None if self.page is None else _integer(self.page, "page")
        _set(
            self, start=_integer(self.start, "start"), heading=clean_text(self.heading, "heading"), page=page
        )


@dataclass(frozen=True)
class Figure:
    """An image that belongs to the chunk at `offset` in `Document.text`, or to every chunk if None."""

    image: ImageSource
    offset: int | None = None
    name: str = ""

    def __post_init__(self) -> None:
        _check_image(self.image)
        offset = None if self.offset is None else _integer(self.offset, "offset")
        _set(self, offset=offset, name=clean_text(self.name, "name"))


@dataclass(frozen=True)
class Link:
    """A link to the document `target`, from the chunk at `offset` in `Document.text`, or from all if None."""

    target: str
    offset: int | None = None

    def __post_init__(self) -> None:
        offset = None if self.offset is None else _integer(self.offset, "offset")
        _set(self, target=clean_id(self.target), offset=offset)


@dataclass(frozen=True)
class Document:
    """A text and its images. `id` is global to an index; `source` names the file that it came from.

    Text is kept in NFC with Unix line ends; the offsets of sections, figures and links move with it.

    Args:
        links: The ids of documents that this one refers to. Each is an edge once its target is indexed.
        triples: Relations (head, predicate, tail) to add to those that the parser finds.
        aliases: Further names of the document's subject. Text that uses one of them leads to the document.
    """

    id: str
    text: str = ""
    title: str = ""
    images: Sequence[ImageSource | Figure] = ()
    metadata: Mapping[str, Any] = field(default_factory=dict)
    sections: Sequence[Section] = ()
    source: str = ""
    origin: str = field(default="", compare=False, repr=False)
    """The absolute path of the file that `read_documents` read it from. An index knows a file by it."""
    links: Sequence[str | Link] = ()
    triples: Sequence[tuple[str, str, str]] = ()
    aliases: Sequence[str] = ()

    def __post_init__(self) -> None:
        _set(self, id=clean_id(self.id))
        if not self.id.strip():
            raise InputError("a document's id is empty")
        try:
            self._clean()
        except InputError as error:
            raise InputError(f"document {self.id!r}: {error}") from None

    def _clean(self) -> None:
        text, raw = clean_text(self.text), self.text or ""
        if not isinstance(self.metadata, Mapping | None):
            raise wrong_type("metadata", "a mapping", self.metadata)
        images = _items(self.images, (*_IMAGE_TYPES, Figure), "images", "paths, bytes or Pillow images")
        sections = sorted(_items(self.sections, (Section,), "sections", "Sections"), key=lambda s: s.start)
        links = _items(self.links, (str, Integral, Link), "links", "document ids or Links")
        offsets = {
            i.offset for i in (*images, *links) if isinstance(i, Figure | Link) and i.offset is not None
        }
        cuts = sorted({0, len(raw), *offsets, *(section.start for section in sections)})
        if cuts[0] < 0 or cuts[-1] > len(raw):
            offset = min(cuts[0], 0) or cuts[-1]
            raise InputError(f"offset {offset} is outside the text, which has {len(raw)} characters")
        if text != raw:
            ends = accumulate((len(clean_text(raw[a:b])) for a, b in pairwise(cuts)), initial=0)
            moved: dict[Any, int] = {cut: min(end, len(text)) for cut, end in zip(cuts, ends, strict=True)}
            sections = [replace(section, start=moved[section.start]) for section in sections]
            images, links = (
                [replace(i, offset=moved.get(i.offset)) if isinstance(i, Figure | Link) else i for i in items]
                for items in (images, links)
            )
        _set(
            self,
            text=text,
            title=clean_text(self.title, "title").strip(),
            images=tuple(images),
            metadata=clean_json(self.metadata or {}, "metadata"),
            sections=tuple(sections),
            source=clean_text(self.source, "source"),
            origin=self.origin if isinstance(self.origin, Origin) else clean_id(self.origin),
            links=tuple(link if isinstance(link, Link) else clean_id(link) for link in links),
            triples=_triples(self.triples),
            aliases=tuple(
                _name(alias, "an alias") for alias in _items(self.aliases, (str,), "aliases", "strings")
            ),
        )

    @property
    def figures(self) -> list[Figure]:
        """`images`, each as a `Figure`."""
        return [image if isinstance(image, Figure) else Figure(image) for image in self.images]

    @property
    def outlinks(self) -> list[Link]:
        """`links`, each as a `Link`."""
        return [link if isinstance(link, Link) else Link(link) for link in self.links]

    @property
    def named_after_file(self) -> bool:
        """Whether the id is `<source>` or `<source>#...`, and not one that a record brought along."""
        return self.id == self.source or self.id.startswith(f"{self.source}#")


@dataclass(frozen=True)
class Query:
    """What to search for: a question, a photo, or both.

    Args:
        text: The question, or any words to search for.
        image: The photo, as a path, the bytes of an image file, or a Pillow image.
        id: Names the query in results and in run files.
    """

    text: str = ""
    image: ImageSource | None = None
    id: str = ""

    def __post_init__(self) -> None:
        text = clean_text(self.text, "a query's text").replace("\xa0", " ").strip()
        _set(self, id=clean_id(self.id), text=text)
        limits.check(len(self.text), limits.MAX_QUERY_CHARS, "characters in a query")
        if self.image is not None:
            _check_image(self.image)
        elif not self.text:
            raise InputError("the query is empty: give a text, an image or both")


def _set(frozen: object, **values: object) -> None:
    for name, value in values.items():
        object.__setattr__(frozen, name, value)


def _integer(value: object, name: str) -> int:
    if not isinstance(value, Integral):
        raise wrong_type(name, "an integer", value)
    return int(value)


def _name(value: object, what: str) -> str:
    """An entity's name. It needs a word that can be searched for."""
    name = " ".join(clean_text(value, what).split())
    if not name_key(name):
        raise InputError(f"{what} must hold a word that is not a stop word, but is {name!r}")
    return name


def _triples(value: object) -> tuple[tuple[str, str, str], ...]:
    triples = []
    for triple in value if isinstance(value, Iterable) else () if value is None else [value]:
        if not isinstance(triple, list | tuple) or len(triple) != 3:
            raise wrong_type("each of triples", "(head, predicate, tail)", triple)
        head, predicate, tail = triple
        ends = _name(head, "a triple's head"), _name(tail, "a triple's tail")
        triples.append((ends[0], clean_text(predicate, "a triple's predicate").strip(), ends[1]))
    return tuple(triples)


def _check_image(image: object) -> None:
    if not isinstance(image, _IMAGE_TYPES):
        raise wrong_type("an image", "a path, bytes or a Pillow image", image)


def _items(value: object, types: tuple[type, ...], name: str, expected: str) -> list[Any]:
    """None, one item or several, as a list."""
    if value is None:
        return []
    items = (
        list(value) if isinstance(value, Iterable) and not isinstance(value, (*types, Mapping)) else [value]
    )
    for item in items:
        if not isinstance(item, types):
            raise wrong_type(name, expected, item)
    return items

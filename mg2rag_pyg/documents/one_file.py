"""One file as documents, by the reader of its format."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from importlib import import_module
from itertools import pairwise
from pathlib import Path
from urllib.parse import quote

from ..errors import InputError
from . import images, limits, records
from .document import Document, Figure, ImageSource, Link
from .draft import WIKI, Draft
from .folder import Folder
from .links import linked_file
from .opening import EmptyFile, located, read_bytes, suffix
from .words import name_key

# Extension -> the module whose `read(bytes)` gives a Draft, and the largest file that it is given.
FORMATS = {
    **dict.fromkeys((".txt", ".text", ".rst"), ("plain", "MAX_TEXT_BYTES")),
    **dict.fromkeys((".md", ".markdown"), ("markdown", "MAX_TEXT_BYTES")),
    **dict.fromkeys((".html", ".htm", ".xhtml"), ("html", "MAX_TEXT_BYTES")),
    ".docx": ("docx", "MAX_FILE_BYTES"),
    ".pptx": ("pptx", "MAX_FILE_BYTES"),
    **dict.fromkeys((".xlsx", ".xlsm"), ("xlsx", "MAX_FILE_BYTES")),
    ".pdf": ("pdf", "MAX_FILE_BYTES"),
}

Placed = tuple[str, Document]  # a document and, for messages, where it is


def read_file(path: Path, folder: Folder, *, named: bool = False) -> Iterator[Placed]:
    """The documents in one file, each with where it is: one for each record, or else one for the file.

    Args:
        folder: The folder that names the file, and within which its links are followed.
        named: Whether the user named this very file, and not its folder. A record's image must then exist.
    """
    source, kind = folder.name(path), suffix(path) or ".txt" * path.name.upper().startswith("README")
    name = re.sub(r"[_\s]+", " ", Path(source.removesuffix(".gz")).stem).strip()
    origin = folder.origin(path)
    with located(path):
        if kind in records.READERS:
            find = folder.required_image if named else folder.image
            yield from records.record_documents(path, source, lambda link: find(link, path), origin)
        elif kind in images.SUFFIXES and len(images.tiff_pages(path)) < 2:
            figure, title = Figure(path.absolute(), name=source), name.replace("-", " ")
            yield str(path), Document(source, _words_in(path), title, [figure], source=source, origin=origin)
        elif kind in FORMATS or kind in images.SUFFIXES:
            module, limit = FORMATS.get(kind, ("scans", "MAX_FILE_BYTES"))
            reader = import_module(f".readers.{module}", __package__)
            draft = reader.read(read_bytes(path, getattr(limits, limit)))
            yield str(path), _finish(draft, path, folder, name, named)
        else:
            raise InputError(f"unsupported file type {kind or '(no extension)'}")


def _words_in(image: ImageSource) -> str:
    from .readers.scans import words_in

    return words_in(image)


def _finish(draft: Draft, path: Path, folder: Folder, name: str, named: bool) -> Document:
    draft.close()
    source, text = folder.name(path), draft.text
    last = max(len(text) - 1, 0)
    for target in draft.image_links:
        with suppress(InputError):
            folder.claim(target, path)
    figures = []
    for link, offset, label in dict.fromkeys(draft.figures):
        if isinstance(link, str) and link.startswith(WIKI):
            found = linked_file(WIKI + quote(link.removeprefix(WIKI)), path, folder, search=not named)
            link = os.path.relpath(found, path.parent) if found else link.removeprefix(WIKI)
        if image := folder.image(link, path, draft.icons):
            figures.append(Figure(image, min(offset, last), label))
    if not (text or figures or draft.title):
        raise EmptyFile("holds no text and no image")
    files = {link: linked_file(link, path, folder, search=not named) for link in dict(draft.links)}
    links = [
        Link(folder.name(file), min(offset, last)) for link, offset in draft.links if (file := files[link])
    ]
    document = Document(
        source,
        text,
        draft.title or name,
        figures,
        draft.metadata,
        [section for section in draft.sections if section.start < len(text) or not section.start],
        source,
        folder.origin(path),
        links=[link for link in dict.fromkeys(links) if link.target != source],
        aliases=[alias for alias in draft.aliases if name_key(alias)],
    )
    return document if draft.scanned or not figures else _with_words_of_figures(document)


def _with_words_of_figures(document: Document) -> Document:
    """Put the text of each screenshot or pasted scan after the paragraph that the figure belongs to."""
    text = document.text
    added: dict[int, str] = defaultdict(str)  # by offset
    for figure in {figure.image: figure for figure in reversed(document.figures)}.values():
        if words := _words_in(figure.image):
            end = text.find("\n\n", figure.offset)
            place = len(text) if end < 0 else end
            added[place] = "\n\n" + words + added[place]

    def moved(offset: int | None) -> int:
        return (offset or 0) + sum(len(words) for place, words in added.items() if place < (offset or 0))

    pieces = (text[start:end] + added.get(end, "") for start, end in pairwise([0, *sorted(added)]))
    return replace(
        document,
        text=("".join(pieces) + text[max(added, default=0) :]).lstrip("\n"),
        sections=[replace(section, start=moved(section.start)) for section in document.sections],
        images=[replace(figure, offset=moved(figure.offset)) for figure in document.figures],
        links=[replace(link, offset=moved(link.offset)) for link in document.outlinks],
    )

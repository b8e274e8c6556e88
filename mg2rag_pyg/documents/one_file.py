"""One file as documents, by the reader of its format."""

import re
from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from ..errors import InputError
from . import images, limits, records
from .document import Document, Figure
from .draft import Draft
from .folder import Folder
from .opening import located, read_bytes, suffix

# Extension -> the module whose `read(bytes)` gives a Draft, and the largest file that it is given.
FORMATS = {
    **dict.fromkeys((".txt", ".text", ".rst"), ("plain", "MAX_TEXT_BYTES")),
    **dict.fromkeys((".md", ".markdown"), ("markdown", "MAX_TEXT_BYTES")),
    **dict.fromkeys((".html", ".htm", ".xhtml"), ("html", "MAX_TEXT_BYTES")),
    ".docx": ("docx", "MAX_FILE_BYTES"),
    ".pdf": ("pdf", "MAX_FILE_BYTES"),
}

Placed = tuple[str, Document]  # a document and, for messages, where it is


def read_file(path: Path, folder: Folder, *, named: bool = False) -> Iterator[Placed]:
    source, kind = folder.name(path), suffix(path) or ".txt" * path.name.upper().startswith("README")
    name = re.sub(r"[_\s]+", " ", Path(source.removesuffix(".gz")).stem).strip()
    origin = folder.origin(path)
    with located(path):
        if kind in records.READERS:
            find = folder.required_image if named else folder.image
            yield from records.record_documents(path, source, lambda link: find(link, path), origin)
        elif kind in images.SUFFIXES:
            images.load_image(path, 32)
            figure, title = Figure(path.absolute(), name=source), name.replace("-", " ")
            yield str(path), Document(source, title=title, images=[figure], source=source, origin=origin)
        elif kind in FORMATS:
            module, limit = FORMATS[kind]
            draft = import_module(f".readers.{module}", __package__).read(
                read_bytes(path, getattr(limits, limit))
            )
            yield str(path), _finish(draft, path, folder, name)
        else:
            raise InputError(f"unsupported file type {kind or '(no extension)'}")


def _finish(draft: Draft, path: Path, folder: Folder, name: str) -> Document:
    draft.close()
    source, text = folder.name(path), draft.text
    for target in draft.links:
        with suppress(InputError):
            folder.claim(target, path)
    figures = [
        Figure(image, min(offset, max(len(text) - 1, 0)), label)
        for link, offset, label in dict.fromkeys(draft.figures)
        if (image := folder.image(link, path, draft.icons))
    ]
    if not (text or figures or draft.title):
        raise InputError("holds no text and no image")
    sections = [section for section in draft.sections if section.start < len(text) or not section.start]
    title = draft.title or name
    return Document(source, text, title, figures, draft.metadata, sections, source, folder.origin(path))

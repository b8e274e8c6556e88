"""Files and folders as documents."""

import hashlib
import json
import os
import re
import warnings
from collections.abc import Callable, Iterable, Iterator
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
_FORMATS = {
    **dict.fromkeys((".txt", ".text", ".rst"), ("plain", "MAX_TEXT_BYTES")),
    **dict.fromkeys((".md", ".markdown"), ("markdown", "MAX_TEXT_BYTES")),
    **dict.fromkeys((".html", ".htm", ".xhtml"), ("html", "MAX_TEXT_BYTES")),
    ".docx": ("docx", "MAX_FILE_BYTES"),
    ".pdf": ("pdf", "MAX_FILE_BYTES"),
}

Source = str | os.PathLike[str]
Placed = tuple[str, Document]  # a document and, for messages, where it is


def read_documents(
    sources: Source | Iterable[Source],
    *,
    strict: bool = False,
    on_skip: Callable[[str, str], object] | None = None,
) -> Iterator[Document]:
    """Lazily read files and folders, in the order given and by name within a folder, loose images last.

    A file's `source`, and its id unless it holds records, is `<folder name>/<path in the folder>`. For a
    file that is named directly, the folder is the one that holds it.

    Args:
        strict: Raise `InputError` in place of skipping.
        on_skip: Called with (source, reason) for each file of a folder, and each figure, that is left out.
            `source` is what `Document.source` would have been. For a subfolder it ends in `/`, and for an
            image of a document that was read, in `#figure`. The default warns.
    """
    listed = [sources] if isinstance(sources, str | os.PathLike) else sources
    paths = [Path(os.path.expanduser(source)) for source in listed]  # noqa: PTH111, which fails on ~$a.docx
    for path in paths:
        if not path.exists():
            raise InputError(f"{path}: no such file or folder")

    return _distinct(placed for path in paths for placed in _read_source(path, strict, on_skip or _warn))


def _warn(source: str, reason: str) -> None:
    warnings.warn(f"skipped {source}: {reason}", stacklevel=2)


def _distinct(documents: Iterable[Placed]) -> Iterator[Document]:
    """Drop exact repeats, and refuse an id that names two different documents."""
    seen: dict[str, tuple[str, bytes]] = {}
    for place, document in documents:
        figures = [images.image_digest(figure.image) for figure in document.figures]
        content = json.dumps([document.title, document.text, document.metadata, figures], sort_keys=True)
        digest = hashlib.sha256(content.encode()).digest()
        if document.id not in seen:
            seen[document.id] = place, digest
            yield document
        elif seen[document.id][1] != digest:
            hint = "; rename one folder, or index their parent" if document.origin else ""
            first = seen[document.id][0]
            raise InputError(f"id {document.id!r} names different documents: {first} and {place}{hint}")


def _read_source(path: Path, strict: bool, on_skip: Callable[[str, str], object]) -> Iterator[Placed]:
    if not path.is_dir():
        yield from _read_file(path, Folder(path.parent, strict, on_skip), named=True)
        return
    folder = Folder(path, strict, on_skip)
    for file in sorted(folder.files(), key=lambda file: suffix(file) in images.SUFFIXES):
        if file.resolve() in folder.linked and suffix(file) not in (*_FORMATS, *records.READERS):
            continue
        try:
            documents: Iterable[Placed] = _read_file(file, folder)
            if suffix(file) in records.READERS:  # all or nothing, without holding them all
                for _ in records.record_documents(file, folder.name(file), lambda link: None):
                    pass
            else:
                documents = list(documents)
        except InputError as error:
            folder.skip(file, error)
        else:
            yield from documents


def _read_file(path: Path, folder: Folder, *, named: bool = False) -> Iterator[Placed]:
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
        elif kind in _FORMATS:
            module, limit = _FORMATS[kind]
            draft = import_module(f".{module}", __package__).read(read_bytes(path, getattr(limits, limit)))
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

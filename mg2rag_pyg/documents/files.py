"""Files and folders as documents."""

import hashlib
import json
import os
import warnings
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from ..errors import InputError
from . import images, records
from .document import Document
from .folder import Folder
from .one_file import FORMATS, Placed, read_file
from .opening import suffix

Source = str | os.PathLike[str]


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
        yield from read_file(path, Folder(path.parent, strict, on_skip), named=True)
        return
    folder = Folder(path, strict, on_skip)
    for file in sorted(folder.files(), key=lambda file: suffix(file) in images.SUFFIXES):
        if file.resolve() in folder.linked and suffix(file) not in (*FORMATS, *records.READERS):
            continue
        try:
            documents: Iterable[Placed] = read_file(file, folder)
            if suffix(file) in records.READERS:  # all or nothing, without holding them all
                for _ in records.record_documents(file, folder.name(file), lambda link: None):
                    pass
            else:
                documents = list(documents)
        except InputError as error:
            folder.skip(file, error)
        else:
            yield from documents

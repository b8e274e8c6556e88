"""Files and folders as documents."""

import hashlib
import json
import os
import warnings
from collections.abc import Callable, Container, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from ..errors import InputError
from . import images, records
from .document import Document
from .folder import Folder
from .one_file import FORMATS, Placed, read_file
from .opening import EmptyFile, suffix
from .reading import Origin, Reading

Source = str | os.PathLike[str]


def read_documents(
    sources: Source | Iterable[Source],
    *,
    strict: bool = False,
    prefix_ids: bool = False,
    on_skip: Callable[[str, str], object] | None = None,
) -> "FileDocuments":
    """Lazily read files and folders, in the order given and by name within a folder, loose images last.

    A file's `source`, and its id unless it holds records, is `<folder name>/<path in the folder>`. For a
    file that is named directly, the folder is the one that holds it.

    Args:
        strict: Raise `InputError` in place of skipping.
        prefix_ids: Make each record's id `<source>#<id>`, so that files which use the same ids can be
            indexed together.
        on_skip: Called with (source, reason) for each file of a folder, and each figure, that is left out.
            `source` is what `Document.source` would have been. For a subfolder it ends in `/`, and for an
            image of a document that was read, in `#figure`. The default warns.
    """
    listed = [sources] if isinstance(sources, str | os.PathLike) else sources
    paths = [Path(os.path.expanduser(source)) for source in listed]  # noqa: PTH111, which fails on ~$a.docx
    for path in paths:
        if not path.exists():
            raise InputError(f"{path}: no such file or folder")
    return FileDocuments(paths, strict, prefix_ids, on_skip or warn_of_skip)


def warn_of_skip(source: str, reason: str) -> None:
    warnings.warn(f"skipped {source}: {reason}", stacklevel=2)


def how_to_keep_both(named_after_file: bool) -> str:
    """The advice for two files that bring the same id."""
    if named_after_file:
        return "rename one folder, or index their parent"
    return "--prefix-ids (`read_documents(prefix_ids=True)`) puts each file's name before its ids"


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
            hint = f"; {how_to_keep_both(document.named_after_file)}"
            first = seen[document.id][0]
            raise InputError(f"id {document.id!r} names different documents: {first} and {place}{hint}")


class FileDocuments(Iterator[Document]):
    """The documents of some files and folders. `reading` records what has been read so far."""

    def __init__(
        self, paths: list[Path], strict: bool, prefix_ids: bool, on_skip: Callable[[str, str], object]
    ) -> None:
        self.strict, self.prefix_ids, self.on_skip = strict, prefix_ids, on_skip
        self.reading = Reading()
        self.indexed: Container[str] = ()
        """The sources that an index has documents of, and their paths. For them, being empty is no fault."""
        self._documents = _distinct(placed for path in paths for placed in self._read_source(path))

    def __next__(self) -> Document:
        return next(self._documents)

    def _read_source(self, path: Path) -> Iterator[Placed]:
        if not path.is_dir():
            yield from self._read_file(path, Folder(path.parent, self.strict, self.on_skip), named=True)
            return
        folder = Folder(path, self.strict, self.on_skip)
        for file in sorted(folder.files(), key=lambda file: suffix(file) in images.SUFFIXES):
            if file.resolve() not in folder.linked or suffix(file) in (*FORMATS, *records.READERS):
                yield from self._read_file(file, folder, named=False)
        self.reading.folders.append(folder.root)
        self.reading.skipped |= folder.skipped
        self.reading.figures |= folder.linked

    def _read_file(self, path: Path, folder: Folder, named: bool) -> Iterator[Placed]:
        origin = Origin.of(folder.origin(path), folder.name(path), self.reading)
        if origin in self.reading.files:  # named twice, or also in a named folder
            return
        ids: set[str] = set()
        try:
            documents = read_file(path, folder, named=True) if named else _all_or_nothing(path, folder)
            for place, document in documents:
                if self.prefix_ids and not document.named_after_file:
                    document = _prefixed(document)
                object.__setattr__(document, "origin", origin)  # `replace` would clean all its text again
                ids.add(document.id)
                yield place, document
        except InputError as error:
            empty = not ids and isinstance(error, EmptyFile) and Path(origin) not in folder.skipped
            if not (empty and (origin in self.indexed or origin.source in self.indexed)):
                if named:
                    raise
                folder.skip(path, error)
            if not empty:
                return
        self.reading.files[str(origin)] = origin.source, ids


def _all_or_nothing(path: Path, folder: Folder) -> Iterable[Placed]:
    """A file's documents, once it is known that all can be read. Records are read twice, and not held."""
    if suffix(path) not in records.READERS:
        return list(read_file(path, folder))
    for _ in records.record_documents(path, folder.name(path), lambda link: None):
        pass
    return read_file(path, folder)


def _prefixed(record: Document) -> Document:
    """The record with its file's name before its id, and before the ids that it links to."""
    links = [replace(link, target=f"{record.source}#{link.target}") for link in record.outlinks]
    return replace(record, id=f"{record.source}#{record.id}", links=links)

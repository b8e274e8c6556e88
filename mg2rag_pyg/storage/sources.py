"""Which file each document belongs to, and so which documents an update may replace or remove."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from ..documents import Document
from ..documents.files import FileDocuments, how_to_keep_both, warn_of_skip
from ..documents.opening import suffix
from ..documents.reading import Origin, Reading
from ..documents.records import READERS
from ..documents.values import clean_text
from ..errors import InputError
from .labels import IdsBySource, Label, Labels
from .naming import Names, folder_of

Prune = bool | Callable[[str], bool]


def as_names(names: object) -> list[str]:
    """The argument of `Index.remove` as strings. A `Path` of a folder gains the `/` that it cannot hold."""
    several = isinstance(names, Iterable) and not isinstance(names, str)
    return [
        os.fspath(name) + "/" * Path(name).is_dir() if isinstance(name, os.PathLike) else str(name)
        for name in (names if several else [names])  # type: ignore[attr-defined]
    ]


@dataclass
class _File:
    """A file of this run: its `source`, the ids that it gave, and those ids as it was read."""

    source: str
    named_after_file: bool = False
    ids: set[str] = field(default_factory=set)
    read_ids: set[str] = field(default_factory=set)


class Sources:
    """One update's view of the files behind an index. Call `follow`, `admit` each document, then `merge`.

    A file is known by its origin, its absolute path. In an index, one `source` stands for one file.

    Args:
        before: The label of each document in the index, by id.
        origins: The origin of each source. It is unknown for records in an index of format 1.
    """

    def __init__(self, before: Labels, origins: Mapping[str, str]) -> None:
        self.before, self.origins = before, dict(origins)
        self.ids = IdsBySource(before.listing)
        self.files: dict[str, _File] = {}
        self.readings: dict[int, Reading] = {}
        self.own_documents = False  # whether any document of this run came from no file
        self.on_skip: Callable[[str, str], object] = warn_of_skip

    @cached_property
    def names(self) -> Names:
        return Names(self.origins)

    def follow(self, documents: Iterable[Document]) -> None:
        """Learn of a reading that may yield no document to bring it."""
        if isinstance(documents, FileDocuments):
            documents.indexed = {self.origins.get(source, source) for source in self.ids}
            self.readings[id(documents.reading)] = documents.reading
            self.on_skip = documents.on_skip

    def admit(self, document: Document) -> Document:
        """Note where a document is from, and return it under the name that its file has in the index."""
        origin, read_id = document.origin, document.id
        if isinstance(origin, Origin):
            self.readings[id(origin.reading)] = origin.reading
        if not origin or document.source != getattr(origin, "source", document.source):
            self.own_documents = True
            return document
        document = self.names.rename(document)
        file = self.files.setdefault(str(origin), _File(document.source, document.named_after_file))
        file.ids.add(document.id)
        file.read_ids.add(read_id)
        return document

    def merge(
        self, wanted: dict[str, Label], prune: Prune, replace: bool, remove: Collection[str]
    ) -> tuple[set[str], dict[str, str]]:
        """The ids that the update removes, and the origins after it, sorted.

        `wanted` are the admitted documents. The label of each is given the source that its file ends up with.
        """
        whole = self._whole_files(wanted)
        self._recognise(replace)
        reread = [source for source, origin in self.origins.items() if origin in whole and source in self.ids]
        stale = {id for source in reread for id in self._ids_of(source)}
        if prune:
            stale.update(*(self.ids[source] for source in self._pruned(prune, bool(wanted))))
        if not replace:
            self._refuse_takeovers(wanted, stale)
        removed = {id for id in stale | self._named(remove) if id not in wanted}
        if not (self.files or removed or any(id in self.before for id in wanted)):
            return removed, self.origins
        kept = self.before.without([*removed, *wanted])["source"].unique().to_pylist()
        origins = {source: self.origins.get(source, "") for source in kept}
        for origin, file in self.files.items():
            if file.ids:  # a namesake that keeps documents also keeps its name, and this file's grows
                longer = (name for name in _suffixes(origin) if len(name) > len(file.source))
                names = (name for name in (file.source, *longer) if origins.get(name, origin) == origin)
                source = next(names, origin)
                origins[source] = origin
                wanted.update({id: wanted[id]._replace(source=source) for id in file.ids})
        used = {*kept, *(label.source for label in wanted.values())}
        return removed, {s: o for s, o in sorted(origins.items()) if o and s in used}

    def _ids_of(self, source: str) -> set[str]:
        """The ids that a file gave. Unless it holds records, others that name it are the user's own notes."""
        if suffix(Path(source)) in READERS:
            return self.ids[source]
        return {id for id in self.ids[source] if id == source or id.startswith(f"{source}#")}

    def _whole_files(self, wanted: Mapping[str, Label]) -> set[str]:
        """The origins of the files that were read to their end, and of whose documents none was held back."""
        whole = set()
        for reading in self.readings.values():
            for origin, (source, ids) in reading.files.items():
                file = self.files.setdefault(origin, _File(source))
                if all(id in wanted for id in ids - file.read_ids):  # a repeat of another file's comes once
                    whole.add(origin)
        return whole

    def _recognise(self, replace: bool) -> None:
        """Bring `origins` up to date for the files that have moved, or whose origin was not recorded."""
        moved: dict[Path, Path] = {}
        for origin, file in self.files.items():
            for source in {file.source, *_suffixes(origin)} & self.ids.keys():
                former = self.origins.get(source)
                related = not file.ids.isdisjoint(self.ids[source])
                if former is None:
                    if related or (source == file.source and self._is_emptied(origin)):
                        self.origins[source] = origin
                elif former != origin and source == file.source and related:
                    folder = folder_of(former, source)
                    if _has_moved(Path(former), folder, origin) or (replace and file.named_after_file):
                        self.origins[source] = origin
                        moved[folder] = folder_of(origin, source)
        for old, new in moved.items():
            if _is_gone(old):  # with the whole folder went the files that this run has not seen
                for source, origin in self.origins.items():
                    if Path(origin).is_relative_to(old):
                        self.origins[source] = str(new / Path(origin).relative_to(old))

    def _is_emptied(self, origin: str) -> bool:
        return any(origin in r.files and not r.files[origin][1] for r in self.readings.values())

    def _pruned(self, prune: Prune, any_document: bool) -> set[str]:
        """The sources that lose every document which this run did not bring."""
        indexed = set(self.origins.values())
        read = {Path(o) for o, file in self.files.items() if file.ids or o in indexed}
        holding = {folder for path in read for folder in path.parents}
        if not (any_document or read) and (self.readings or not callable(prune)):
            raise InputError("no source holds a readable document, so nothing is pruned")

        finished = {origin for reading in self.readings.values() for origin in reading.files}
        pruned = {source for source in self.ids if self.origins.get(source) in finished}
        spared: set[str] = set()
        for reading in self.readings.values():
            for folder in reading.folders:
                inside = dict(self._inside(folder))
                if folder not in holding:  # an unmounted drive looks like an empty folder
                    self.on_skip(f"{folder.name}/", "holds no readable document, so none of it is pruned")
                    spared |= inside.keys()
                    continue
                for source, path in inside.items():
                    if not reading.skipped.isdisjoint((path, *path.parents)):
                        spared.add(source)
                    elif path in reading.figures or _is_gone(path):
                        pruned.add(source)
        if callable(prune):
            return {source for source in self.ids.keys() - spared if prune(source)}
        if self.own_documents:  # beside files, a source of unknown origin may be a file that was not named
            pruned |= {s for s in self.ids.keys() - self.origins.keys() if not (s and self.files)}
        return pruned

    def _inside(self, folder: Path) -> Iterator[tuple[str, Path]]:
        """(source, path) of the index's files in `folder`. A file of unknown origin goes by its name."""
        for source in self.ids:
            path = Path(self.origins.get(source) or folder.parent / source)
            if folder in path.parents:
                yield source, path

    def _refuse_takeovers(self, wanted: Mapping[str, Label], stale: set[str]) -> None:
        """A file must not replace a different document that belongs to another file."""
        for origin, file in self.files.items():
            for id in sorted(filter(self.before.__contains__, file.ids)):
                old, new = self.before[id], wanted[id]
                foreign = old.source and id not in stale and self.origins.get(old.source) != origin
                if foreign and old._replace(source=new.source) != new:
                    raise InputError(
                        f"{origin} would replace a document of {self.origins.get(old.source, old.source)}, "
                        f"as both have the id {id!r}. To replace it, use --replace (`replace=True`). "
                        f"To keep both: {how_to_keep_both(file.named_after_file)}"
                    )

    def _named(self, names: Collection[str]) -> set[str]:
        """The ids that `names` stand for. Each is an id, or else a file's or folder's source or path."""
        ids, unknown = set(), []
        for name in names:
            if name in self.before:
                ids.add(name)
            elif sources := self._sources_named(name):
                ids.update(*(self.ids.get(source, ()) for source in sources))
            else:
                unknown.append(name)
        if unknown:
            raise InputError(
                f"the index has no document with the id {', '.join(map(repr, unknown[:10]))}, and none from "
                "such a file; `mg2rag info --ids` lists its ids, and a folder's name must end in /"
            )
        return ids

    def _sources_named(self, name: str) -> list[str]:
        path = Path(os.path.expanduser(name))  # noqa: PTH111, which fails on ~$a.docx
        if name.endswith(("/", os.sep)):
            inside = [source for source, _ in self._inside(path.resolve())]
            return inside or [source for source in self.ids if source.startswith(clean_text(name))]
        origin = str(path.parent.resolve() / path.name)
        if found := [source for source, own in self.origins.items() if own == origin]:
            return found
        unplaced = [source for source in _suffixes(origin) if source not in self.origins]
        return [source for source in (clean_text(name), *unplaced) if source and source in self.ids][:1]


def _suffixes(origin: str) -> list[str]:
    """Each source that the file could have: `pumps/p7.pdf`, `manuals/pumps/p7.pdf`, and so on."""
    parts = Path(clean_text(origin)).parts[1:]
    return ["/".join(parts[-length:]) for length in range(2, len(parts) + 1)]


def _is_gone(path: Path) -> bool:
    """Whether it is known that nothing is there. One that cannot be looked at is not gone."""
    try:
        path.lstat()
    except OSError as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError)
    return False


def _has_moved(former: Path, folder: Path, origin: str) -> bool:
    """Whether the file at `origin` is the one that was at `former`, in the source folder `folder`."""
    try:
        if not _is_gone(former):
            return former.samefile(origin)
        return _is_gone(folder) or any(folder.iterdir())  # an empty one may be an unmounted drive
    except OSError:
        return False

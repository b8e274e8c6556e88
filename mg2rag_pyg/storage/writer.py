"""Changing an index folder: one writer, a journal of finished work, and an atomic commit."""

import os
import re
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import pyarrow as pa
from filelock import FileLock, Timeout
from safetensors import SafetensorError

from ..errors import StorageError
from ..extraction.schema import JPEGS, SCHEMA
from ..graph.columns import Items
from .graph_file import write_graph
from .manifest import MANIFEST, Manifest, read_manifest
from .snapshot import checksum, image_path, read_rows

_LOCK, _PENDING = ".mg2rag-lock", ".mg2rag-pending"
_OURS = re.compile(r"(documents|graph)-[0-9a-f]{32}\.(arrow|safetensors)|[0-9a-f]{64}\.jpg")


@contextmanager
def open_writer(folder: Path) -> Iterator["Writer"]:
    """Lock `folder`, which must be an index, empty or absent."""
    foreign = folder.exists() and not (folder / MANIFEST).is_file()
    if foreign and (not folder.is_dir() or {path.name for path in folder.iterdir()} - {_LOCK, _PENDING}):
        raise StorageError(f"{folder} exists and is not an index, so it is left as it is")
    for link in filter(Path.is_symlink, (folder / name for name in (_LOCK, _PENDING, "images"))):
        raise StorageError(f"{link} is a link, and nothing outside the index is written or deleted")
    created = [path for path in (folder, *folder.parents) if not path.exists()]
    lock = FileLock(folder / _LOCK, timeout=0)
    with _writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    writer = Writer(folder)
    try:
        writer.drop_scratch()
        yield writer
    except BaseException:
        with suppress(OSError, StorageError):  # the first error is the one to report
            writer.abandon(created)
        raise
    finally:
        lock.release()


def delete_superseded(folder: Path) -> None:
    """Delete the data files of earlier commits, which Windows keeps for as long as a reader maps them."""

    def superseded() -> list[Path]:
        used = read_manifest(folder).files
        return [path for path in folder.iterdir() if _OURS.fullmatch(path.name) and path.name not in used]

    with suppress(OSError, StorageError):  # read-only, or being written: the next writer does it
        if superseded():
            with open_writer(folder):
                _delete(superseded())


@contextmanager
def _writing(folder: Path) -> Iterator[None]:
    try:
        yield
    except Timeout:
        raise StorageError(
            f"{folder} is being written by another writer: try again when it is done"
        ) from None
    except (OSError, SafetensorError) as error:
        raise StorageError(f"cannot write to {folder}: {error}; nothing committed is lost") from error


class Writer:
    """Every file is written under a scratch name, flushed and renamed. The manifest's rename commits."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.pending = folder, folder / _PENDING
        self._kept: set[str] = set()  # the names of unfinished journal entries, and of their images

    def spool(self, data: bytes) -> Path:
        """`data` in a file that lasts as long as this writer."""
        with _writing(self.folder):
            path = self._new_scratch()
            path.write_bytes(data)
        return path

    def _new_scratch(self) -> Path:
        self.pending.mkdir(exist_ok=True)
        return self.pending / f"{uuid.uuid4().hex}.tmp"

    def _durable(self, write: Callable[[Path], object]) -> Path:
        write(path := self._new_scratch())
        _flush(path)
        return path

    def _install(self, scratch: Path, path: Path) -> Path:
        """Rename to `path`, unless that has this content already: Windows cannot replace a mapped file."""
        if path.is_file() and checksum(path) == checksum(scratch):
            scratch.unlink()
            return path
        return scratch.replace(path)

    def drop_scratch(self) -> None:
        with _writing(self.folder):
            for path in self.pending.glob("*.tmp"):
                path.unlink()

    def abandon(self, created: Sequence[Path]) -> None:
        """Clear up after a failure. A first build that finished no work goes, with its new folders."""
        self.drop_scratch()
        committed = (self.folder / MANIFEST).exists() and read_manifest(self.folder).documents
        if committed or any(self.pending.glob("*.arrow")):
            return
        self._delete_unused(set())
        with suppress(FileNotFoundError):
            (self.folder / "images").rmdir()
        for name in (MANIFEST, _LOCK):
            (self.folder / name).unlink(missing_ok=True)
        for folder in created:
            folder.rmdir()

    def write_manifest(self, manifest: Manifest) -> None:
        text = manifest.model_dump_json(indent=2) + "\n"
        with _writing(self.folder):
            self._durable(lambda path: path.write_text(text, "utf-8")).replace(self.folder / MANIFEST)
            _flush(self.folder)

    def write_image(self, digest: str, jpeg: bytes) -> None:
        path = image_path(self.folder, digest)
        with _writing(self.folder):
            path.parent.mkdir(exist_ok=True)
            self._durable(lambda scratch: scratch.write_bytes(jpeg)).replace(path)

    def record(self, table: pa.Table, manifest: Manifest) -> pa.Table:
        """Journal freshly extracted rows, with the models that made them, and return them memory-mapped."""
        if JPEGS.name in table.schema.names:
            digests = table["images"].combine_chunks().flatten().field("digest").to_pylist()
            jpegs = table[JPEGS.name].combine_chunks().flatten()
            for digest, jpeg in dict(zip(digests, jpegs, strict=True)).items():
                self.write_image(digest, jpeg.as_py())
        rows = _one_batch(table).replace_schema_metadata({"manifest": manifest.model_dump_json()})
        with _writing(self.folder):
            written = self._durable(lambda path: _write_arrow(path, rows))
            return pa.table(read_rows(self._install(written, self.pending / f"{checksum(written)}.arrow")))

    def journal(self) -> Iterator[tuple[Path, Manifest, pa.Table]]:
        """What interrupted runs finished. A damaged entry is left out, so its documents are done again."""
        for path in sorted(self.pending.glob("*.arrow")):
            with suppress(OSError, ValueError, TypeError, KeyError):
                if checksum(path) == path.stem:
                    rows = read_rows(path)
                    manifest = Manifest.model_validate_json(rows.schema.metadata[b"manifest"])
                    yield path, manifest, pa.table(rows)

    def keep(self, entry: Path, images: Iterable[str]) -> None:
        """Spare a journal entry, and the images with these digests, in the next `sweep`."""
        self._kept |= {entry.name, *(f"{digest}.jpg" for digest in images)}

    def commit(self, table: pa.Table, manifest: Manifest) -> None:
        """Make `table`, sorted by id, the index."""
        rows = _one_batch(table)
        with _writing(self.folder):
            written = {
                "documents": self._durable(lambda path: _write_arrow(path, rows)),
                "graph": self._durable(lambda path: write_graph(path, rows)),
            }
            shutil.copymode(written["documents"], written["graph"])  # safetensors ignores the umask
            manifest = manifest.model_copy(update={name: checksum(path) for name, path in written.items()})
            for path, name in zip(written.values(), manifest.files, strict=True):
                self._install(path, self.folder / name)
            _flush(self.folder / "images")
            _flush(self.folder)
        self.write_manifest(manifest)

    def sweep(self, rows: pa.RecordBatch, manifest: Manifest) -> list[Path]:
        """Delete our files that the committed `rows` do not use: removed text and images leave the disk.

        Returns the files that could not be deleted, because they are in use.
        """
        digests = Items.of(rows, "images")["digest"]
        return self._delete_unused({*self._kept, *manifest.files, *(f"{digest}.jpg" for digest in digests)})

    def _delete_unused(self, used: set[str]) -> list[Path]:
        journal = list(self.pending.glob("*"))  # first, so that no entry outlives its images
        ours = [p for p in (*self.folder.iterdir(), *self.folder.glob("images/*")) if _OURS.fullmatch(p.name)]
        left = _delete(path for path in (*journal, *ours) if path.name not in used)
        with suppress(OSError):
            self.pending.rmdir()
        return left


def _delete(paths: Iterable[Path]) -> list[Path]:
    """Returns those that are left. Windows does not delete a file that is mapped or open."""
    left = []
    for path in paths:
        try:
            path.unlink(missing_ok=True)
        except (PermissionError, IsADirectoryError):
            left.append(path)
    return left


def _flush(path: Path) -> None:
    if path.is_file() or (os.name == "posix" and path.exists()):
        descriptor = os.open(path, os.O_RDWR if path.is_file() else os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _one_batch(table: pa.Table) -> pa.RecordBatch:
    return pa.record_batch([table[name].combine_chunks() for name in SCHEMA.names], schema=SCHEMA)


def _write_arrow(path: Path, rows: pa.RecordBatch) -> None:
    with pa.OSFile(str(path), "wb") as sink, pa.ipc.new_file(sink, rows.schema) as file:
        file.write(rows)

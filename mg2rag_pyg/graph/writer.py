"""Changing an index folder: one writer, a journal of finished work, and an atomic commit."""

import os
import re
import shutil
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import pyarrow as pa
from filelock import FileLock, Timeout
from safetensors import SafetensorError
from safetensors.torch import save_file

from ..errors import StorageError
from ..extraction.schema import JPEGS, SCHEMA
from .assemble import assemble
from .columns import Items
from .snapshot import MANIFEST, STRUCTURE, Manifest, checksum, image_path

_LOCK, _PENDING = ".mg2rag-lock", ".mg2rag-pending"
_OURS = re.compile(r"(documents|graph)-[0-9a-f]{32}\.(arrow|safetensors)|[0-9a-f]{64}\.jpg")


@contextmanager
def open_writer(folder: Path) -> Iterator["Writer"]:
    """Lock `folder`, which must be an index, empty or absent."""
    if folder.exists() and not (folder / MANIFEST).is_file():
        if not folder.is_dir() or {path.name for path in folder.iterdir()} - {_LOCK, _PENDING}:
            raise StorageError(f"{folder} exists and is not an index, so it is left as it is")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / _LOCK, timeout=0):
            yield Writer(folder)
    except Timeout:
        raise StorageError(
            f"{folder} is being written by another writer: try again when it is done"
        ) from None


class Writer:
    """Every file is written under a scratch name, flushed and renamed. The manifest's rename commits."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.pending = folder, folder / _PENDING
        for scratch in self.pending.glob("*.tmp"):
            scratch.unlink()

    def scratch(self, write: Callable[[Path], object]) -> Path:
        """A new file, which lasts until the commit or the next writer."""
        path = self.pending / f"{uuid.uuid4().hex}.tmp"
        try:
            self.pending.mkdir(exist_ok=True)
            write(path)
            _flush(path)
        except (OSError, SafetensorError) as error:
            path.unlink(missing_ok=True)
            raise StorageError(f"cannot write to {self.folder}, which is unchanged: {error}") from error
        return path

    def write_manifest(self, manifest: Manifest) -> None:
        self.scratch(lambda path: path.write_text(manifest.model_dump_json(indent=2), "utf-8")).replace(
            self.folder / MANIFEST
        )
        _flush(self.folder)

    def record(self, table: pa.Table, manifest: Manifest) -> pa.Table:
        """Journal freshly extracted rows, with the models that made them, and return them memory-mapped."""
        if JPEGS.name in table.schema.names:
            images = table["images"].combine_chunks().flatten().field("digest").to_pylist()
            for digest, jpeg in zip(images, table[JPEGS.name].combine_chunks().flatten(), strict=True):
                path = image_path(self.folder, digest)
                path.parent.mkdir(exist_ok=True)
                self.scratch(lambda scratch, jpeg=jpeg: scratch.write_bytes(jpeg.as_py())).replace(path)  # type: ignore[misc]
        table = table.select(SCHEMA.names).replace_schema_metadata({"manifest": manifest.model_dump_json()})
        written = self.scratch(lambda path: _write_arrow(path, table))
        return _read_arrow(written.replace(self.pending / f"{checksum(written)}.arrow"))

    def journal(self) -> Iterator[tuple[Manifest, pa.Table]]:
        """What interrupted runs finished. A damaged entry is left out, so its documents are done again."""
        for path in sorted(self.pending.glob("*.arrow")):
            if checksum(path) == path.stem:
                table = _read_arrow(path)
                yield Manifest.model_validate_json(table.schema.metadata[b"manifest"]), table

    def commit(self, table: pa.Table, manifest: Manifest) -> None:
        """Make `table`, sorted by id, the index."""
        batches = table.combine_chunks().replace_schema_metadata().to_batches()
        rows = batches[0] if batches else pa.RecordBatch.from_pylist([], SCHEMA)
        graph = assemble(rows, manifest.joint)
        written = {
            "documents": self.scratch(lambda path: _write_arrow(path, rows)),
            "graph": self.scratch(
                lambda path: save_file({name: getattr(graph, name) for name in STRUCTURE}, path)
            ),
        }
        shutil.copymode(written["documents"], written["graph"])  # safetensors ignores the umask
        manifest = manifest.model_copy(update={name: checksum(path) for name, path in written.items()})
        for path, name in zip(written.values(), manifest.files, strict=True):
            path.replace(self.folder / name)
        _flush(self.folder / "images")
        _flush(self.folder)
        self.write_manifest(manifest)
        self.sweep(rows, manifest)

    def sweep(self, rows: pa.RecordBatch, manifest: Manifest) -> None:
        """Delete our files that the committed `rows` do not use: removed text and images leave the disk."""
        shutil.rmtree(self.pending, ignore_errors=True)
        digests = Items.of(rows, "images")["digest"]
        used = {*manifest.files, *(image_path(self.folder, digest).name for digest in digests)}
        for path in (*self.folder.iterdir(), *self.folder.glob("images/*")):
            if _OURS.fullmatch(path.name) and path.name not in used:
                with suppress(PermissionError):  # Windows, while a reader maps it: the next sweep takes it
                    path.unlink()


def _flush(path: Path) -> None:
    if path.is_file() or (os.name == "posix" and path.exists()):
        descriptor = os.open(path, os.O_RDWR if path.is_file() else os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _write_arrow(path: Path, rows: pa.Table | pa.RecordBatch) -> None:
    with pa.OSFile(str(path), "wb") as sink, pa.ipc.new_file(sink, rows.schema) as file:
        file.write(rows)


def _read_arrow(path: Path) -> pa.Table:
    return pa.ipc.open_file(pa.memory_map(str(path))).read_all()

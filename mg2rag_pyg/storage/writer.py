"""Changing an index folder: one writer, a journal of finished work, and an atomic commit."""

import os
import re
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pyarrow as pa
from filelock import FileLock, Timeout
from safetensors import SafetensorError

from ..errors import StorageError
from ..extraction.config import ModelConfig
from ..extraction.models import Identities
from ..extraction.schema import JPEGS
from .graph_file import write_graph
from .manifest import MANIFEST, Manifest, read_manifest
from .rows_file import checksum, one_batch, read_rows, write_rows
from .segments import Selection
from .snapshot import Snapshot, checked_files, image_digests, image_path
from .validate import check_rows

_LOCK, _MERGING, _PENDING = ".mg2rag-lock", ".mg2rag-merging", ".mg2rag-pending"
SEARCH = "search"  # the folder that `retrieval.prepare` fills
_OURS = re.compile(r"(documents|graph|recent)-[0-9a-f]{32}\.(arrow|safetensors)|[0-9a-f]{64}\.jpg")


@contextmanager
def open_writer(folder: Path, merging: bool = False) -> Iterator["Writer"]:
    """Lock `folder`, which must be an index, empty or absent.

    A second writer is refused. But a reader that is `merging` holds a further lock, for which others wait.
    """
    foreign = folder.exists() and not (folder / MANIFEST).is_file()
    if foreign and (not folder.is_dir() or {path.name for path in folder.iterdir()} - {_LOCK, _PENDING}):
        raise StorageError(f"{folder} exists and is not an index, so it is left as it is")
    written = (folder / name for name in (_LOCK, _MERGING, _PENDING, "images", SEARCH))
    for link in filter(Path.is_symlink, written):
        raise StorageError(f"{link} is a link, and nothing outside the index is written or deleted")
    created = [path for path in (folder, *folder.parents) if not path.exists()]
    lock, merge_lock = FileLock(folder / _LOCK, timeout=0), FileLock(folder / _MERGING)
    with ExitStack() as held:
        with _writing(folder):
            folder.mkdir(parents=True, exist_ok=True)
            if merging:
                held.enter_context(merge_lock)
            try:
                held.enter_context(lock)
            except Timeout:
                if not (folder / _MERGING).exists():
                    raise
                with merge_lock:
                    held.enter_context(lock)
        writer = Writer(folder)
        try:
            writer.drop_scratch()
            yield writer
        except BaseException:
            with suppress(OSError, StorageError):  # the first error is the one to report
                writer.abandon(created)
            raise


def delete_superseded(folder: Path) -> None:
    """Delete the data files of earlier commits, which Windows keeps for as long as a reader maps them."""
    with suppress(OSError, StorageError):  # read-only, or being written: the next writer does it
        if _superseded(folder):
            with open_writer(folder) as writer:
                writer.delete_superseded()


def _superseded(folder: Path) -> list[Path]:
    used = read_manifest(folder).files.values()
    return [path for path in folder.iterdir() if _OURS.fullmatch(path.name) and path.name not in used]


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
        self._stray_images = self.pending.exists()  # whether any may have lost its document

    def spool(self, data: bytes | bytearray, path: Path | None = None) -> Path:
        """Add `data` to a scratch file, by default a new one."""
        with _writing(self.folder), (path := path or self._new_scratch()).open("ab") as file:
            file.write(data)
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

    def record(self, table: pa.Table, config: ModelConfig, identities: Identities) -> Path:
        """Make freshly extracted rows an entry of the journal, with the models that made them."""
        if JPEGS.name in table.schema.names:
            digests = table["images"].combine_chunks().flatten().field("digest").to_pylist()
            jpegs = table[JPEGS.name].combine_chunks().flatten()
            for digest, jpeg in dict(zip(digests, jpegs, strict=True)).items():
                self.write_image(digest, jpeg.as_py())
        check_rows(rows := one_batch(table))
        manifest = Manifest.model_validate({"config": config, "models": identities})
        rows = rows.replace_schema_metadata({"manifest": manifest.model_dump_json()})
        with _writing(self.folder):
            written = self._durable(lambda path: write_rows(path, rows))
            return self._install(written, self.pending / f"{checksum(written)}.arrow")

    def journal(self) -> Iterator[tuple[Path, Manifest]]:
        """What interrupted runs finished. A damaged entry is left out, so its documents are done again."""
        for path in sorted(self.pending.glob("*.arrow")):
            with suppress(OSError, ValueError, TypeError, KeyError):
                if checksum(path) == path.stem:
                    recorded = read_rows(path, check=True).schema.metadata[b"manifest"]
                    yield path, Manifest.model_validate_json(recorded)

    def keep(self, entry: Path) -> None:
        """Spare a journal entry, and its images, in the next `sweep`."""
        self._kept |= {entry.name, *_image_files(read_rows(entry))}

    def discard(self, entry: Path) -> None:
        _delete([entry])

    def commit(self, selection: Selection, manifest: Manifest) -> None:
        """Make these rows, sorted by id, and their graph the index."""
        self._stray_images = True
        with _writing(self.folder):
            documents = self._durable(lambda path: selection.write(path, manifest.config.parser))
            graph = self._durable(lambda path: write_graph(path, documents))
            shutil.copymode(documents, graph)  # safetensors ignores the umask
            manifest = manifest.model_copy(update={"recent": None})
            manifest = self._put(manifest, documents=documents, graph=graph)
            checked_files(self.folder, manifest).record()
        self.write_manifest(manifest)

    def commit_recent(self, selection: Selection, manifest: Manifest) -> None:
        """Make these rows, sorted by id, the recent ones. The other files that `manifest` names stay."""
        with _writing(self.folder):
            recent = self._durable(lambda path: selection.write(path, manifest.config.parser))
            manifest = self._put(manifest, recent=recent)
        self.write_manifest(manifest)

    def _put(self, manifest: Manifest, **written: Path) -> Manifest:
        """Give scratch files their lasting names, and return the manifest that names them."""
        manifest = manifest.model_copy(update={part: checksum(path) for part, path in written.items()})
        for part, path in written.items():
            self._install(path, self.folder / manifest.files[part])
        _flush(self.folder / "images")
        _flush(self.folder)
        return manifest

    def sweep(self, snapshot: Snapshot) -> list[Path]:
        """Delete our files that this commit does not use: removed text and images leave the disk.

        Returns the files that could not be deleted, because they are in use.
        """
        used = {*self._kept, *snapshot.manifest.files.values()}
        if self._stray_images:
            used.update(_image_files(*snapshot.segments))
        return self._delete_unused(used, images=self._stray_images)

    def delete_superseded(self) -> None:
        """Delete the data files of earlier commits, and leave the journal and the images."""
        _delete(_superseded(self.folder))
        self._drop_empty_pending()

    def _delete_unused(self, used: set[str], images: bool = True) -> list[Path]:
        journal = list(self.pending.glob("*"))  # first, so that no entry outlives its images
        others = [*self.folder.iterdir(), *(self.folder.glob("images/*") if images else ())]
        ours = [path for path in others if _OURS.fullmatch(path.name)]
        left = _delete(path for path in (*journal, *ours) if path.name not in used)
        self._drop_empty_pending()
        return left

    def _drop_empty_pending(self) -> None:
        with suppress(OSError):
            self.pending.rmdir()


def _image_files(*segments: pa.RecordBatch) -> list[str]:
    return [f"{digest}.jpg" for digest in image_digests(*segments)]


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

"""The folder `search/` of a large index: what a search would otherwise work out from the graph, or lack."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, cached_property, partial
from pathlib import Path

import torch
import xxhash
from safetensors.torch import load_file, save_file
from torch import Tensor

from ...nn.approximate import ApproximateIndex
from ...nn.vectors import VectorTable
from ...storage.checked import Checked
from ...storage.row_reader import row_reader
from ...storage.rows_file import checksum
from ...storage.snapshot import Snapshot
from ...storage.writer import SEARCH

_FEWEST_ROWS = 256  # fewer would all be candidates
_TABLES, _VECTORS, _DRAFT = ".safetensors", ".faiss", ".draft"


class Shelf:
    """Reads that folder. A file that is missing or damaged costs time, and never a wrong result.

    A file is named `subject.version.checksum.kind`.

    Args:
        index: The index's folder, or None for a shelf that holds nothing.
        snapshot: What the graph is, if it is unedited.
    """

    def __init__(self, index: str | Path | None = None, snapshot: Snapshot | None = None) -> None:
        self.folder, self.snapshot = None if index is None else Path(index) / SEARCH, snapshot
        self.commit = f"{snapshot.manifest.documents}-{snapshot.manifest.graph}" if snapshot else None

    def table(self, name: str, vectors: Tensor, device: torch.device, forced: bool | None) -> VectorTable:
        """`vectors`, with the fastest means of searching them. `forced` is as `approximate` takes it."""
        read = row_reader(self.snapshot, vectors) if self.snapshot else None
        return VectorTable(vectors, device, partial(self.approximate, name, forced=forced), read)

    def tensors(self, name: str, build: Callable[[], Sequence[Tensor]]) -> Sequence[Tensor]:
        """What `build` gives, memory-mapped if it was stored under this `name`, by this very code."""
        if self.commit and self.files and (path := self._find(_digest(name), self._version)):
            with suppress(OSError):  # a later commit has deleted it
                return _mapped(path)
        return build()

    def approximate(self, name: str, vectors: Tensor, forced: bool | None = None) -> ApproximateIndex | None:
        """The approximate index of a table. One that is of an earlier state is brought up to date.

        With `forced` True, one is made if none is stored. With False, there is none.
        """
        current = self._find(name, self.commit) if self.commit else None
        if forced is not False and (path := current or self._find(name)):
            with suppress(OSError), path.open("rb") as file:
                found = ApproximateIndex.read(file)
                if current or found.follow(vectors):
                    return found
        return ApproximateIndex.of(vectors) if forced and len(vectors) >= _FEWEST_ROWS else None

    @cached_property
    def files(self) -> list[Path]:
        """Those that are sound."""
        with suppress(OSError):
            listed = self._listed()
            if not listed or (checked := Checked(*listed)).passed:
                return listed
            sound = [path for path in listed if path.suffixes[-2:-1] == [f".{checksum(path)}"]]
            if sound == listed:
                checked.record()
            return sound
        return []

    def _listed(self) -> list[Path]:
        patterns = f"*.*.*{_TABLES}", f"*.*.*{_VECTORS}", f"*{_DRAFT}"
        return sorted(path for own in patterns for path in self.folder.glob(own)) if self.folder else []

    def _find(self, subject: str, version: str | None = None) -> Path | None:
        start = f"{subject}.{version}." if version else f"{subject}."
        return next((path for path in self.files if path.name.startswith(start)), None)

    @property
    def _version(self) -> str:
        return _digest(f"{self.commit} {_code()}")


class Stocking(Shelf):
    """A shelf that stores whatever it is asked for and lacks. Only the index's one writer may have it."""

    folder: Path
    commit: str

    def tensors(self, name: str, build: Callable[[], Sequence[Tensor]]) -> Sequence[Tensor]:
        def write(path: Path) -> None:
            save_file({str(place): own.contiguous() for place, own in enumerate(build())}, path)

        return _mapped(self._keep(_digest(name), self._version, _TABLES, write))

    def stock_approximate(self, name: str, vectors: Tensor) -> None:
        def write(path: Path) -> None:
            with path.open("wb") as file:
                (self.approximate(name, vectors) or ApproximateIndex.of(vectors)).write(file)

        self._keep(name, self.commit, _VECTORS, write)

    def clear_the_rest(self) -> None:
        """Delete what is damaged, or of another version: it may describe documents that are gone."""
        current = (path for path in self.files if path.name.split(".")[1] in (self.commit, self._version))
        for path in set(self._listed()).difference(current):
            with suppress(PermissionError):  # Windows keeps a mapped file, until a later commit
                path.unlink()
        with suppress(OSError):
            self.folder.rmdir()

    def _keep(self, subject: str, version: str, kind: str, write: Callable[[Path], None]) -> Path:
        if (path := self._find(subject, version)) is None:
            self.folder.mkdir(exist_ok=True)
            draft = self.folder / f"{subject}{_DRAFT}"
            draft.unlink(missing_ok=True)
            draft.touch()
            mode = draft.stat().st_mode
            write(draft)
            draft.chmod(mode)  # safetensors ignores the umask
            with draft.open("r+b") as file:
                os.fsync(file.fileno())
            path = draft.replace(self.folder / f"{subject}.{version}.{checksum(draft)}{kind}")
            self.files.append(path)
        return path


def _mapped(path: Path) -> list[Tensor]:
    with torch.inference_mode(False):
        stored = load_file(path)
    return [stored[str(place)] for place in range(len(stored))]


def _digest(text: str) -> str:
    return xxhash.xxh3_64_hexdigest(text.encode())


@cache
def _code() -> str:
    """A digest of the code that makes the tables, so that whoever changes a step does not get old ones."""
    package = Path(__file__).parents[2]
    parts = "graph/*", "nn/solvers/*", "retrieval/copies", "retrieval/lookup/*", "retrieval/mg2rag/*"
    files = sorted(path for part in parts for path in package.glob(f"{part}.py"))
    return _digest("".join(path.read_text("utf-8") for path in files))

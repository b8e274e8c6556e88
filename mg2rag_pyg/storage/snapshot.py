"""Reading an index folder: the one committed snapshot that its manifest names."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pyarrow as pa
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor
from torch_geometric.data import HeteroData

from ..errors import StorageError
from ..graph import assemble, schema
from ..graph.columns import Items
from ..graph.edits import tracked
from ..graph.features import attach_rows
from .checked import Checked
from .graph_file import stored_graph
from .manifest import FORMAT, MANIFEST, Manifest, read_manifest
from .rows_file import checksum, read_rows
from .validate import check_fit


@dataclass(frozen=True)
class Snapshot:
    """One committed state, memory-mapped. It stays whole when a writer commits the next.

    Attributes:
        tensors: Those of the graph's file. Format 1 has none that are of use.
        recent: The documents that were added since `rows` and the graph were written, if any were. A search
            needs them `merged`.
    """

    folder: Path
    manifest: Manifest
    rows: pa.RecordBatch
    tensors: dict[str, Tensor] | None
    recent: pa.RecordBatch | None

    @cached_property
    @tracked()
    def graph(self) -> HeteroData:
        """The graph of `rows`. An update never asks for it."""
        graph = assemble(self.rows) if self.tensors is None else stored_graph(self.tensors, self.rows)
        attach_rows(graph, self.rows, self.manifest.joint)
        graph.commit, graph.encoders = self.manifest.documents, deepcopy(self.manifest.models)
        graph.folder = str(self.folder)
        return graph

    @property
    def segments(self) -> list[pa.RecordBatch]:
        """All documents' rows. Each segment is sorted by id."""
        return [self.rows] if self.recent is None else [self.rows, self.recent]

    @property
    def segment_files(self) -> list[Path]:
        return [self.folder / name for part, name in self.manifest.files.items() if part != "graph"]

    def verify(self) -> None:
        """Compare the rows with their checksum again, lest a rewrite give a sound one to what has decayed."""
        with _reading(self.folder, self.manifest, "documents", check=True):
            pass

    def image_path(self, digest: str) -> Path:
        return image_path(self.folder, digest)

    def damaged_images(self) -> list[Path]:
        paths = map(self.image_path, image_digests(*self.segments))
        return [path for path in paths if not is_whole_jpeg(path)]

    def info(self) -> dict[str, Any]:
        """Sizes, settings and models, and a hash of the documents' ids, text and images."""
        graph = self.graph

        def pairs(relation: str) -> int:
            return sum(store.num_edges for kind, store in graph.edge_items() if kind[1] == relation) // 2

        return {
            "format": self.manifest.format,
            "counts": {
                "documents": len(self.rows),
                "chunks": graph[schema.CHUNK].num_nodes,
                "sentences": len(graph.sentence_chunk),
                "images": graph[schema.IMAGE].num_nodes,
                "regions": len(graph.region_image),
                "entities": graph[schema.ENTITY].num_nodes,
                **{f"{name}_edges": pairs(name) for name in ("contextual", "semantic", "grounding")},
                "links": len(schema.store_of(graph, schema.LINKS_TO).get("edge_weight", ())),
            },
            "photo_search": self.manifest.joint,
            "corpus_hash": hashlib.sha256("".join(self.rows["digest"].to_pylist()).encode()).hexdigest(),
            **self.manifest.model_dump(mode="json", include={"config", "models"}),
        }


def image_digests(*segments: pa.RecordBatch) -> list[str]:
    """Of the images that these rows use, each once."""
    return list(dict.fromkeys(digest for rows in segments for digest in Items.of(rows, "images")["digest"]))


def image_path(folder: Path, digest: str) -> Path:
    if not digest.isalnum():
        raise StorageError(f"{folder} is corrupt: {digest!r} is not the digest of an image")
    return folder / "images" / f"{digest}.jpg"


def is_whole_jpeg(path: Path) -> bool:
    """Whether the file is there, with its first and last markers."""
    try:
        with path.open("rb") as file:
            start = file.read(2)
            file.seek(-2, os.SEEK_END)
            return start + file.read() == b"\xff\xd8\xff\xd9"
    except OSError:
        return False


def read_snapshot(folder: Path, recheck: bool = False) -> Snapshot:
    """The last commit. Readers take no lock: one that a commit overtakes starts again.

    Large files that this machine has checked before are not checked again, except with `recheck`.
    """
    while True:
        stamp = _stamp(folder)
        manifest = read_manifest(folder)
        if manifest.documents is None:
            raise StorageError(f"{folder} is unfinished: index the same documents again to resume it")
        try:
            return _load(folder, manifest, recheck)
        except StorageError:
            if _stamp(folder) == stamp:
                raise


def _stamp(folder: Path) -> tuple[int, int] | None:
    """Differs after each commit, even one that restores an earlier state."""
    path = folder / MANIFEST
    return ((status := path.stat()).st_ino, status.st_mtime_ns) if path.is_file() else None


def checked_files(folder: Path, manifest: Manifest) -> Checked:
    return Checked(folder / manifest.files["documents"], folder / manifest.files["graph"])


def _load(folder: Path, manifest: Manifest, recheck: bool) -> Snapshot:
    try:
        checked = checked_files(folder, manifest)
    except OSError:  # the check names the file
        return _map(folder, manifest, check=True)
    if checked.passed and not recheck:
        return _map(folder, manifest, check=False)
    snapshot = _map(folder, manifest, check=True)
    checked.record()
    return _map(folder, manifest, check=False) if checked.passed else snapshot  # frees what the check read


@tracked()
def _map(folder: Path, manifest: Manifest, check: bool) -> Snapshot:
    with _reading(folder, manifest, "documents", check) as documents:
        rows = read_rows(documents, check)
    tensors = recent = None
    if manifest.format == FORMAT:
        with _reading(folder, manifest, "graph", check) as path:
            tensors = load_file(path)
    if manifest.recent:
        with _reading(folder, manifest, "recent", check=True) as path:
            recent = read_rows(path, check=True)
    snapshot = Snapshot(folder, manifest, rows, tensors, recent)
    if check:
        try:
            check_fit(snapshot.graph, rows)
        except (ValueError, LookupError, RuntimeError, AttributeError, TypeError) as error:
            raise StorageError(f"{documents} or {manifest.files['graph']} is corrupt: {error}") from error
    return snapshot


@contextmanager
def _reading(folder: Path, manifest: Manifest, part: str, check: bool) -> Iterator[Path]:
    """The path of one of `Manifest.files`. A failure to read it is reported under its name."""
    path = folder / manifest.files[part]
    if not path.is_file():
        raise StorageError(f"{path} is missing, so the index is incomplete")
    try:
        if check and checksum(path) != getattr(manifest, part):
            raise ValueError("its checksum is not the recorded one")
        yield path
    except PermissionError:
        raise StorageError(f"cannot read {path}: permission denied") from None
    except (OSError, ValueError, LookupError, TypeError, RuntimeError, SafetensorError) as error:
        raise StorageError(f"{path} is truncated or corrupt: {error}") from error

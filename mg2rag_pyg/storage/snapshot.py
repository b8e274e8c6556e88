"""Reading an index folder: the one committed snapshot that its manifest names."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import xxhash
from safetensors import SafetensorError
from torch_geometric.data import HeteroData

from ..errors import StorageError
from ..graph import assemble, schema
from ..graph.columns import Items
from ..graph.edits import tracked
from ..graph.features import attach_rows
from .graph_file import read_graph
from .manifest import FORMAT, MANIFEST, Manifest, read_manifest
from .migration import upgrade_rows
from .validate import check_fit, check_rows


@dataclass(frozen=True)
class Snapshot:
    """One committed state, memory-mapped. It stays whole when a writer commits the next."""

    folder: Path
    manifest: Manifest
    rows: pa.RecordBatch
    graph: HeteroData

    def image_path(self, digest: str) -> Path:
        return image_path(self.folder, digest)

    def damaged_images(self) -> list[Path]:
        paths = map(self.image_path, dict.fromkeys(Items.of(self.rows, "images")["digest"]))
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


def read_rows(path: Path) -> pa.RecordBatch:
    """An Arrow file's one batch, checked. It is mapped copy-on-write: a write to a view spares the file."""
    rows = pa.ipc.open_file(pa.py_buffer(np.memmap(path, mode="c"))).get_batch(0)
    rows.validate(full=True)
    check_rows(rows := upgrade_rows(rows))
    return rows


def checksum(path: Path) -> str:
    with pa.memory_map(str(path)) as file:
        return xxhash.xxh3_128_hexdigest(file.read_buffer())


def read_snapshot(folder: Path) -> Snapshot:
    """The last commit. Readers take no lock: one that a commit overtakes starts again."""
    while True:
        stamp = _stamp(folder)
        manifest = read_manifest(folder)
        if manifest.documents is None:
            raise StorageError(f"{folder} is unfinished: index the same documents again to resume it")
        try:
            return _load(folder, manifest)
        except StorageError:
            if _stamp(folder) == stamp:
                raise


def _stamp(folder: Path) -> tuple[int, int] | None:
    """Differs after each commit, even one that restores an earlier state."""
    path = folder / MANIFEST
    return ((status := path.stat()).st_ino, status.st_mtime_ns) if path.is_file() else None


@tracked()
def _load(folder: Path, manifest: Manifest) -> Snapshot:
    documents, structure = (folder / name for name in manifest.files)
    with _reading(documents, manifest.documents):
        rows = read_rows(documents)
    if manifest.format < FORMAT:  # its stored graph is of no use, and the folder may be read-only
        graph = assemble(rows)
    else:
        with _reading(structure, manifest.graph):
            graph = read_graph(structure, rows)
    try:
        attach_rows(graph, rows, manifest.joint)
        check_fit(graph, rows)
    except (ValueError, RuntimeError, AttributeError, TypeError) as error:
        raise StorageError(f"{documents} or {structure.name} is corrupt: {error}") from error
    graph.commit, graph.folder, graph.encoders = manifest.documents, str(folder), manifest.models
    return Snapshot(folder, manifest, rows, graph)


@contextmanager
def _reading(path: Path, expected: str | None) -> Iterator[None]:
    if not path.is_file():
        raise StorageError(f"{path} is missing, so the index is incomplete")
    try:
        if checksum(path) != expected:
            raise ValueError("its checksum is not the recorded one")
        yield
    except PermissionError:
        raise StorageError(f"cannot read {path}: permission denied") from None
    except (OSError, ValueError, LookupError, TypeError, RuntimeError, SafetensorError) as error:
        raise StorageError(f"{path} is truncated or corrupt: {error}") from error

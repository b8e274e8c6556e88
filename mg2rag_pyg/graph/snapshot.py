"""Reading an index folder: the manifest, and the one committed snapshot that it names."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated, Any

import pyarrow as pa
import xxhash
from pydantic import Field, StringConstraints, field_validator
from safetensors import SafetensorError
from safetensors.torch import load_file

from ..errors import StorageError
from ..extraction.config import ModelConfig
from ..extraction.schema import SCHEMA
from ..settings import Settings
from .columns import Items, vector_tables
from .graph import Graph
from .validate import check_graph, check_rows

FORMAT = 1
MANIFEST = "mg2rag.json"
STRUCTURE = [field.name for field in fields(Graph) if field.name not in SCHEMA.names]
"""The tensors in the graph file. The vectors stay in the documents file."""

Checksum = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{32}$")]


class Manifest(Settings):
    """`documents` and `graph` are the checksums that name their files; None before a first commit."""

    format: int = Field(default=FORMAT, ge=1)
    config: ModelConfig
    models: dict[str, dict[str, str | None]] = Field(default_factory=dict)
    joint: bool = False
    documents: Checksum | None = None
    graph: Checksum | None = None
    origins: dict[str, str] = Field(default_factory=dict)
    """`Document.source` -> `Document.origin`, for the documents that have one."""

    @field_validator("models")
    @classmethod
    def _complete(cls, models: dict[str, Any]) -> dict[str, Any]:
        if any(identity.keys() != {"name", "revision", "fingerprint"} for identity in models.values()):
            raise ValueError("each needs a name, a revision and a fingerprint")
        return dict(sorted(models.items()))

    @property
    def files(self) -> tuple[str, str]:
        return f"documents-{self.documents}.arrow", f"graph-{self.graph}.safetensors"


@dataclass(frozen=True)
class Snapshot:
    """One committed state, memory-mapped. It stays whole when a writer commits the next."""

    folder: Path
    manifest: Manifest
    rows: pa.RecordBatch
    graph: Graph

    def image_path(self, digest: str) -> Path:
        return image_path(self.folder, digest)

    def damaged_images(self) -> list[Path]:
        paths = map(self.image_path, dict.fromkeys(Items.of(self.rows, "images")["digest"]))
        return [path for path in paths if not is_whole_jpeg(path)]

    def info(self) -> dict[str, Any]:
        """Sizes, settings and models, and a hash of the documents' ids, text and images."""
        graph = self.graph
        contextual = (graph.context_index, graph.placement_index, graph.sequence_index)
        return {
            "format": self.manifest.format,
            "counts": {
                "documents": len(self.rows),
                "chunks": graph.num_chunks,
                "sentences": len(graph.sentence_chunk),
                "images": graph.num_images,
                "regions": len(graph.region_image),
                "entities": graph.num_entities,
                "contextual_edges": sum(index.size(1) for index in contextual),
                "semantic_edges": graph.relation_index.size(1),
                "grounding_edges": len(graph.image_groundings[1]),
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
    """An Arrow file's one batch, memory-mapped and checked."""
    rows = pa.ipc.open_file(pa.memory_map(str(path))).get_batch(0)
    check_rows(rows)
    return rows


def checksum(path: Path) -> str:
    with pa.memory_map(str(path)) as file:
        return xxhash.xxh3_128_hexdigest(file.read_buffer())


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST
    if not path.is_file():
        raise StorageError(
            f"{folder} is not an index: it has no {MANIFEST}"
            if folder.exists()
            else f"{folder}: no such index"
        )
    try:
        values = json.loads(path.read_bytes())
        if values["format"] > FORMAT:
            raise StorageError(
                f"{folder} has index format {values['format']}, newer than this version's {FORMAT}: "
                "upgrade mg2rag-pyg"
            )
        return Manifest.parse(values, MANIFEST)
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise StorageError(f"{path} is truncated or corrupt: {error}") from error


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


def _load(folder: Path, manifest: Manifest) -> Snapshot:
    documents, structure = (folder / name for name in manifest.files)
    with _reading(documents, manifest.documents):
        rows = read_rows(documents)
        vectors = vector_tables(rows, manifest.joint)
    with _reading(structure, manifest.graph):
        graph = Graph(**load_file(structure), **vectors)
        check_graph(graph, rows)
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
    except (OSError, ValueError, TypeError, RuntimeError, SafetensorError) as error:
        raise StorageError(f"{path} is truncated or corrupt: {error}") from error

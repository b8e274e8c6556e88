"""Reading an index folder: the manifest, and the one committed snapshot that it names."""

import hashlib
import json
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated, Any

import pyarrow as pa
import xxhash
from pydantic import StringConstraints
from safetensors import SafetensorError
from safetensors.torch import load_file

from ..errors import InputError, StorageError
from ..extraction.config import ModelConfig
from ..extraction.schema import SCHEMA
from ..settings import Settings
from .columns import vector_tables
from .graph import Graph

FORMAT = 1
MANIFEST = "mg2rag.json"
STRUCTURE = [field.name for field in fields(Graph) if field.name not in SCHEMA.names]
"""The tensors in the graph file. The vectors stay in the documents file."""

Checksum = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{32}$")]


class Manifest(Settings):
    """`documents` and `graph` are their files' checksums, which also name them; None before a first commit."""

    format: int = FORMAT
    config: ModelConfig
    models: dict[str, dict[str, str | None]] = {}  # noqa: RUF012
    joint: bool = False
    documents: Checksum | None = None
    graph: Checksum | None = None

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
                f"{folder} has index format {values['format']}, newer than this version's {FORMAT}: upgrade mg2rag-pyg"
            )
        return Manifest.parse(values, MANIFEST)
    except (ValueError, KeyError, TypeError, InputError) as error:
        raise StorageError(f"{path} is truncated or corrupt: {error}") from error


def read_snapshot(folder: Path) -> Snapshot:
    while True:
        manifest = read_manifest(folder)
        if manifest.documents is None:
            raise StorageError(f"{folder} is unfinished: index the same documents again to resume it")
        try:
            return _load(folder, manifest)
        except FileNotFoundError as error:
            if read_manifest(folder) == manifest:  # else a writer has just committed: read that
                raise StorageError(f"{folder} is incomplete: {error}") from error


def _load(folder: Path, manifest: Manifest) -> Snapshot:
    documents, graph = (folder / name for name in manifest.files)
    for path, expected in ((documents, manifest.documents), (graph, manifest.graph)):
        if checksum(path) != expected:
            raise StorageError(f"{path} is truncated or corrupt: its checksum is not the recorded one")
    try:
        rows = pa.ipc.open_file(pa.memory_map(str(documents))).get_batch(0)
        tensors = {**load_file(graph), **vector_tables(rows, manifest.joint)}
        return Snapshot(folder, manifest, rows, Graph(**tensors))
    except (ValueError, TypeError, KeyError, RuntimeError, SafetensorError) as error:
        raise StorageError(f"{folder} is corrupt: {error}") from error

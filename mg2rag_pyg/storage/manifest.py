"""The manifest: the one file whose replacement commits an index."""

import json
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, StringConstraints, field_validator

from ..errors import StorageError
from ..extraction.config import ModelConfig
from ..settings import Settings

FORMAT = 2
MANIFEST = "mg2rag.json"

Checksum = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{32}$")]


class Manifest(Settings):
    """`documents`, `graph` and `recent` are the checksums that name their files, or None if there is none."""

    format: int = Field(default=FORMAT, ge=1)
    config: ModelConfig
    models: dict[str, dict[str, str | None]] = Field(default_factory=dict)
    joint: bool = False
    documents: Checksum | None = None
    graph: Checksum | None = None
    recent: Checksum | None = None
    origins: dict[str, str] = Field(default_factory=dict)
    """`Document.source` -> `Document.origin`, for the documents that were read from files."""

    @field_validator("models")
    @classmethod
    def _complete(cls, models: dict[str, Any]) -> dict[str, Any]:
        if any(identity.keys() != {"name", "revision", "fingerprint"} for identity in models.values()):
            raise ValueError("each needs a name, a revision and a fingerprint")
        return dict(sorted(models.items()))

    @property
    def files(self) -> dict[str, str]:
        """The name of each data file, by the key of its checksum."""
        names = {"documents": f"documents-{self.documents}.arrow", "graph": f"graph-{self.graph}.safetensors"}
        return names | ({"recent": f"recent-{self.recent}.arrow"} if self.recent else {})


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST
    if not path.is_file():
        raise StorageError(
            f"{folder} is not an index: it has no {MANIFEST}"
            if folder.exists()
            else f"{folder}: no such index"
        )
    try:
        return _parse(path.read_bytes(), folder)
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise StorageError(f"{path} is truncated or corrupt: {error}") from error


@lru_cache(1)  # an update reads it several times, and it has a line for each source file
def _parse(data: bytes, folder: Path) -> Manifest:
    values = json.loads(data)
    if values["format"] > FORMAT:
        raise StorageError(
            f"{folder} has index format {values['format']}, newer than this version's {FORMAT}: "
            "upgrade mg2rag-pyg"
        )
    if values["format"] == 1 and values.get("joint"):  # new documents must be extracted as the old were
        values["config"] = {"windows": False, "photo_text": "all", **values["config"]}
    return Manifest.parse(values, MANIFEST)

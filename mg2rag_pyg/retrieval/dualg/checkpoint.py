"""A trained retriever on disk: a folder with `config.json` and `model.safetensors`."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import torch
from pydantic import Field, NonNegativeInt, PositiveInt
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch_geometric.data import HeteroData

from ...errors import StorageError
from ...graph.schema import CHUNK
from ...nn.dualg import DualGNN
from ...nn.query_gnn import HEADS
from ...settings import Settings, bundled
from ..settings import MG2RAGSettings
from .query_graphs import SCHEMAS

FORMAT = 1
"""Raised whenever a feature changes its meaning, since older weights then no longer fit."""

CONFIG, WEIGHTS = "config.json", "model.safetensors"


class Identity(Settings):
    name: str
    revision: str | None
    fingerprint: str | None


class NetworkSettings(Settings):
    """`rank` is that of the query's bias; 0 leaves it out."""

    graphs: tuple[Literal["macro", "micro"], ...] = Field(("macro", "micro"), min_length=1)
    width: int = Field(32, ge=HEADS, le=1024, multiple_of=HEADS)
    layers: int = Field(2, ge=1, le=16)
    rank: int = Field(2, ge=0, le=1024)
    dropout: float = Field(0.15, ge=0, lt=1)


class Checkpoint(Settings):
    """`retriever` is the training-free one that the network corrects. `training` is only a record.

    Without `corrects_pictures`, photos and questions that describe a picture are ranked as `retriever` does.
    """

    method: Literal["dualg"] = "dualg"
    format: int = FORMAT
    encoders: dict[Literal["text", "joint"], Identity]
    query_dim: tuple[PositiveInt, NonNegativeInt]
    network: NetworkSettings
    retriever: MG2RAGSettings
    corrects_pictures: bool = True
    training: dict[str, Any] = {}  # noqa: RUF012

    def build(self) -> DualGNN:
        """An untrained network, which corrects nothing."""
        dims: dict[str, tuple[int, int]] = {
            name: (len(SCHEMAS[name].nodes), len(SCHEMAS[name].edges)) for name in self.network.graphs
        }
        return DualGNN(dims, self.query_dim, **self.network.model_dump(exclude={"graphs"}))


def encoders_in_use(graph: HeteroData) -> dict[str, Any]:
    """The models behind a graph's vectors. With no text model, the joint one has that role too."""
    models = graph.encoders
    roles = {
        "text": models.get("text") or models.get("joint"),
        "joint": "joint" in graph[CHUNK] and models["joint"],
    }
    return {role: dict(identity) for role, identity in roles.items() if identity}


def find_checkpoint(name: str | os.PathLike[str]) -> Path:
    """A bundled checkpoint's name comes before a folder's, as a preset's does: `./dualg` is the folder."""
    shipped = {path.name: path for path in bundled("models").glob("*")}
    return shipped.get(str(name), Path(os.path.expanduser(name)))  # noqa: PTH111, which fails on ~$name


def save_checkpoint(folder: Path, checkpoint: Checkpoint, weights: Mapping[str, torch.Tensor]) -> None:
    """`config.json` appears last, and whole, so a folder that has it is complete."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / WEIGHTS).write_bytes(save({name: value.cpu().contiguous() for name, value in weights.items()}))
    partial = folder / f"{CONFIG}.partial"
    partial.write_text(checkpoint.model_dump_json(indent=2) + "\n", "utf-8")
    partial.replace(folder / CONFIG)


def _upgraded(values: Any) -> Any:
    """Version 0.1.0 ranked pictures otherwise: its settings and corrections for that do not carry over."""
    retriever = values.get("retriever") if isinstance(values, dict) else None
    if not isinstance(retriever, dict) or "photo_damping" not in retriever:
        return values
    former = ("photo_", "seed_images", "chain_pictures", "semantic_edges")
    kept = {name: own for name, own in retriever.items() if not name.startswith(former)}
    return values | {"retriever": kept, "corrects_pictures": False}


def load_checkpoint(folder: Path) -> tuple[Checkpoint, DualGNN]:
    if not (folder / CONFIG).is_file():
        raise StorageError(f"{folder} is not a finished checkpoint: it has no {CONFIG}")
    try:
        values = json.loads((folder / CONFIG).read_bytes())
        if isinstance(values, dict) and values.get("format", FORMAT) != FORMAT:
            raise StorageError(
                f"{folder} is a checkpoint of format {values['format']}; this version reads {FORMAT}"
            )
        checkpoint, weights = (
            Checkpoint.parse(_upgraded(values), CONFIG),
            load((folder / WEIGHTS).read_bytes()),
        )
        with torch.device("meta"):  # draws no random numbers
            network = checkpoint.build()
        network.load_state_dict(weights, assign=True)
        if not all(value.isfinite().all() for value in weights.values()):
            raise ValueError("some weights are not finite")
    except (OSError, ValueError, RuntimeError, SafetensorError) as error:
        raise StorageError(
            f"the checkpoint {folder} is damaged: {' '.join(str(error).split())[:300]}"
        ) from error
    return checkpoint, network.float().eval()

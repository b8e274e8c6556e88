"""A trained retriever on disk: a folder with `config.json` and `model.safetensors`."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Self

import torch
from pydantic import Field, JsonValue, NonNegativeInt, model_validator
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch_geometric.data import HeteroData

from ...errors import ModelError, StorageError
from ...graph.schema import CHUNK
from ...nn.dual_graphs import FEATURES
from ...nn.dualg import DualGNN
from ...nn.query_gnn import HEADS
from ...settings import Settings, bundled
from . import format1
from .query_graphs import GraphSettings

FORMAT = 2
"""Raised whenever a feature changes its meaning, since older weights then no longer fit."""

CONFIG, WEIGHTS = "config.json", "model.safetensors"


class Identity(Settings):
    name: str
    revision: str | None
    fingerprint: str | None


class NetworkSettings(Settings):
    """The arguments of `DualGNN`. A `conv` with a dot in its name is not a stock layer."""

    conv: str | None = None
    conv_options: dict[str, JsonValue] = {}  # noqa: RUF012
    graphs: tuple[Literal["macro", "micro"], ...] = Field(("macro", "micro"), min_length=1)
    width: int = Field(32, ge=HEADS, le=1024, multiple_of=HEADS)
    layers: int = Field(2, ge=1, le=16)
    rank: int = Field(4, ge=0, le=1024)
    query_dim: tuple[NonNegativeInt, NonNegativeInt] = (1024, 0)
    dropout: float = Field(0.25, ge=0, lt=1)


class Checkpoint(GraphSettings):
    """All that a search needs beside the weights. `training` is only a record.

    `features` names the columns that the network reads, for each type of each graph. `network_class` is set
    for a subclass of `DualGNN`.
    """

    method: Literal["dualg"] = "dualg"
    format: Literal[1, 2] = 2
    encoders: dict[Literal["text", "joint"], Identity] = {}  # noqa: RUF012
    network: NetworkSettings = NetworkSettings.parse({})
    network_class: str | None = None
    features: dict[str, dict[str, tuple[str, ...]]] = Field(FEATURES, validate_default=True)
    training: dict[str, Any] = {}  # noqa: RUF012

    @model_validator(mode="after")
    def _known_features(self) -> Self:
        known = format1.FEATURES if self.format == 1 else FEATURES
        for graph, types in known.items():
            if self.features.get(graph, {}).keys() != types.keys():
                raise ValueError(f"the {graph} graph must have the types {', '.join(types)}")
            for kind, names in self.features[graph].items():
                if unknown := set(names) - set(types[kind]):
                    raise ValueError(f"this version has no feature {min(unknown)!r} of {kind}")
        return self

    @classmethod
    def of(cls, network: DualGNN) -> Self:
        """The settings of a network that is in memory."""
        own = type(network)
        name = None if own is DualGNN else f"{own.__module__}.{own.__name__}"
        values = {"network": network.settings, "network_class": name, "features": network.features}
        return cls.parse(network.trained_on | values, "the network")

    def build(self) -> DualGNN:
        """An untrained network, which corrects nothing."""
        if own := self.network_class or ("." in (self.network.conv or "") and self.network.conv):
            raise ModelError(
                f"this checkpoint's network is made with {own}, which is not part of this package: "
                "make the network again, and pass it as `network`"
            )
        network = DualGNN(**self.network.model_dump(), features=self.features)
        network.trained_on = self.trained_on()
        return network

    def trained_on(self) -> dict[str, Any]:
        """What a `DualGNN` keeps under that name."""
        return self.model_dump(mode="json", include={"format", "encoders", *GraphSettings.model_fields})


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


def load_checkpoint(folder: Path, network: DualGNN | None = None) -> tuple[Checkpoint, DualGNN]:
    """The settings and the network. The weights go into `network`, if one is given."""
    if not (folder / CONFIG).is_file():
        raise StorageError(f"{folder} is not a finished checkpoint: it has no {CONFIG}")
    try:
        values, weights = json.loads((folder / CONFIG).read_bytes()), load((folder / WEIGHTS).read_bytes())
        version = values.get("format", FORMAT) if isinstance(values, dict) else FORMAT
        if version == 1:
            values, weights = format1.migrate(values, weights)
        elif version != FORMAT:
            raise StorageError(
                f"{folder} is a checkpoint of format {version}; this version reads 1 and {FORMAT}"
            )
        checkpoint = Checkpoint.parse(values, CONFIG)
        if network is None:
            with torch.random.fork_rng([]):
                network = checkpoint.build()
        elif not _fits(network, checkpoint, weights):
            raise ModelError(f"the checkpoint {folder} has other layers or features than the given `network`")
        network.load_state_dict(weights)
        network.trained_on = checkpoint.trained_on()
        if not all(value.isfinite().all() for value in weights.values()):
            raise ValueError("some weights are not finite")
    except ModelError:
        raise
    except (OSError, ValueError, LookupError, TypeError, RuntimeError, SafetensorError) as error:
        raise StorageError(
            f"the checkpoint {folder} is damaged: {' '.join(str(error).split())[:300]}"
        ) from error
    return checkpoint, network.eval()


def _fits(network: DualGNN, checkpoint: Checkpoint, weights: Mapping[str, torch.Tensor]) -> bool:
    own, stored = (
        {name: value.shape for name, value in one.items()} for one in (network.state_dict(), weights)
    )
    return own == stored and Checkpoint.of(network).features == checkpoint.features

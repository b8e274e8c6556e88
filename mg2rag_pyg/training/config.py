"""The settings of a training run. docs/training.md describes them."""

import os
from collections.abc import Mapping
from copy import deepcopy
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from platformdirs import user_cache_path
from pydantic import AfterValidator, BeforeValidator, Field, NonNegativeInt, PositiveInt, model_validator

from ..errors import InputError
from ..retrieval.dualg.checkpoint import NetworkSettings
from ..retrieval.dualg.query_graphs import CANDIDATES
from ..retrieval.settings import MG2RAGSettings, Weight
from ..settings import Settings, read_settings

Folder = Annotated[Path, AfterValidator(lambda path: Path(os.path.expandvars(path)).expanduser())]


class Source(Settings):
    """A benchmark's folder under `data`. `answers` caps the questions whose answer the generator scores."""

    name: str
    split: str = "train"
    format: str | None = None
    limit: PositiveInt | None = None
    answers: NonNegativeInt | None = None


def _source(entry: Any) -> Any:
    return {"name": entry} if isinstance(entry, str) else entry


class TrainConfig(Settings):
    # Data
    datasets: tuple[Annotated[Source, BeforeValidator(_source)], ...] = Field(min_length=1)
    data: Folder = Path()
    indexes: Folder = Path("indexes")
    cache: Folder = Field(default_factory=lambda: user_cache_path("mg2rag"))
    validation: float = Field(0.1, gt=0, lt=1)
    photo_alone: float = Field(0.3, ge=0, le=1)

    # Model
    retriever: MG2RAGSettings = MG2RAGSettings.parse({})
    network: NetworkSettings = NetworkSettings.parse({})

    # Losses
    contrastive: Weight = 1
    qa: Weight = 0.01
    generator: str = "google/flan-t5-small"
    train_generator: bool = False
    passages: int = Field(8, ge=2, le=CANDIDATES)
    passage_words: PositiveInt = 90

    # Optimisation
    seed: int = Field(0, ge=0, lt=2**31)
    epochs: NonNegativeInt = 12
    patience: PositiveInt = 5
    batch_size: PositiveInt = 32
    lr: float = Field(5e-3, gt=0)
    generator_lr: float = Field(2e-5, gt=0)
    weight_decay: Weight = 0.05

    # The run
    out: Folder = Path("runs/dualg")
    device: str = "auto"
    devices: PositiveInt = 1
    precision: Literal["32-true", "bf16-mixed", "16-mixed"] = "32-true"
    wandb: str | None = None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not self.contrastive and not self.qa:
            raise ValueError("`contrastive` and `qa` cannot both be 0")
        if self.train_generator and not self.qa:
            raise ValueError("`train_generator` needs a `qa` above 0")
        return self

    def recipe(self) -> dict[str, Any]:
        """What decides the result, less the paths and the hardware."""
        local = {"data", "indexes", "cache", "out", "device", "devices", "wandb"}
        return self.model_dump(mode="json", exclude=local)


def load_training(
    source: str | os.PathLike[str] | Mapping[str, Any], overrides: Mapping[str, Any] | None = None
) -> TrainConfig:
    """From a preset's name, a YAML file or a mapping. An override's name may be dotted: `network.width`."""
    values = deepcopy(dict(source)) if isinstance(source, Mapping) else read_settings(source, "training")
    for name, value in (overrides or {}).items():
        *groups, last = name.split(".")
        target = values
        for group in groups:
            if not isinstance(target := target.setdefault(group, {}), dict):
                raise InputError(f"cannot set {name}: {group} is not a group of settings")
        target[last] = value
    return TrainConfig.parse(values, "training" if isinstance(source, Mapping) else source)

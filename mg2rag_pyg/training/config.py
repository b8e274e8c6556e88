"""The settings of a training run. docs/training.md describes them."""

import os
from collections.abc import Mapping
from copy import deepcopy
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeAlias

from platformdirs import user_cache_path
from pydantic import AfterValidator, BeforeValidator, Field, NonNegativeInt, PositiveInt, model_validator

from ..errors import InputError
from ..retrieval.dualg.checkpoint import NetworkSettings
from ..retrieval.dualg.query_graphs import CANDIDATES, GraphSettings
from ..retrieval.settings import MG2RAGSettings, Weight
from ..settings import Settings, read_settings

DEFAULT_GENERATOR = "google/flan-t5-small"

Folder = Annotated[Path, AfterValidator(lambda path: Path(os.path.expandvars(path)).expanduser())]


class Source(Settings):
    """A benchmark's folder under `data`.

    Attributes:
        split, test: The splits for `fit` and for `test`.
        answers: The most questions that get the QA loss.
        index: The name of its index under `indexes`, if that is not its own.
    """

    name: str
    split: str = "train"
    test: str = "test"
    index: str | None = None
    format: str | None = None
    limit: PositiveInt | None = None
    answers: NonNegativeInt | None = None


def _source(entry: Any) -> Any:
    return {"name": entry} if isinstance(entry, str) else entry


def _path_as_text(value: Any) -> Any:
    return os.fspath(value) if isinstance(value, os.PathLike) else value


class TrainConfig(Settings):
    # Data
    datasets: tuple[Annotated[Source, BeforeValidator(_source)], ...] = ()
    index: Folder | None = None
    questions: int = Field(1500, ge=10, le=10**6)
    data: Folder = Path()
    indexes: Folder = Path("indexes")
    cache: Folder = Field(default_factory=lambda: user_cache_path("mg2rag"))
    validation: float = Field(0.1, gt=0, lt=1)
    photo_alone: float = Field(0.3, ge=0, le=1)

    # Model
    retriever: MG2RAGSettings = MG2RAGSettings.parse({})
    routed: int = GraphSettings.model_fields["routed"]  # type: ignore[assignment]
    standalone: bool = False
    network: NetworkSettings = NetworkSettings.parse({})
    init: Annotated[str, BeforeValidator(_path_as_text)] | None = None

    # Losses
    contrastive: Weight = 1
    qa: Weight = 0.2
    anchor: Weight = 1
    generator: str | None = None
    train_generator: bool = False
    passages: int = Field(8, ge=2, le=CANDIDATES)
    passage_words: PositiveInt = 90

    # Optimisation
    seed: int = Field(0, ge=0, lt=2**31)
    epochs: NonNegativeInt = 12
    patience: PositiveInt = 10
    batch_size: PositiveInt = 32
    lr: float = Field(0.01, gt=0)
    generator_lr: float = Field(2e-5, gt=0)
    weight_decay: Weight = 0.05

    # The run
    out: Folder = Path("runs/dualg")
    device: str = "auto"
    devices: PositiveInt = 1
    precision: Literal["32-true", "bf16-mixed", "16-mixed"] = "32-true"
    wandb: str | None = None
    wandb_options: dict[Literal["name", "group", "tags"], str | list[str]] = {}  # noqa: RUF012

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not self.contrastive and not self.qa:
            raise ValueError("`contrastive` and `qa` cannot both be 0")
        if self.train_generator and not self.qa:
            raise ValueError("`train_generator` needs a `qa` above 0")
        return self

    @property
    def reader(self) -> str | None:
        """The generator that scores answers, or None if they are looked up in the chains' text."""
        return self.generator or (DEFAULT_GENERATOR if self.train_generator else None)

    def recipe(self) -> dict[str, Any]:
        """What decides the result, less the paths and the hardware."""
        local = {"data", "indexes", "cache", "out", "device", "devices", "wandb", "wandb_options"}
        names = {name: Path(own).name for name in ("index", "init") if (own := getattr(self, name))}
        return self.model_dump(mode="json", exclude=local) | names


ConfigSource: TypeAlias = TrainConfig | str | os.PathLike[str] | Mapping[str, Any]


def load_training(source: ConfigSource, overrides: Mapping[str, Any] | None = None) -> TrainConfig:
    """From a preset's name, a YAML file or a mapping. An override's name may be dotted: `network.width`."""
    if isinstance(source, TrainConfig):
        source = source.model_dump(exclude_unset=True)
    values = deepcopy(dict(source)) if isinstance(source, Mapping) else read_settings(source, "training")
    for name, value in (overrides or {}).items():
        *groups, last = name.split(".")
        target = values
        for group in groups:
            if not isinstance(target := target.setdefault(group, {}), dict):
                raise InputError(f"cannot set {name}: {group} is not a group of settings")
        target[last] = value
    origin = "training" if isinstance(source, Mapping) else os.fspath(source)
    return TrainConfig.parse(values, f"{origin}, with {', '.join(overrides)} set" if overrides else origin)

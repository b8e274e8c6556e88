"""Which models build an index, and how."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, TypeAlias

from pydantic import Field, field_validator, model_validator

from ..settings import Settings, read_settings


class RoleConfig(Settings):
    """Which model fills one role, such as parsing or embedding text.

    `model` is a hub name or a folder. A bare string stands for `{model: string}`.
    """

    model: str = Field(min_length=1)

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: Any) -> Any:
        return {"model": value} if isinstance(value, str) else value

    @field_validator("model")
    @classmethod
    def _anchor(cls, model: str) -> str:
        """A folder written as ./name or ~/name must be found again from any working directory."""
        return str(Path(model).expanduser().resolve()) if model.startswith((".", "~")) else model


class ParserConfig(RoleConfig):
    """The pipeline that finds sentences, entities and relations. `rules: paper` keeps to the authors'."""

    model: str = "en_core_web_sm"
    backend: Literal["spacy", "custom"] = "spacy"
    rules: Literal["extended", "paper"] = "extended"


class TextConfig(RoleConfig):
    """The encoder that compares questions with text. A prefix of None is the one that the model expects."""

    model: str = "intfloat/e5-small-v2"
    backend: Literal["sentence-transformers", "custom"] = "sentence-transformers"
    query_prefix: str | None = None
    passage_prefix: str | None = None


class JointConfig(RoleConfig):
    """The encoder that puts images and text in one space. `pretrained` names open_clip's weights."""

    model: str = "google/siglip-base-patch16-224"
    backend: Literal["transformers", "open_clip", "eva-clip", "custom"] = "transformers"
    pretrained: str | None = None


class GroundingConfig(RoleConfig):
    """The detector that finds entities in images: its least confidence, and the most regions in one image."""

    model: str = "google/owlvit-base-patch32"
    backend: Literal["owl", "sam3", "custom"] = "owl"
    threshold: float | None = Field(default=None, ge=0, le=1)
    max_regions: int = Field(default=3, ge=1)


class ModelConfig(Settings):
    """The models of an index. docs/configuration.md describes each setting."""

    parser: ParserConfig = ParserConfig()
    text: TextConfig | None = TextConfig()
    joint: JointConfig | None = JointConfig()
    grounding: GroundingConfig | None = None
    windows: bool = True
    chunk_tokens: int = Field(default=200, ge=16)
    photo_search: Literal["auto", "always"] = "auto"
    photo_text: Literal["near", "all"] = "near"
    precision: Literal["auto", "float32"] = "auto"

    @model_validator(mode="after")
    def _has_an_encoder(self) -> "ModelConfig":
        if self.text is None and self.joint is None:
            raise ValueError("`text` and `joint` cannot both be null")
        return self


ConfigSource: TypeAlias = ModelConfig | Mapping[str, Any] | str | os.PathLike[str]


def load_config(source: ConfigSource) -> ModelConfig:
    """The `ModelConfig` that a preset's name, a YAML file or a mapping of settings stands for."""
    if isinstance(source, ModelConfig):
        return source
    if isinstance(source, Mapping):
        return ModelConfig.parse(source, "config")
    return ModelConfig.parse(read_settings(source, "models"), source)

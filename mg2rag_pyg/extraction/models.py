"""An index's models, each loaded when first needed and checked against the one that built the index."""

from collections.abc import Mapping
from threading import RLock
from typing import Any

import torch

from ..errors import InputError, ModelError
from .config import ModelConfig
from .grounding import GROUNDING_BACKENDS
from .joint_encoder import JOINT_BACKENDS
from .parser import SpacyParser
from .pipelines import load_pipeline
from .roles import Grounder, JointEncoder, Model, Parser, TextEncoder
from .runtime import model_dtype
from .text_encoder import SentenceEncoder

ROLES: dict[str, type[Model]] = {
    "parser": Parser,
    "text": TextEncoder,
    "joint": JointEncoder,
    "grounding": Grounder,
}


def adopt(given: Mapping[str, Any], config: ModelConfig) -> tuple[dict[str, Model], ModelConfig]:
    """Users' objects as models, and `config` with their names. spaCy and sentence-transformers ones are wrapped."""
    models, values = {}, config.model_dump()
    for role, model in given.items():
        if role not in ROLES:
            raise InputError(f"unknown setting {role!r}: models are passed as {', '.join(ROLES)}")
        if role == "parser" and hasattr(model, "pipe_names"):
            model = SpacyParser(model, config.parser.rules == "extended")
        elif role == "text" and hasattr(model, "encode_document"):
            model = SentenceEncoder.wrap(model, config.text)
        elif not isinstance(model, ROLES[role]):
            raise InputError(
                f"`{role}` must be a mg2rag_pyg.extraction.{ROLES[role].__name__}, not {type(model).__name__}; "
                "models are named in `config`"
            )
        models[role] = model
        values[role] = {**(values[role] or {}), "model": model.identity["name"], "backend": "custom"}
    return models, ModelConfig.parse(values)


class Models:
    """`identities` starts as what the index recorded, and gains each model that is used for the first time."""

    def __init__(
        self,
        config: ModelConfig,
        device: torch.device,
        trust_remote_code: bool = False,
        given: Mapping[str, Model] = {},
        identities: Mapping[str, Mapping[str, str | None]] = {},
    ) -> None:
        self.config, self.device, self.trust_remote_code = config, device, trust_remote_code
        self.given, self.identities = dict(given), dict(identities)
        self._loaded: dict[str, Any] = {}
        self._lock = RLock()
        for role, model in given.items():
            self._admit(role, model)

    @property
    def parser(self) -> Parser:
        return self._get("parser")

    @property
    def text(self) -> TextEncoder:
        """The joint encoder, when there is no text space of its own."""
        return self._get("text" if self.config.text else "joint")

    @property
    def joint(self) -> JointEncoder:
        return self._get("joint")

    @property
    def grounding(self) -> Grounder:
        return self._get("grounding")

    def _get(self, role: str) -> Any:
        with self._lock:
            if role not in self._loaded:
                self._admit(role, self._load(role))
            return self._loaded[role]

    def _load(self, role: str) -> Model:
        config = getattr(self.config, role)
        if config.backend == "custom":
            raise ModelError(
                f"this index was built with your own {role} model, {config.model}: pass it as `{role}=` in Python"
            )
        dtype = torch.float32 if self.config.precision == "float32" else model_dtype(self.device)
        if role == "parser":
            return SpacyParser(load_pipeline(config.model), config.rules == "extended")
        if role == "text":
            return SentenceEncoder.load(config, self.device, dtype, self.trust_remote_code)
        if role == "joint":
            return JOINT_BACKENDS[config.backend](config, self.device, dtype, self.trust_remote_code)
        return GROUNDING_BACKENDS[config.backend](config, self.device, dtype)

    def _admit(self, role: str, model: Model) -> None:
        check_same(role, self.identities.setdefault(role, model.identity), model.identity, "this index")
        self._loaded[role] = model


def check_same(role: str, wanted: Mapping[str, Any], found: Mapping[str, Any], holder: str) -> None:
    """Refuse another model, even of equal width. Weights decide where they are known; else names do."""
    fields = ["fingerprint"] if wanted["fingerprint"] else ["name", "revision"]
    if any(wanted[field] != found[field] for field in fields):
        old, new = (
            f"{i['name']} ({i['fingerprint'] or i['revision'] or 'no revision'})" for i in (wanted, found)
        )
        raise ModelError(f"{holder} was made with the {role} model {old}, not with {new}")

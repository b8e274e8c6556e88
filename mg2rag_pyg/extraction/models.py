"""An index's models, each loaded when first needed and checked against the one that built the index."""

from collections.abc import Callable, Mapping
from functools import partial
from threading import RLock
from typing import Any

import torch

from ..errors import InputError, ModelError
from .backends.eva_clip import EvaClip
from .backends.grounding import Owl, Sam3
from .backends.joint import TransformersClip
from .backends.open_clip import OpenClip
from .backends.parser import SpacyParser
from .backends.pipelines import load_pipeline
from .backends.text import SentenceEncoder
from .config import ModelConfig
from .roles import Grounder, JointEncoder, Model, Parser, TextEncoder
from .runtime import model_dtype

ROLES: dict[str, type[Model]] = {
    "parser": Parser,
    "text": TextEncoder,
    "joint": JointEncoder,
    "grounding": Grounder,
}
JOINT_BACKENDS = {"transformers": TransformersClip, "eva-clip": EvaClip, "open_clip": OpenClip}
GROUNDING_BACKENDS = {"owl": Owl, "sam3": Sam3}
_KEPT = {"grounding", "windows", "photo_text"}
"""How much is extracted of pictures. Where a config does not say, an index goes on as it began."""

Identities = Mapping[str, Mapping[str, str | None]]


class Models:
    """The parser, encoders and detector of one index. Each is loaded when it is first used.

    Args:
        config: Which models they are.
        device: Where they run.
        trust_remote_code: Allow a model that runs code from its repository.
        given: The user's own model objects, by role, in place of those of `config`.
    """

    from_index = False
    """Whether an index's manifest chose the config, rather than the user."""

    def __init__(
        self, config: ModelConfig, device: torch.device, trust_remote_code: bool = False, **given: Any
    ) -> None:
        self.device, self.trust_remote_code = device, trust_remote_code
        self._objects = given
        self.given = {role: _adopt(role, model, config) for role, model in given.items() if model is not None}
        values = config.model_dump()
        for role, model in self.given.items():
            values[role] = {**(values[role] or {}), "model": model.identity["name"], "backend": "custom"}
        self.config = ModelConfig.parse(values)
        self._left_open = _KEPT - config.model_fields_set - self.given.keys()
        self.identities: dict[str, Any] = {}
        self.known_names: dict[str, torch.Tensor] = {}
        """While an update runs, the joint vectors of names, so that each is embedded once an index."""
        self._loaded: dict[str, Any] = {}
        self._lock = RLock()
        for role, model in self.given.items():
            self._admit(role, model)

    def continue_from(self, config: ModelConfig, identities: Identities) -> None:
        """Take up the work that `config` and these models began, or raise `ModelError` if ours differ."""
        ours, theirs = self.config.model_dump(), config.model_dump()
        ours |= {name: theirs[name] for name in self._left_open}
        for role in ROLES:
            if role in self.identities and role in identities:
                check_same(role, identities[role], self.identities[role], "this index")
            if role in self.given and role in identities and theirs[role]:  # the same model, as an object
                ours[role] |= {field: theirs[role][field] for field in ("model", "backend")}
            elif role not in identities and ours[role] and theirs[role]:  # nothing depends on it yet
                theirs[role] = ours[role]
        for name in ours:
            if ours[name] != theirs[name] and name != "photo_search":
                raise ModelError(
                    f"this index was built with {name}: {theirs[name]}, not {ours[name]}; "
                    "leave the config out to keep its own, or build a new index"
                )
        with self._lock:
            self.config, self.identities = ModelConfig.parse(ours), {**self.identities, **identities}

    @property
    def recipe(self) -> Callable[[torch.device], "Models"]:
        """Makes these models anew on a device. It can be sent to another process."""
        state = self.config, self.identities, self.trust_remote_code, self.from_index, self._objects
        return partial(_replicate, *state)

    @property
    def parser(self) -> Parser:
        return self._get("parser")

    @property
    def text(self) -> TextEncoder:
        """The encoder of questions and chunks: the text model, or the joint one if the config has none."""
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
                f"this index was built with your own {role} model, {config.model}: "
                f"pass it as `{role}=` in Python"
            )
        dtype = torch.float32 if self.config.precision == "float32" else model_dtype(self.device)
        if role == "parser":
            nlp = load_pipeline(config.model, trusted=self.trust_remote_code or not self.from_index)
            return SpacyParser(nlp, config.rules == "extended")
        if role == "text":
            return SentenceEncoder.load(config, self.device, dtype, self.trust_remote_code)
        if role == "joint":
            return JOINT_BACKENDS[config.backend](config, self.device, dtype, self.trust_remote_code)
        return GROUNDING_BACKENDS[config.backend](config, self.device, dtype)

    def _admit(self, role: str, model: Model) -> None:
        check_same(role, self.identities.setdefault(role, model.identity), model.identity, "this index")
        self._loaded[role] = model


def _replicate(
    config: ModelConfig,
    identities: Identities,
    trust_remote_code: bool,
    from_index: bool,
    objects: Mapping[str, Any],
    device: torch.device,
) -> Models:
    models = Models(config, device, trust_remote_code, **objects)
    models.from_index = from_index
    models.continue_from(config, identities)
    return models


def _adopt(role: str, model: Any, config: ModelConfig) -> Model:
    """A user's object as a model. spaCy's and sentence-transformers' own classes are wrapped."""
    if role not in ROLES:
        raise InputError(f"unknown setting {role!r}: models are passed as {', '.join(ROLES)}")
    if role == "parser" and hasattr(model, "pipe_names"):
        return SpacyParser(model, config.parser.rules == "extended")
    if role == "text" and hasattr(model, "encode_document"):
        return SentenceEncoder.wrap(model, config.text)
    if not isinstance(model, ROLES[role]):
        raise InputError(
            f"`{role}` must be a mg2rag_pyg.extraction.{ROLES[role].__name__}, not {type(model).__name__}; "
            "models are named in `config`"
        )
    return model


def check_same(role: str, wanted: Mapping[str, Any], found: Mapping[str, Any], holder: str) -> None:
    """Refuse another model, even of equal width. Weights decide where they are known; else names do."""
    if wanted["fingerprint"]:
        same = _same_fingerprint(wanted["fingerprint"], found["fingerprint"] or "")
    else:
        same = all(wanted[field] == found[field] for field in ("name", "revision"))
    if not same:
        old, new = (
            f"{i['name']} ({i['fingerprint'] or i['revision'] or 'no revision'})" for i in (wanted, found)
        )
        raise ModelError(f"{holder} was made with the {role} model {old}, not with {new}")


def _same_fingerprint(one: str, other: str) -> bool:
    """After a space, a fingerprint may say how the weights are used. One that does not fits any use."""
    shorter, longer = sorted((one, other), key=len)
    return shorter == longer or shorter == longer.partition(" ")[0]

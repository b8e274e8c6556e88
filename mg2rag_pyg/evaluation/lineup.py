"""The retrievers of a comparison, labelled and checked before any index is built."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..retrieval.registry import RetrieverSpec
from ..retrieval.settings import BaselineSettings, parse_settings
from ..settings import bundled, read_settings
from .output import file_name
from .report import BASELINE

Retrievers = Sequence[RetrieverSpec] | Mapping[str, RetrieverSpec]


def line_up(retrievers: Retrievers, overrides: Mapping[str, Any]) -> dict[str, RetrieverSpec]:
    """Label -> settings or checkpoint, the baseline first. Labels that would share a file are numbered."""
    if isinstance(retrievers, Mapping):
        given = list(retrievers.items())
    else:
        listed = [retrievers] if isinstance(retrievers, str | os.PathLike) else retrievers
        given = [(_label(spec), spec) for spec in listed]
    specs: dict[str, RetrieverSpec] = {}
    for name, spec in [(BASELINE, BASELINE), *given]:
        resolved = _resolved(spec, overrides)
        if specs.get(name) != resolved:
            label, number = name, 1
            while file_name(label) in map(file_name, specs):
                label = f"{name[:90]}-{(number := number + 1)}"
            specs[label] = resolved
    if overrides and not any(
        isinstance(spec, Mapping) and overrides.keys() <= spec.keys() for spec in specs.values()
    ):
        raise InputError(f"none of the retrievers has settings to change ({', '.join(overrides)})")
    return specs


def _label(spec: RetrieverSpec) -> str:
    if isinstance(spec, Mapping):
        return str(spec.get("method", "mg2rag"))
    return Path(spec).name.removesuffix(".yaml").removesuffix(".yml") or "retriever"


def _resolved(spec: RetrieverSpec, overrides: Mapping[str, Any]) -> RetrieverSpec:
    """A checkpoint keeps the settings that it was trained with, and a baseline has none."""
    try:
        values = spec if isinstance(spec, Mapping) else read_settings(spec, "retrievers")
    except InputError:
        if Path(str(spec)).expanduser().is_dir() or (bundled("models") / str(spec)).is_dir():
            return spec
        raise
    settings = parse_settings(values, _label(spec))
    if not isinstance(settings, BaselineSettings):
        settings = parse_settings({**values, **overrides}, _label(spec))
    return settings.model_dump(mode="json")

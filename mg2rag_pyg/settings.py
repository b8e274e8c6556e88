"""Validated settings, from an object, a mapping, a YAML file or the name of a preset."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError

from .errors import InputError


def bundled(folder: str) -> Path:
    """`configs` or `models`: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).parent
    return package / folder if (package / folder).is_dir() else package.parent / folder


class _Loader(yaml.SafeLoader):
    """Refuses a name that is given twice, where PyYAML would keep only the last."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        names = [key.value for key, _ in node.value]
        for number, (key, _) in enumerate(node.value):
            if key.value in names[:number]:
                raise yaml.YAMLError(f"{key.value!r} is set twice, again on line {key.start_mark.line + 1}")
        return super().construct_mapping(node, deep)


def read_settings(source: str | os.PathLike[str], group: str) -> dict[str, Any]:
    """The mapping in a YAML file, or in the preset `configs/<group>/<source>.yaml`."""
    presets = {path.stem: path for path in sorted((bundled("configs") / group).glob("*.yaml"))}
    path = presets.get(str(source), Path(os.path.expanduser(source)))  # noqa: PTH111
    if not path.is_file():
        raise InputError(f"{str(source)!r} is neither a file nor a preset ({', '.join(presets)})")
    try:
        with path.open("rb") as file:
            values = yaml.load(file, _Loader)
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error
    if not isinstance(values, dict | None):
        raise InputError(f"{path} must hold `name: value` settings")
    return values or {}


class Settings(BaseModel):
    """Immutable settings that refuse unknown names."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @classmethod
    def parse(cls, values: Mapping[str, Any], origin: object = "settings") -> Self:
        """Validate `values`; the error names `origin` and each setting at fault."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            faults = []
            for fault in error.errors():
                name = ".".join(map(str, fault["loc"]))
                unknown = fault["type"] == "extra_forbidden"
                faults.append(f"unknown setting {name!r}" if unknown else f"{name}: {fault['msg']}")
            raise InputError(f"{origin}: {'; '.join(faults)}") from None

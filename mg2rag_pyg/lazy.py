"""Names that a package imports on first use, so that `mg2rag --help` and the readers do not import torch."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from typing import Any


def lazy_names(package: str, modules: Mapping[str, Sequence[str]]) -> Callable[[str], Any]:
    """A `__getattr__` for `package`. `modules` lists the names that each of its modules provides."""
    homes = {name: module for module, names in modules.items() for name in names}

    def find(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "`torch.jit.script` is")  # of PyG's own code, on its import
            return getattr(import_module(homes[name], package), name)

    return find

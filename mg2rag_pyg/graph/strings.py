"""One string a node, as an attribute of the graph."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from torch import Tensor

from ..errors import InputError


class Labels(np.ndarray):
    """A read-only array of strings. Unlike a list, it takes the masks with which PyG cuts a subgraph."""

    @classmethod
    def of(cls, strings: Iterable[str]) -> "Labels":
        return np.fromiter(strings, object).view(cls)

    def __getitem__(self, key: Any) -> Any:
        return super().__getitem__(key.cpu().numpy()[()] if isinstance(key, Tensor) else key)

    def __setitem__(self, key: Any, value: Any) -> None:
        raise InputError(
            "the graph's names and texts are those of the stored documents, and cannot be edited"
        )

    def __array_wrap__(self, result: Any, *context: Any) -> Any:
        return np.asarray(result)[()]  # a comparison gives a plain array

    def index(self, value: str) -> int:
        return self.tolist().index(value)


class Strings(Sequence[str]):
    """Strings that stay on the disk until they are read. `read` gives those at an array of positions."""

    def __init__(self, size: int, read: Callable[[np.ndarray], list[str]]) -> None:
        self._positions, self.read = range(size), read

    def __len__(self) -> int:
        return len(self._positions)

    def __getitem__(self, position: Any) -> Any:
        found = self.read(np.array(self._positions[position], np.int64, ndmin=1))
        return found if isinstance(position, slice) else found[0]

    def __iter__(self) -> Any:
        return iter(self[:])

    def __reduce__(self) -> tuple[Any, ...]:
        return Labels.of, (self[:],)

"""Adding up sparse values by index, at a cost that does not depend on how large the indices may be."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np


class Scratch:
    """Arrays of `size` float64 zeros, kept between uses: clearing a new one would cost more than a query."""

    def __init__(self, size: int) -> None:
        self.size, self._free = size, list[np.ndarray]()

    @contextmanager
    def borrow(self) -> Iterator[np.ndarray]:
        """One that no other thread has. Set what you touch back to zero. After an error it is dropped."""
        try:
            zeros = self._free.pop()
        except IndexError:
            zeros = np.zeros(self.size)
        yield zeros
        self._free.append(zeros)


def distinct(values: np.ndarray) -> np.ndarray:
    """`np.unique` of integers, several times as fast. It sorts `values` in place."""
    values.sort()
    return values.compress(changes(values))


def changes(values: np.ndarray) -> np.ndarray:
    """Whether each value differs from the one before it."""
    changed = np.empty(len(values), bool)
    changed[:1] = True
    np.not_equal(values[1:], values[:-1], out=changed[1:])
    return changed

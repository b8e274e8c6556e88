"""Numbering and grouping on NumPy arrays, as assembly needs them."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa


def number(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct keys, ascending, and each key's position among them. Hashing is faster than sorting."""
    encoded = pa.array(keys).dictionary_encode()
    distinct, rank = np.unique(encoded.dictionary.to_numpy(), return_inverse=True)
    return distinct, rank[encoded.indices.to_numpy()]


class Pairs(NamedTuple):
    """Input pairs, grouped where they are equal."""

    index: np.ndarray  # type: ignore[assignment]  # [2, n] the distinct pairs, ascending
    order: np.ndarray  # sorts the input
    first: np.ndarray  # [n] where each distinct pair starts in the sorted input

    @classmethod
    def of(cls, row: np.ndarray, column: np.ndarray) -> "Pairs":
        key = row.astype(np.int64) << 32 | column
        order = key.argsort()
        key = key[order]
        new = np.ones(len(key), bool)
        np.not_equal(key[1:], key[:-1], out=new[1:])
        index = key[new] >> np.array([[32], [0]])
        index &= 0xFFFFFFFF
        return cls(index, order, np.flatnonzero(new))

    def counts(self) -> np.ndarray:
        """[n] how often each distinct pair was given."""
        return np.diff(self.first, append=len(self.order))

    def reduce(self, operation: np.ufunc, values: np.ndarray) -> np.ndarray:
        """[n] the `values` of each distinct pair's inputs, combined by `operation`."""
        return operation.reduceat(values[self.order], self.first)

"""The list columns of an extraction table as flat arrays, without a copy."""

import warnings
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor

from .schema import SENTENCE_BITS

LEVELS = ("chunks", "sentences", "entities", "images", "regions")


@dataclass(frozen=True)
class Items:
    """All documents' items of one column. Document d has those from `first[d]` to `first[d + 1]`."""

    first: np.ndarray
    values: pa.Array

    @classmethod
    def of(cls, rows: pa.RecordBatch, column: str) -> "Items":
        lists = rows.column(column)
        first = lists.offsets.to_numpy() if len(lists) else np.zeros(1, np.int64)
        return cls(first - first[0] if first[0] else first, lists.values[first[0] : first[-1]])

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, field: str) -> np.ndarray:
        return self.values.field(field).to_numpy(zero_copy_only=False)

    def per_item(self, per_document: np.ndarray) -> np.ndarray:
        return per_document.repeat(np.diff(self.first))

    @property
    def document(self) -> np.ndarray:
        return self.per_item(np.arange(len(self.first) - 1))

    def refers(self, field: str, target: "Items") -> np.ndarray:
        """A field that numbers `target`'s items within a document, renumbered across all documents."""
        numbers = self.per_item(target.first[:-1])
        numbers += self[field]
        return numbers


def sentence_places(rows: pa.RecordBatch) -> tuple[np.ndarray, np.ndarray]:
    """[S] each sentence's chunk, and its bit in a set of that chunk's sentences."""
    chunk = Items.of(rows, "sentences").refers("chunk", Items.of(rows, "chunks"))
    place = np.arange(len(chunk)) - np.flatnonzero(np.diff(chunk, prepend=-1))[chunk]
    return chunk, (1 << place % SENTENCE_BITS).astype(np.int32)


def vectors(rows: pa.RecordBatch, level: str, space: str) -> Tensor | None:
    """[items, width] a level's vectors, as a view of the table. None if the level is empty, or left out."""
    items, own = Items.of(rows, level), Items.of(rows, f"{level}_{space}")
    if not len(items) or ((level, space) == ("sentences", "joint") and not np.diff(own.first).all()):
        return None
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # Arrow calls all memory read-only
        return torch.from_numpy(own.values.to_numpy()).view(len(items), -1)


def strings(values: pa.Array, rows: np.ndarray) -> list[str]:
    """`values[rows]`. This is several times as fast as Arrow's `to_pylist`."""
    return values.take(rows).to_numpy(zero_copy_only=False).tolist()

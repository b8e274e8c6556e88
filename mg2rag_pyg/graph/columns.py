"""The list columns of an extraction table as flat arrays, without a copy."""

import warnings
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor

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
        return cls(first - first[0], lists.values[first[0] : first[-1]])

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
        return self[field] + self.per_item(target.first[:-1])


def vector_tables(rows: pa.RecordBatch, joint: bool) -> dict[str, Tensor]:
    """`Graph`'s vector fields, as views of the table. With `joint` off, that space is left empty."""
    tables = {}
    for column in (name for name in rows.schema.names if name.endswith(("_text", "_joint"))):
        level, space = column.split("_")
        count = len(Items.of(rows, level))
        if count == 0 or (space == "joint" and not joint):
            tables[column] = torch.empty(0, 0, dtype=torch.float16)
            continue
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # read-only, and never written
            tables[column] = torch.from_numpy(Items.of(rows, column).values.to_numpy()).view(count, -1)
    return tables

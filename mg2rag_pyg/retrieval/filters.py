"""Which documents a search may return."""

import json
from collections.abc import Callable, Collection, Mapping
from functools import cached_property
from typing import Any, TypeAlias

import torch
from torch import Tensor

from ..errors import InputError
from ..storage.snapshot import Snapshot

Where: TypeAlias = Mapping[str, Any] | Callable[[dict[str, Any]], bool]
"""Metadata values that must all hold (a list or set offers a choice), or a test of a document's metadata."""


def as_ids(ids: Collection[str | int] | str | int) -> set[str]:
    """One id stands for itself, not for its characters."""
    return {str(id) for id in ([ids] if isinstance(ids, str | int) else ids)}


class Filters:
    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot

    @cached_property
    def ids(self) -> list[str]:
        return self.snapshot.rows["id"].to_pylist()

    @cached_property
    def _metadata(self) -> tuple[list[dict[str, Any]], Tensor]:
        """The distinct records, and which one each document has."""
        column = self.snapshot.rows["metadata"].dictionary_encode()
        return list(map(json.loads, column.dictionary.to_pylist())), torch.tensor(
            column.indices.to_numpy()
        ).long()

    def allowed(self, where: Where | None, ids: Collection[str] | None) -> Tensor | None:
        """[C] the chunks of the documents that pass both filters, or None if there is no filter."""
        if where is None and ids is None:
            return None
        passes = torch.ones(len(self.snapshot.rows), dtype=torch.bool)
        if ids is not None:
            wanted = as_ids(ids)
            passes &= torch.tensor([id in wanted for id in self.ids], dtype=torch.bool)
        if where is not None:
            if not (callable(where) or isinstance(where, Mapping)):
                raise InputError(f"`where` must be a mapping or a function, not {type(where).__name__}")
            records, record = self._metadata
            found = [bool(where(dict(r))) if callable(where) else _holds(where, r) for r in records]
            passes &= torch.tensor(found, dtype=torch.bool)[record]
        return passes[self.snapshot.graph.chunk_document]


def _holds(where: Mapping[str, Any], metadata: Mapping[str, Any]) -> bool:
    def choices(value: Any) -> Collection[Any]:
        return list(value) if isinstance(value, list | tuple | set | frozenset) else [value]

    return all(
        name in metadata and any(value in choices(wanted) for value in choices(metadata[name]))
        for name, wanted in where.items()
    )

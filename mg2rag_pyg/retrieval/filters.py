"""Which documents a search may return."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from difflib import get_close_matches
from functools import cached_property, lru_cache
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor

from ..documents.values import clean_text
from ..errors import InputError
from ..graph.columns import Items
from ..storage.snapshot import Snapshot
from .metadata_column import Column

Where: TypeAlias = Mapping[str, Any] | Callable[[dict[str, Any]], bool]
"""Conditions on metadata that must all hold, or a test of a document's metadata.

A condition is a value, a list or set that offers a choice, or comparisons: `{">=": 2020, "<": 2023}`.
"""

_WORDS = {"eq": "=", "in": "=", "ne": "!=", "nin": "!=", "lt": "<", "lte": "<=", "gt": ">", "gte": ">="}
_OPERATORS = {"==": "=", **{sign: sign for sign in _WORDS.values()}, **_WORDS}
_OPERATORS |= {f"${word}": sign for word, sign in _WORDS.items()}


class Filters:
    """Metadata is indexed when a filter first names it, and the last conditions' masks are kept."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.rows = snapshot.rows
        self._columns: dict[str, Column] = {}
        self._remembered: Callable[..., np.ndarray] = lru_cache(32)(_passing)

    @cached_property
    def ids(self) -> list[str]:
        return self.rows["id"].to_pylist()

    def allowed(self, where: Where | None, ids: Collection[str] | None) -> Tensor | None:
        """[C] the chunks of the documents that pass both filters, or None if there is no filter."""
        if where is None and ids is None:
            return None
        if not (where is None or callable(where) or isinstance(where, Mapping)):
            raise InputError(f"`where` must be a mapping or a function, not {type(where).__name__}")
        passes = np.ones(len(self.rows), bool) if ids is None else self._with_ids(ids)
        if where is not None and len(self.rows):
            passes &= self._with_metadata(where)[self._metadata[1]]
        return torch.from_numpy(passes[self._chunk_document])

    def _with_ids(self, ids: Collection[str] | str) -> np.ndarray:
        """[documents]. One id stands for itself, not for its characters."""
        passes = np.zeros(len(self.rows), bool)
        try:
            passes[[self._row_of[str(id)] for id in _choices(ids)]] = True
        except KeyError as error:
            raise InputError(f"no document has the id {error}; `mg2rag info --ids` lists the ids") from None
        return passes

    def _with_metadata(self, where: Where) -> np.ndarray:
        """[records] which of the distinct metadata records pass."""
        records = self._metadata[0]
        if callable(where):
            return np.array([bool(where(dict(record))) for record in records], bool)
        passes = np.ones(len(records), bool)
        for name, condition in where.items():
            column = self._column(str(name))
            for operator, operand in _comparisons(name, condition):
                choices, find = _choices(operand), _passing
                with suppress(TypeError):  # an object as a value cannot be hashed
                    choices, find = frozenset(choices), self._remembered
                passes &= find(column, operator, choices)
        return passes

    def _column(self, name: str) -> Column:
        """The values under `name`. A document that lacks it as spelled gives those of a like name."""
        if name not in self._columns:
            spellings = self._spellings.get(_plain(name))
            if not spellings:
                known = sorted(min(own) for own in self._spellings.values())
                shown = get_close_matches(name, known) or known[:20]
                hint = f"try {', '.join(map(repr, shown))}" if shown else "they have no metadata"
                raise InputError(f"no document has the metadata {name!r}: {hint}")
            cells: dict[int, Any] = {}
            for spelling in sorted(spellings, key=lambda spelling: spelling == name):
                cells |= self._cells[spelling]
            self._columns[name] = Column(name, cells.items(), len(self._metadata[0]))
        return self._columns[name]

    @cached_property
    def _row_of(self) -> dict[str, int]:
        return {id: row for row, id in enumerate(self.ids)}

    @cached_property
    def _chunk_document(self) -> np.ndarray:
        return Items.of(self.rows, "chunks").document

    @cached_property
    def _metadata(self) -> tuple[list[dict[str, Any]], np.ndarray]:
        """The distinct records, and which one each document has."""
        column = self.rows["metadata"].dictionary_encode()
        records = json.loads(f"[{','.join(column.dictionary.to_pylist())}]")
        return records, column.indices.to_numpy().astype(np.int64)

    @cached_property
    def _cells(self) -> dict[str, dict[int, Any]]:
        """Name -> record -> value."""
        cells: dict[str, dict[int, Any]] = defaultdict(dict)
        for number, record in enumerate(self._metadata[0]):
            for name, value in _fields(record):
                cells[name][number] = value
        return cells

    @cached_property
    def _spellings(self) -> dict[str, list[str]]:
        spellings = defaultdict(list)
        for name in self._cells:
            spellings[_plain(name)].append(name)
        return spellings


def _passing(column: Column, operator: str, choices: Collection[Any]) -> np.ndarray:
    """[records] which meet one comparison. One that lacks the name meets none."""
    if operator not in ("=", "!="):
        if len(choices) != 1:
            raise InputError(f"{column.name} {operator} takes one number or date, not {len(choices)}")
        return column.records(column.compared(operator, *choices))
    equal = column.records([position for wanted in choices for position in column.equal(wanted)])
    return equal if operator == "=" else column.present & ~equal


def _comparisons(name: str, condition: Any) -> list[tuple[str, Any]]:
    """(operator, operand) for each. A mapping with no operator is a value, to be matched whole."""
    if isinstance(condition, range) and condition.step == 1:
        return [(">=", condition.start), ("<", condition.stop)]
    if not isinstance(condition, Mapping):
        return [("=", condition)]
    if not any(key in _OPERATORS or not str(key)[:1].isalnum() for key in condition):
        return [("=", [condition])]
    if unknown := [key for key in condition if key not in _OPERATORS]:
        raise InputError(f"where[{name!r}]: {unknown[0]!r} is not one of =, !=, <, <=, > and >=")
    return [(_OPERATORS[key], operand) for key, operand in condition.items()]


def _choices(value: Any) -> Collection[Any]:
    if hasattr(value, "tolist"):  # NumPy, pandas and torch
        value = value.tolist()
    if isinstance(value, str | bytes | Mapping) or not isinstance(value, Iterable):
        return [value]
    return value if isinstance(value, Collection) else list(value)


def _fields(record: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """(name, value), also of nested objects: `author.name`."""
    for name, value in record.items():
        yield prefix + name, value
        if isinstance(value, dict):
            yield from _fields(value, f"{prefix}{name}.")


def _plain(name: str) -> str:
    """`Release Date`, `release_date` and `releaseDate` are one name."""
    return re.sub(r"[\s_-]", "", clean_text(name).casefold())

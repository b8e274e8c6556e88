"""What a commit holds, by id and by source. Only the entries that are asked for become Python objects."""

from bisect import bisect_left
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ..extraction.schema import SCHEMA
from ..graph.columns import Items
from .segments import among, listing_of


class Label(NamedTuple):
    """All that an index knows of a document without its row. `metadata` is JSON."""

    digest: str
    source: str
    metadata: str


def strings_of(values: Collection[str]) -> pa.Array:
    return pa.array(values, pa.large_string())


def table_of(labels: Mapping[str, Label]) -> pa.Table:
    """The `LABELS` columns of a listing."""
    columns = {name: [getattr(label, name) for label in labels.values()] for name in Label._fields}
    return pa.table({name: strings_of(own) for name, own in {"id": list(labels), **columns}.items()})


class Labels(Mapping[str, Label]):
    """The label of each document in some `segments`, which are each sorted by id."""

    def __init__(self, segments: Sequence[pa.RecordBatch]) -> None:
        self._columns = [[rows[name] for name in ("id", *Label._fields)] for rows in segments]
        listed = segments or [pa.RecordBatch.from_pylist([], SCHEMA)]
        self.listing = pa.concat_tables(listing_of(rows, number) for number, rows in enumerate(listed))

    def __getitem__(self, id: str) -> Label:
        for ids, *columns in self._columns:
            row = bisect_left(ids, id, key=pa.LargeStringScalar.as_py)
            if row < len(ids) and ids[row].as_py() == id:
                return Label(*(column[row].as_py() for column in columns))
        raise KeyError(id)

    def __iter__(self) -> Iterator[str]:
        return iter(self.listing["id"].to_pylist())

    def __len__(self) -> int:
        return len(self.listing)

    def without(self, ids: Collection[str]) -> pa.Table:
        """The listing of all other documents."""
        if not ids:
            return self.listing
        return self.listing.filter(~among(self.listing["id"], strings_of(ids)))


class IdsBySource(Mapping[str, set[str]]):
    """The ids of each source's documents in a listing."""

    def __init__(self, listing: pa.Table) -> None:
        self._listing = listing

    @cached_property
    def _sources(self) -> pa.DictionaryArray:
        return self._listing["source"].combine_chunks().dictionary_encode()

    @cached_property
    def _number(self) -> dict[str, int]:
        return {source: number for number, source in enumerate(self._sources.dictionary.to_pylist())}

    @cached_property
    def _grouped(self) -> Items:
        """The ids, by the number of their source."""
        number = self._sources.indices.to_numpy()
        ids = self._listing["id"].take(number.argsort(kind="stable")).combine_chunks()
        return Items(np.append(0, np.bincount(number).cumsum()), ids)

    def __getitem__(self, source: str) -> set[str]:
        first, number = self._grouped.first, self._number[source]
        return set(self._grouped.values[first[number] : first[number + 1]].to_pylist())

    def __contains__(self, source: object) -> bool:
        return source in self._number

    def __iter__(self) -> Iterator[str]:
        return iter(self._number)

    def __len__(self) -> int:
        return len(self._number)

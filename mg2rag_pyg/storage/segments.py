"""Choosing rows from many files, and joining them into one file that may be larger than the memory.

A segment is an Arrow file of rows that never changes: a commit's, or an entry of the journal. A listing is a
small table that says where each document's row is. An update works on listings, and reads rows in blocks.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..extraction.config import ParserConfig
from ..extraction.schema import SCHEMA, VECTOR_COLUMNS
from ..graph.columns import Items
from .migration import complete_rows
from .rows_file import map_file, read_rows, write_rows

LABELS = ["id", "digest", "source", "metadata"]
"""The columns of a row that its listing overrides: it may have been extracted under other ones."""

BLOCK = 8192  # documents whose rows are read at a time


def listing_of(rows: pa.RecordBatch, segment: int) -> pa.Table:
    """Each row's `LABELS` and place, whether it has `joint` text, its number of `images` and text `bytes`."""
    return pa.table(
        {
            **{name: rows[name] for name in LABELS},
            "segment": np.full(len(rows), segment),
            "row": np.arange(len(rows)),
            "joint": rows["chunks_joint"].is_valid(),
            "images": pc.list_value_length(rows["images"]),
            "bytes": pc.binary_length(rows["text"]),
        }
    )


def without_joint(listing: pa.Table) -> pa.Table:
    return listing.filter(pc.invert(listing["joint"]))


def among(column: pa.ChunkedArray, values: pa.Array | pa.ChunkedArray) -> np.ndarray:
    """Whether each cell is one of the `values`."""
    return np.asarray(pc.is_in(column, values))


@dataclass(frozen=True)
class Selection:
    """The rows that a `listing` names, in its order. `segments` are files, or their mapped rows."""

    listing: pa.Table
    segments: Mapping[int, Path | pa.RecordBatch]

    def __getitem__(self, span: slice) -> "Selection":
        """A part that refers to no other segment or row, and so can be sent to a worker."""
        listing = self.listing.slice(span.start, span.stop - span.start)
        used = {number: self.segments[number] for number in listing["segment"].unique().to_pylist()}
        return Selection(listing.take(np.arange(len(listing))), used)

    def blocks(self) -> Iterator["Selection"]:
        return (self[first : first + BLOCK] for first in range(0, len(self.listing), BLOCK))

    def _by_segment(self) -> Iterator[tuple[pa.RecordBatch, np.ndarray, np.ndarray]]:
        """For each segment: its rows, which of them are chosen, and their places in the listing."""
        segment, row = self.listing["segment"].to_numpy(), self.listing["row"].to_numpy()
        order = segment.argsort(kind="stable")
        numbers, starts = np.unique(segment[order], return_index=True)
        for number, place in zip(numbers, np.split(order, starts[1:]), strict=False):
            source = self.segments[number]
            yield read_rows(source) if isinstance(source, Path) else source, row[place], place

    def read(self, columns: Sequence[str] = tuple(SCHEMA.names)) -> pa.Table:
        """A copy of the rows, in memory."""
        parts = [(rows.select(columns).take(row), place) for rows, row, place in self._by_segment()]
        batches, places = zip(*parts, strict=True)
        table = pa.Table.from_batches([batch.replace_schema_metadata() for batch in batches])
        table = table.take(np.concatenate(places).argsort())
        for name in set(LABELS) & set(columns):
            table = table.set_column(columns.index(name), name, self.listing[name])
        return table

    def write(self, path: Path, parser: ParserConfig) -> None:
        """Write the rows as one file. `parser` completes those of format 1.

        Arrow writes a batch only whole, and most of a batch is vectors. So it is written with zeros in
        their place, which take no memory, and those are then overwritten a block at a time.
        """
        others = [name for name in SCHEMA.names if name not in ("words", *VECTOR_COLUMNS)]
        columns = _joined((block.read(["words"]) for block in self.blocks()), ["words"])  # the largest first
        columns |= _joined((complete_rows(block.read(others), parser) for block in self.blocks()), others)
        lengths = self._vector_lengths()
        columns |= zip(VECTOR_COLUMNS, map(_blank_vectors, lengths), strict=True)
        write_rows(path, pa.record_batch([columns.pop(name) for name in SCHEMA.names], schema=SCHEMA))
        pa.default_memory_pool().release_unused()
        starts = _vector_starts(path)
        with path.open("r+b", buffering=2**20) as file:
            for column, start in starts.items():
                file.seek(start)
                for block in self.blocks():
                    file.writelines(cell.data for cell in block._vectors(column))

    def _vector_lengths(self) -> np.ndarray:
        """[vector columns, rows] the `_cell_lengths`."""
        lengths = np.empty((len(VECTOR_COLUMNS), len(self.listing)), np.int64)
        for rows, row, place in self._by_segment():
            for own, column in zip(lengths, VECTOR_COLUMNS, strict=True):
                own[place] = _cell_lengths(rows, column, row)
        return lengths

    def _vectors(self, column: str) -> list[np.ndarray]:
        """Each row's cell of a vector column, as a view of its segment."""
        cells = [np.empty(0)] * len(self.listing)
        for rows, row, place in self._by_segment():
            items = Items.of(rows, column)
            values = items.values.to_numpy()
            lengths = _cell_lengths(rows, column, row).clip(min=0)
            for own, start, length in zip(place, items.first[row], lengths, strict=True):
                cells[own] = values[start : start + length]
        return cells


def _cell_lengths(rows: pa.RecordBatch, column: str, row: np.ndarray) -> np.ndarray:
    """How many numbers these rows have in a vector column, or -1 where it is null."""
    first, present = Items.of(rows, column).first, np.asarray(rows[column].is_valid().take(row))
    return np.where(present, first[row + 1] - first[row], -1)


def _joined(tables: Iterable[pa.Table], names: Sequence[str]) -> dict[str, pa.Array]:
    """Each column of the tables, end to end. Its parts are freed before the next is joined."""
    parts: dict[str, list[pa.Array]] = {name: [] for name in names}
    for table in tables:
        for name in names:
            parts[name] += table[name].chunks
    columns = {}
    for name in names:
        columns[name] = pa.chunked_array(parts.pop(name), SCHEMA.field(name).type).combine_chunks()
        pa.default_memory_pool().release_unused()
    return columns


def _blank_vectors(lengths: np.ndarray) -> pa.Array:
    """A vector column of zeros. The system gives no memory to zeros that are never written to."""
    first = np.append(0, lengths.clip(min=0).cumsum())
    return pa.LargeListArray.from_arrays(first, np.zeros(first[-1], np.float16), mask=pa.array(lengths < 0))


def _vector_starts(path: Path) -> dict[str, int]:
    """The position in the file of each vector column that is not empty."""
    rows = pa.ipc.open_file(data := map_file(path)).get_batch(0)
    values = {column: rows[column].values for column in VECTOR_COLUMNS}
    return {column: own.buffers()[1].address - data.address for column, own in values.items() if len(own)}

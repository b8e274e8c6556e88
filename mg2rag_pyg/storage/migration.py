"""Reading the rows of an index of format 1. Its graph is assembled anew from them, with no model."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..extraction.config import ParserConfig
from ..extraction.schema import SCHEMA, SPELLINGS, Role
from ..extraction.spellings import add_spellings
from ..graph.columns import Items

_BATCH = 1024  # rows that are Python objects at a time


def upgrade_rows(rows: pa.RecordBatch) -> pa.RecordBatch:
    """Rows of any format as those of the present one. Columns that did not change are not copied."""
    if "links" in rows.schema.names:
        return rows
    topics = Items.of(rows, "topics")
    columns = dict(zip(rows.schema.names, rows.columns, strict=True)) | {
        "topics": _lists("topics", topics.first, entity=topics["entity"], role=Role.TITLE - topics["kind"]),
        "links": pa.array([[]] * len(rows), SCHEMA.field("links").type),
        "names": _every_name(rows),
        "names_joint": rows["entities_joint"],
        **{name: pa.nulls(len(rows), SCHEMA.field(name).type) for name in SPELLINGS},
    }
    return pa.record_batch(
        [columns[name] for name in SCHEMA.names], SCHEMA.names, metadata=rows.schema.metadata
    )


def complete_rows(table: pa.Table, parser: ParserConfig) -> pa.Table:
    """The rows with the spellings that those of format 1 lack.

    This reads all of their text, so it is left to the first commit, and an index opens without it.
    """
    if not table["literals"].null_count:
        return table
    lacks = table["literals"].is_null()
    lacking = table.filter(lacks)
    parts = [
        add_spellings(lacking[first : first + _BATCH], parser) for first in range(0, len(lacking), _BATCH)
    ]
    return pa.concat_tables([table.filter(pc.invert(lacks)), *parts]).sort_by("id")


def _every_name(rows: pa.RecordBatch) -> pa.Array:
    """In format 1, a row with any text in the joint space has a vector for each of its entities."""
    count = np.diff(Items.of(rows, "entities").first) * np.asarray(rows["entities_joint"].is_valid())
    first = np.concatenate([[0], count.cumsum()])
    return _lists("names", first, entity=np.arange(first[-1]) - first[:-1].repeat(count))


def _lists(column: str, first: np.ndarray, **fields: np.ndarray) -> pa.Array:
    """A column of lists, where row d has the items from `first[d]` to `first[d + 1]`."""
    item = SCHEMA.field(column).type.value_type
    values = [pa.array(fields[field.name], field.type) for field in item]
    return pa.LargeListArray.from_arrays(first, pa.StructArray.from_arrays(values, fields=list(item)))

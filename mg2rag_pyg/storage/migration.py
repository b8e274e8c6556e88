"""Reading the rows of an index of format 1. Its graph is assembled anew from them, with no model."""

import numpy as np
import pyarrow as pa

from ..extraction.schema import SCHEMA, Role
from ..graph.columns import Items


def upgrade_rows(rows: pa.RecordBatch) -> pa.RecordBatch:
    """Rows of any format as those of the present one. Columns that did not change are not copied."""
    if "links" in rows.schema.names:
        return rows
    topics = Items.of(rows, "topics")
    columns = dict(zip(rows.schema.names, rows.columns, strict=True)) | {
        "topics": _lists("topics", topics.first, entity=topics["entity"], role=Role.TITLE - topics["kind"]),
        "links": pa.array([[]] * len(rows), SCHEMA.field("links").type),
    }
    return pa.record_batch(
        [columns[name] for name in SCHEMA.names], SCHEMA.names, metadata=rows.schema.metadata
    )


def _lists(column: str, first: np.ndarray, **fields: np.ndarray) -> pa.Array:
    """A column of lists, where row d has the items from `first[d]` to `first[d + 1]`."""
    item = SCHEMA.field(column).type.value_type
    values = [pa.array(fields[field.name], field.type) for field in item]
    return pa.LargeListArray.from_arrays(first, pa.StructArray.from_arrays(values, fields=list(item)))

"""Checking what was read from disk. A checksum catches damage, but a stranger can write a matching one.

Arrow and torch's sparse kernels trust their indices, so each is checked here first, in one pass an array.
Every failure is a `ValueError`.
"""

import numpy as np
import pyarrow as pa
from torch_geometric.data import HeteroData

from ..extraction.schema import SCHEMA, SPELLINGS
from ..graph.columns import LEVELS, Items
from ..graph.schema import CHUNK, ENTITY, IMAGE
from ..graph.validate import check_graph

# A field of a row's items -> the list of that row which it numbers.
_TARGETS = {
    "chunk": "chunks",
    "sentence": "sentences",
    "image": "images",
    "region": "regions",
    **dict.fromkeys(("entity", "head", "tail"), "entities"),
}


def _require(holds: object, name: str) -> None:
    if not holds:
        raise ValueError(f"{name} is out of range or of the wrong shape")


def check_rows(rows: pa.RecordBatch) -> None:
    """The rows follow `SCHEMA`, and their items refer only to items of the same row."""
    _require(rows.schema.equals(SCHEMA), "the schema")
    _require(all(np.diff(Items.of(rows, level).first).all() for level in LEVELS[:2]), "chunks")
    for column in SCHEMA:
        may_wait = column.name.endswith("_joint") or column.name in SPELLINGS
        _require(may_wait or not rows[column.name].null_count, column.name)
        if not (pa.types.is_large_list(column.type) and pa.types.is_struct(column.type.value_type)):
            continue
        items = Items.of(rows, column.name)
        filled = np.flatnonzero(np.diff(items.first))
        for field in column.type.value_type.names if len(items) else ():
            name = f"{column.name}.{field}"
            _require(field == "page" or not items.values.field(field).null_count, name)
            if field in _TARGETS:
                highest = np.maximum.reduceat(items[field], items.first[filled])
                count = np.diff(Items.of(rows, _TARGETS[field]).first)[filled]
                _require(items[field].min() >= 0 and (highest < count).all(), name)


def check_fit(graph: HeteroData, rows: pa.RecordBatch) -> None:
    """The graph is sound, and points only at what these rows have."""
    check_graph(graph)
    for name, index, end in (
        ("chunk.document", graph[CHUNK].document, len(rows)),
        ("image.document", graph[IMAGE].document, len(rows)),
        ("relation_document", graph.relation_document, len(rows)),
        ("stated_document", getattr(graph, "stated_document", np.empty(0)), len(rows)),
        ("name_row", graph[ENTITY].name_row, len(Items.of(rows, "entities"))),
    ):
        _require(not len(index) or index.max() < end, name)
    for name in ("naming_key", "term_literals"):
        _require(name in graph or rows["namings"].null_count, name)
    _require(len(graph.relation_head) == len(Items.of(rows, "relations")), "relation_head")

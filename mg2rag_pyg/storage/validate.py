"""Checking what was read from disk. A checksum catches damage, but a stranger can write a matching one.

Arrow and torch's sparse kernels trust their indices, so each is checked here first, in one pass an array.
Every failure is a `ValueError`.
"""

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor

from ..extraction.schema import SCHEMA
from ..graph.columns import LEVELS, Items
from ..graph.graph import TITLE, Graph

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
    rows.validate(full=True)
    _require(all(np.diff(Items.of(rows, level).first).all() for level in LEVELS[:2]), "chunks")
    for column in SCHEMA:
        _require(column.name.endswith("_joint") or not rows[column.name].null_count, column.name)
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


def check_graph(graph: Graph, rows: pa.RecordBatch) -> None:
    """The tensors have the types and shapes that the rows imply, and index only what exists."""
    chunks, sentences, spellings, images, regions = (len(Items.of(rows, level)) for level in LEVELS)
    entities, terms, postings = graph.entity_key.numel(), graph.term_key.numel(), graph.posting_key.numel()
    contexts, relations = graph.context_index.numel() // 2, graph.relation_index.numel() // 2

    def check(name: str, length: int, dtype: torch.dtype = torch.int64) -> Tensor:
        tensor: Tensor = getattr(graph, name)
        _require(tensor.dtype == dtype and tensor.shape == (length,), name)
        return tensor

    def within(name: str, index: Tensor, bound: int, ascending: bool = False) -> None:
        values = index.numpy()
        _require(not len(values) or (values.min() >= 0 and int(values.max()) < bound), name)
        _require(not ascending or (values[:-1] <= values[1:]).all(), name)

    for name, length, bound, ascending in (
        ("chunk_document", chunks, len(rows), True),
        ("sentence_chunk", sentences, chunks, True),
        ("image_document", images, len(rows), True),
        ("region_image", regions, images, True),
        ("entity_row", entities, spellings, False),
        ("term_ptr", terms + 1, postings + 1, True),
        ("posting_key", postings, terms * chunks, True),
    ):
        within(name, check(name, length), bound, ascending)
    for name, height, width in (
        ("placement_index", chunks, images),
        ("context_index", chunks, entities),
        ("relation_index", entities, entities),
        ("mention_index", sentences, entities),
        ("grounding_index", regions, entities),
    ):
        index = getattr(graph, name)
        _require(index.dtype == torch.int64 and index.ndim == 2 and len(index) == 2, name)
        within(name, index[0], height, ascending=True)
        within(name, index[1], width)
    for name, length in (("entity_role", entities), ("context_role", contexts)):
        within(name, check(name, length, torch.int8), TITLE + 1)
    for name, length, dtype in (
        ("entity_key", entities, torch.int64),
        ("term_key", terms, torch.int64),
        ("context_sentences", contexts, torch.int32),
        ("posting_sentences", postings, torch.int32),
        ("relation_count", relations, torch.float32),
        ("grounding_confidence", graph.grounding_index.size(1), torch.float32),
        ("posting_weight", postings, torch.float32),
    ):
        values = check(name, length, dtype).numpy()
        _require(dtype != torch.float32 or np.isfinite(values).all(), name)
    for space in ("_text", "_joint"):
        tables = (getattr(graph, name) for name in SCHEMA.names if name.endswith(space))
        widths = {table.size(1) for table in tables if len(table)}
        _require(len(widths) <= 1 and 0 not in widths, f"*{space}")

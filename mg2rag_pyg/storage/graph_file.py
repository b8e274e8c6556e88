"""The graph's file. Its vectors stay in the documents file."""

from dataclasses import fields
from pathlib import Path

import pyarrow as pa
from safetensors.torch import load_file, save_file
from torch import Tensor

from ..extraction.schema import SCHEMA
from ..graph import Graph, assemble
from .validate import check_graph

STRUCTURE = [field.name for field in fields(Graph) if field.name not in SCHEMA.names]


def write_graph(path: Path, rows: pa.RecordBatch, joint: bool) -> None:
    graph = assemble(rows, joint)
    save_file({name: getattr(graph, name) for name in STRUCTURE}, path)


def read_graph(path: Path, rows: pa.RecordBatch, vectors: dict[str, Tensor]) -> Graph:
    graph = Graph(**load_file(path), **vectors)
    check_graph(graph, rows)
    return graph

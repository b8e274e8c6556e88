"""The graph's file: every tensor of the assembled `HeteroData`, under `<node or edge type>/<attribute>`."""

from collections.abc import Mapping
from pathlib import Path

import pyarrow as pa
import torch
from safetensors.torch import save_file
from torch_geometric.data import HeteroData

from ..graph.assemble import add_postings, incidence, nodes_and_edges
from ..graph.columns import LEVELS, Items
from ..graph.schema import CHUNK, ENTITY, IMAGE
from .capacity import release_memory
from .rows_file import read_rows


def write_graph(path: Path, rows_file: Path) -> None:
    """Assemble the graph of a file's rows, and store it. An incidence matrix is stored as its indices."""
    graph = nodes_and_edges(read_rows(rows_file))
    release_memory()
    add_postings(graph, read_rows(rows_file))  # mapped anew, which frees what the first step read
    tensors = {}
    owners = ["", *graph.node_types, *map(",".join, graph.edge_types)]
    for owner, store in zip(owners, graph.stores, strict=True):
        for name, value in store.items():
            if isinstance(value, torch.Tensor):
                tensors[f"{owner}/{name}"] = value.indices() if value.is_sparse else value
    save_file({name: value.contiguous() for name, value in tensors.items()}, path)


def stored_graph(stored: Mapping[str, torch.Tensor], rows: pa.RecordBatch) -> HeteroData:
    """What `assemble(rows)` gave, from its file's tensors. It is not yet checked."""
    graph, tensors = HeteroData(), dict(stored)
    chunks, sentences, _, images, regions = (len(Items.of(rows, level)) for level in LEVELS)
    entities = tensors[f"{ENTITY}/key"].numel()
    for kind, count in ((CHUNK, chunks), (IMAGE, images), (ENTITY, entities)):
        graph[kind].num_nodes = count
    for name, count in (("/sentence_incidence", sentences), ("/region_incidence", regions)):
        if tensors[name].dtype != torch.int64 or tensors[name].dim() != 2:
            raise ValueError(f"{name} is not an index")
        tensors[name] = incidence(tensors[name], count, entities)
    for path_in_graph, value in sorted(tensors.items()):
        owner, name = path_in_graph.split("/")
        store = graph[tuple(owner.split(",")) if "," in owner else owner] if owner else graph
        store[name] = value
    return graph

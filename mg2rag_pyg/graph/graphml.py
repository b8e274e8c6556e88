"""The graph as a GraphML file, for Gephi, Cytoscape, NetworkX or Neo4j."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from torch import Tensor
from torch_geometric.data import HeteroData

from .schema import RELATED, edge_types, node_ranges

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_INTERNAL = {"key", "name_row", "parsed_role", "sentences", "about"}


def write_graphml(graph: HeteroData, path: str | os.PathLike[str]) -> None:
    """Write every node and edge with its `type`, and with its attributes that are one number or string.

    A node's id is its type and number, such as `chunk:0`. `edge_weight` is written as `weight`. A
    semantic edge has the `predicate` of each relation from its source to its target, joined by " | ".
    """
    import networkx

    out = networkx.MultiDiGraph()
    for kind, nodes in node_ranges(graph).items():
        for number, values in enumerate(_records(graph[kind], len(nodes))):
            label = values.get("name") or values.get("title") or f"{kind} {number}"
            out.add_node(f"{kind}:{number}", **{**values, "type": kind, "label": label})
    count, predicates = 0, _predicates(graph)
    for source, relation, target in edge_types(graph):
        edges = graph[source, relation, target]
        for i, j, values in zip(*edges.edge_index.tolist(), _records(edges, edges.num_edges), strict=True):
            values |= {"weight": values.pop("edge_weight", 1.0), "type": relation}
            if (source, relation, target) == RELATED:
                values["predicate"] = _NOT_XML.sub("\ufffd", " | ".join(predicates.get((i, j), ())))
            out.add_edges_from([(f"{source}:{i}", f"{target}:{j}", count := count + 1, values)])
    networkx.write_graphml(out, path)


def _predicates(graph: HeteroData) -> dict[tuple[int, int], dict[str, None]]:
    between: dict[tuple[int, int], dict[str, None]] = {}
    pairs = zip(graph.relation_head.tolist(), graph.relation_tail.tolist(), strict=True)
    for pair, predicate in zip(pairs, graph.relation_predicate, strict=True):
        between.setdefault(pair, {})[predicate] = None
    return between


def _records(store: Mapping[str, Any], size: int) -> Iterator[dict[str, Any]]:
    columns = {}
    for name, values in store.items():
        if isinstance(values, Tensor) and values.shape == (size,) and name not in _INTERNAL:
            columns[name] = values.tolist()
        elif isinstance(values, Sequence | np.ndarray) and len(values) == size:
            columns[name] = [_NOT_XML.sub("\ufffd", str(value)) for value in values]
    for row in range(size):
        yield {name: values[row] for name, values in columns.items()}

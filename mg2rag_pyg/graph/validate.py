"""Checking a graph that was read from disk or edited. Sparse kernels trust their indices, so we must not."""

from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import HeteroData
from torch_geometric.typing import EdgeType

from ..errors import InputError
from .schema import (
    CHUNK,
    ENTITY,
    IMAGE,
    MENTIONED_IN,
    MENTIONS,
    NODE_TYPES,
    VECTORS,
    Naming,
    Role,
    node_ranges,
    posting_stride,
    store_of,
)


class _Checked:
    """The attributes of one node type or edge type, or of the graph itself."""

    def __init__(self, graph: HeteroData, owner: str | EdgeType | None) -> None:
        self.store, self.path = store_of(graph, owner), "graph" if owner is None else f"graph[{owner!r}]"
        self.device = getattr(store_of(graph, CHUNK).get("document"), "device", None)

    def require(self, holds: Any, name: str, fault: str) -> None:
        if not holds:
            raise InputError(f"{self.path}.{name} {fault}")

    def tensor(self, name: str, dtype: torch.dtype | None, *shape: int | None) -> Tensor:
        """The attribute, if it has this type (None: any floating one) and shape (None: any size)."""
        value = self.store.get(name)
        self.require(isinstance(value, Tensor), name, "is missing, or is not a tensor")
        assert isinstance(value, Tensor)
        self.require(
            value.device == self.device, name, f"is on {value.device}, and the rest on {self.device}"
        )
        right_type = value.dtype == dtype if dtype else value.is_floating_point()
        self.require(right_type, name, f"must be {dtype or 'floating-point'}, not {value.dtype}")
        fits = value.dim() == len(shape) and all(
            n in (None, size) for n, size in zip(shape, value.shape, strict=True)
        )
        wanted = ", ".join("any" if size is None else str(size) for size in shape)
        self.require(fits, name, f"must have shape [{wanted}], not {list(value.shape)}")
        return value

    def within(self, name: str, values: Tensor, end: float, start: int = 0, ascending: bool = False) -> None:
        if values.numel():
            low, high = (bound.item() for bound in values.detach().aminmax())
            self.require(start <= low and high < end, name, f"must be at least {start} and under {end}")
            self.require(not ascending or (values[:-1] <= values[1:]).all(), name, "must be ascending")

    def index(self, name: str, length: int | None, end: float, ascending: bool = False) -> Tensor:
        self.within(name, values := self.tensor(name, torch.int64, length), end, ascending=ascending)
        return values


def check_graph(graph: HeteroData) -> None:
    """Raise `InputError` unless the graph has what `schema` lists, and indexes only what exists."""
    if not isinstance(graph, HeteroData):
        raise InputError(f"expected a HeteroData such as `index.graph`, not {type(graph).__name__}")
    for kind in dict.fromkeys([*NODE_TYPES, *graph.node_types]):
        store: Any = store_of(graph, kind)
        if store and kind in ("sentence", "region", "entity"):
            raise InputError(f"the node type {kind!r} needs another name: chains use that one")
        if not store and kind in NODE_TYPES:
            raise InputError(
                f"the node type {kind!r} is missing: to leave it out, delete only its edge types"
            )
        if store and not store.can_infer_num_nodes:
            raise InputError(f"graph[{kind!r}] needs `num_nodes` or `x`")
    sizes = {kind: len(nodes) for kind, nodes in node_ranges(graph).items()}
    for kind in (CHUNK, IMAGE):
        _Checked(graph, kind).index("document", sizes[kind], torch.inf, ascending=True)
    if "whole_page" in graph[IMAGE]:
        _Checked(graph, IMAGE).tensor("whole_page", torch.bool, sizes[IMAGE])
    _Checked(graph, ENTITY).tensor("key", torch.int64, sizes[ENTITY])
    _Checked(graph, ENTITY).index("name_row", sizes[ENTITY], torch.inf)
    for kind, store in graph.edge_items():
        if store:
            _check_edges(_Checked(graph, kind), kind, sizes)

    own = _Checked(graph, None)
    levels: dict[str, int | None] = {"chunks": sizes[CHUNK], "images": sizes[IMAGE]}
    levels["sentences"] = len(own.index("sentence_chunk", None, sizes[CHUNK], ascending=True))
    levels["regions"] = len(own.index("region_image", None, sizes[IMAGE], ascending=True))
    own.within("region_box", own.tensor("region_box", None, levels["regions"], 4), torch.inf)
    _check_incidence(own, "sentence_incidence", levels["sentences"], sizes[ENTITY])
    groundings = _check_incidence(own, "region_incidence", levels["regions"], sizes[ENTITY])
    own.within("region_confidence", own.tensor("region_confidence", None, groundings), torch.inf)
    relations = len(own.index("relation_head", None, sizes[ENTITY]))
    own.index("relation_tail", relations, sizes[ENTITY])
    own.index("relation_document", relations, torch.inf)
    _check_postings(own, sizes[CHUNK])
    if "naming_key" in graph:  # a graph that was built by hand needs none
        own.tensor("term_literals", torch.bool, 1)
        _check_namings(own, len(graph.sentence_chunk), sizes[ENTITY])
    levels["names"] = 0
    if "name_x" in graph:
        levels["names"] = len(own.index("name_entity", None, sizes[ENTITY]))
        own.index("name_document", levels["names"], torch.inf)

    joint, widths = "joint" in graph[CHUNK], dict[str, int]()
    for (level, space), (owner, name) in VECTORS.items():
        left_out = (level, space) == ("sentences", "joint") and name not in graph
        if levels[level] and (joint or space == "text") and not left_out:
            table = _Checked(graph, owner).tensor(name, None, levels[level], widths.get(space))
            widths[space] = table.size(1)
            _Checked(graph, owner).require(table.size(1), name, "has no columns")


def _check_edges(edges: _Checked, kind: EdgeType, sizes: dict[str, int]) -> None:
    edge_index = edges.tensor("edge_index", torch.int64, 2, None)
    if not (count := edge_index.size(1)):
        return
    for ends, node_type in zip(edge_index, (kind[0], kind[2]), strict=True):
        edges.require(
            node_type in sizes, "edge_index", f"leads to {node_type!r} nodes: set their `num_nodes`"
        )
        edges.within("edge_index", ends, sizes[node_type])
    if "edge_weight" in edges.store:
        edges.within("edge_weight", edges.tensor("edge_weight", None, count), torch.inf)
    elif getattr(edges.store.get("edge_attr"), "shape", None) in ((count,), (count, 1)):
        edges.require(False, "edge_attr", "is not walked: name the weights `edge_weight`")
    if "document" in edges.store:
        edges.index("document", count, torch.inf)
    if kind in (MENTIONS, MENTIONED_IN):
        edges.within("role", edges.tensor("role", torch.int8, count), len(Role))
        edges.within("parsed_role", edges.tensor("parsed_role", torch.int8, count), len(Role), start=-1)
    if kind == MENTIONS:
        edges.tensor("sentences", torch.int32, count)


def _check_incidence(own: _Checked, name: str, rows: int | None, entities: int) -> int:
    """Returns the number of its entries."""
    matrix = own.tensor(name, None, rows, entities)
    own.require(matrix.is_sparse and matrix.is_coalesced(), name, "must be a coalesced sparse COO matrix")
    row, entity = matrix.indices()
    own.within(name, row, len(matrix), ascending=True)
    own.within(name, entity, entities)
    own.require((matrix.values() == 1).all(), name, "must hold only ones")
    return len(row)


def _check_namings(own: _Checked, sentences: int, entities: int) -> None:
    count = len(own.tensor("naming_key", torch.int64, None))
    own.index("naming_entity", count, entities)
    own.within("naming_kind", own.tensor("naming_kind", torch.int8, count), len(Naming))
    own.tensor("naming_everyday", torch.bool, count)
    own.index("stated_document", len(own.index("stated_naming", None, count)), torch.inf)
    learned = len(own.index("learned_sentence", None, sentences))
    own.index("learned_naming", learned, count)
    own.tensor("learned_parsed", torch.bool, learned)


def _check_postings(own: _Checked, chunks: int) -> None:
    terms, keys = len(own.tensor("term_key", torch.int64, None)), own.tensor("posting_key", torch.int64, None)
    own.require(len(keys) and keys[-1] == torch.iinfo(torch.int64).max, "posting_key", "lacks its last entry")
    own.within("posting_key", keys[:-1], terms * posting_stride(chunks), ascending=True)
    own.index("term_ptr", terms + 1, len(keys), ascending=True)
    own.within("posting_weight", own.tensor("posting_weight", None, len(keys)), torch.inf)
    own.tensor("posting_sentences", torch.int32, len(keys))

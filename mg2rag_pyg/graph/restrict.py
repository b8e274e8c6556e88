"""The graph as a filtered search sees it: without any edge that is owed to a barred document."""

import copy

import torch
from torch import Tensor
from torch_geometric.data import HeteroData
from torch_geometric.typing import EdgeType

from .assemble import incidence
from .schema import CHUNK, ENTITY, IMAGE, MENTIONED_IN, MENTIONS, RELATED, Role, edge_types


def restrict(whole: HeteroData, allowed: Tensor) -> HeteroData:
    """A graph with the same nodes, and only the edges that the documents of the `allowed` [C] chunks give.

    What goes: the edges of barred chunks and images; edges with a `document` attribute that names a barred
    one; the relations that barred documents state; and mentions of a name that only they made known.
    """
    graph, chunk_document = copy.copy(whole), whole[CHUNK].document
    allowed = allowed.to(chunk_document.device)
    documents = allowed.new_zeros(int(chunk_document[-1]) + 1).index_fill_(0, chunk_document[allowed], True)
    usable = {CHUNK: allowed, IMAGE: documents[graph[IMAGE].document]}
    for kind in edge_types(graph):
        edges = graph[kind]
        ends = zip((kind[0], kind[2]), edges.edge_index, strict=True)
        tests = [usable[node_type][nodes] for node_type, nodes in ends if node_type in usable]
        if "document" in edges:
            tests.append(torch.isin(edges.document, documents.nonzero()))
        if tests:
            _keep_edges(graph, kind, torch.stack(tests).all(0))
    _drop_barred_relations(graph, documents)
    _keep_entries(graph, "region", usable[IMAGE][graph.region_image][graph.region_incidence.indices()[0]])
    _keep_entries(graph, "sentence", allowed[graph.sentence_chunk][graph.sentence_incidence.indices()[0]])
    _drop_barred_names(graph)
    return graph


def _keep_edges(graph: HeteroData, kind: EdgeType, kept: Tensor) -> None:
    """Attributes that are not a tensor with a row for each edge, such as predicates, are dropped."""
    edges, position = graph[kind], kept.nonzero()[:, 0]
    for name, value in list(edges.items()):
        if name == "edge_index":
            edges[name] = torch.stack([ends[position] for ends in value])
        elif isinstance(value, Tensor) and value.shape[:1] == kept.shape:
            edges[name] = value[position]
        else:
            del edges[name]


def _keep_entries(graph: HeteroData, level: str, kept: Tensor) -> None:
    """The same for the entries of M_S or M_O."""
    matrix, position = graph[f"{level}_incidence"], kept.nonzero()[:, 0]
    index = torch.stack([ends[position] for ends in matrix.indices()])
    graph[f"{level}_incidence"] = incidence(index, *matrix.shape)
    if level == "region":
        graph.region_confidence = graph.region_confidence[position]


def _drop_barred_relations(graph: HeteroData, documents: Tensor) -> None:
    """A semantic edge keeps the share of its weight that allowed documents gave it."""
    if RELATED not in edge_types(graph) or not len(graph.relation_head):
        return
    edges, size = graph[RELATED], graph[ENTITY].num_nodes

    def pair_key(one: Tensor, other: Tensor) -> Tensor:
        return torch.minimum(one, other) * size + torch.maximum(one, other)

    pairs, pair = pair_key(graph.relation_head, graph.relation_tail).unique(return_inverse=True)
    share = torch.bincount(pair, documents[graph.relation_document].float()) / torch.bincount(pair)
    key = pair_key(*edges.edge_index)
    slot = torch.searchsorted(pairs, key).clamp_max(len(pairs) - 1)
    share = share[slot].where(pairs[slot] == key, 1)  # an edge that was added by hand states no relation
    edges.edge_weight = edges.get("edge_weight", 1) * share
    _keep_edges(graph, RELATED, share > 0)


def _drop_barred_names(graph: HeteroData) -> None:
    """A mention that the parser missed stands only while an allowed document has that name as its topic."""
    kinds = {kind: side for kind, side in ((MENTIONS, 1), (MENTIONED_IN, 0)) if kind in edge_types(graph)}
    size, device = graph[ENTITY].num_nodes, graph.sentence_chunk.device
    topic = torch.zeros(size, dtype=torch.bool, device=device)
    for kind, side in kinds.items():
        topic[graph[kind].edge_index[side, graph[kind].role >= Role.ALIAS]] = True
    for kind, side in kinds.items():
        edges = graph[kind]
        edges.role = edges.role.where(
            topic[edges.edge_index[side]], torch.minimum(edges.role, edges.parsed_role)
        )
        if (dropped := edges.role < 0).any():
            if kind == MENTIONS:
                chunk, entity = edges.edge_index[:, dropped]
                sentence, named = graph.sentence_incidence.indices()
                gone = torch.isin(graph.sentence_chunk[sentence] * size + named, chunk * size + entity)
                _keep_entries(graph, "sentence", ~gone)
            _keep_edges(graph, kind, ~dropped)

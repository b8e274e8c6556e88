"""The graph as a filtered search sees it: without any edge that is owed to a barred document."""

import copy
from typing import NamedTuple

import torch
from torch import Tensor
from torch_geometric.data import HeteroData
from torch_geometric.typing import EdgeType

from .assemble import incidence
from .ragged import with_padding
from .schema import (
    CHUNK,
    ENTITY,
    IMAGE,
    MENTIONED_IN,
    MENTIONS,
    RELATED,
    SENTENCE_BITS,
    Naming,
    Role,
    edge_types,
)


def restrict(whole: HeteroData, allowed: Tensor, pairs: "RelatedPairs | None" = None) -> HeteroData:
    """A graph with the same nodes, and only the edges that the documents of the `allowed` [C] chunks give.

    What goes: the edges of barred chunks and images; edges with a `document` attribute that names a barred
    one; the relations that barred documents state; and mentions of a name that only they made known.
    `pairs` is `related_pairs(whole)`, if that is at hand.
    """
    graph, chunk_document = copy.copy(whole), whole[CHUNK].document
    allowed = allowed.to(chunk_document.device)
    documents = allowed.new_zeros(int(chunk_document[-1]) + 1).index_fill_(0, chunk_document[allowed], True)
    usable = {CHUNK: allowed, IMAGE: documents[graph[IMAGE].document]}
    _drop_barred_relations(graph, documents, pairs or related_pairs(whole))
    for kind in edge_types(graph):
        edges = graph[kind]
        ends = zip((kind[0], kind[2]), edges.edge_index, strict=True)
        tests = [usable[node_type][nodes] for node_type, nodes in ends if node_type in usable]
        if "document" in edges:
            tests.append(torch.isin(edges.document, documents.nonzero()))
        if tests:
            keep_edges(graph, kind, torch.stack(tests).all(0))
    keep_entries(graph, "region", usable[IMAGE][graph.region_image][graph.region_incidence.indices()[0]])
    keep_entries(graph, "sentence", allowed[graph.sentence_chunk][graph.sentence_incidence.indices()[0]])
    if "naming_key" in graph:
        _drop_barred_names(graph, documents)
    return graph


def keep_edges(graph: HeteroData, kind: EdgeType, kept: Tensor) -> None:
    """`e_id` gives their positions in the whole graph. Attributes with no row for each edge are dropped."""
    edges, position = graph[kind], kept.nonzero()[:, 0]
    e_id = edges.pop("e_id")[position] if "e_id" in edges else position
    for name, value in list(edges.items()):
        if name == "edge_index":
            edges[name] = torch.stack([ends[position] for ends in value])
        elif isinstance(value, Tensor) and value.shape[:1] == kept.shape:
            edges[name] = value[position]
        else:
            del edges[name]
    edges.e_id = e_id


def keep_entries(graph: HeteroData, level: str, kept: Tensor) -> None:
    """Keep only the `kept` entries of M_S or M_O, whose `level` is "sentence" or "region"."""
    matrix, position = graph[f"{level}_incidence"], kept.nonzero()[:, 0]
    index = torch.stack([ends[position] for ends in matrix.indices()])
    graph[f"{level}_incidence"] = incidence(index, *matrix.shape)
    if level == "region":
        graph.region_confidence = graph.region_confidence[position]


class RelatedPairs(NamedTuple):
    """The pairs of entities that relations join, numbered. The last number stands for no relation."""

    of_relation: Tensor
    of_edge: Tensor  # each semantic edge's
    relations: Tensor  # how many each pair has


def related_pairs(graph: HeteroData) -> RelatedPairs:
    def pair_key(one: Tensor, other: Tensor) -> Tensor:
        return torch.minimum(one, other) * graph[ENTITY].num_nodes + torch.maximum(one, other)

    keys = pair_key(graph.relation_head, graph.relation_tail)
    pairs, of_relation, count = keys.unique(return_inverse=True, return_counts=True)
    key = pair_key(*graph[RELATED].edge_index) if RELATED in edge_types(graph) else keys[:0]
    slot = torch.searchsorted(pairs, key)
    return RelatedPairs(of_relation, slot.where(with_padding(pairs, -1)[slot] == key, len(pairs)), count)


def _drop_barred_relations(graph: HeteroData, documents: Tensor, pairs: RelatedPairs) -> None:
    """A semantic edge keeps the share of its weight that allowed documents gave it."""
    if RELATED not in edge_types(graph):
        return
    edges = graph[RELATED]
    stated = torch.bincount(
        pairs.of_relation[documents[graph.relation_document]], minlength=len(pairs.relations)
    )
    share = with_padding(stated / pairs.relations, 1)[pairs.of_edge]  # an edge added by hand stays whole
    edges.edge_weight = edges.get("edge_weight", 1) * share
    keep_edges(graph, RELATED, share > 0)


def _drop_barred_names(graph: HeteroData, documents: Tensor) -> None:
    """A mention that the parser missed stands only while an allowed document states the naming behind it."""
    stated = torch.isin(graph.stated_document, documents.nonzero())
    kind = graph.naming_kind[graph.stated_naming]
    entity = graph.naming_entity[graph.stated_naming]
    # An expansion is owed both to the document that defines the acronym and to one that is about it.
    stated &= (kind != Naming.EXPANSION) | torch.isin(entity, entity[stated & (kind == Naming.TOPIC)])
    graph.stated_naming, graph.stated_document = graph.stated_naming[stated], graph.stated_document[stated]
    size, sentence = graph[ENTITY].num_nodes, graph.learned_sentence
    entity, chunk = graph.naming_entity[graph.learned_naming], graph.sentence_chunk[sentence]
    stands = torch.isin(graph.learned_naming, graph.stated_naming)
    readable = torch.isin(graph[CHUNK].document[chunk], documents.nonzero())
    lost = readable & ~stands
    if not lost.any():
        return

    def only_lost(owner: Tensor) -> Tensor:
        """The lost mentions of an entity that no standing one repeats in the same sentence or chunk."""
        key = owner * size + entity
        return lost & ~torch.isin(key, key[readable & stands])

    unnamed = only_lost(sentence) & ~graph.learned_parsed
    holder, held = graph.sentence_incidence.indices()
    gone = torch.isin(holder * size + held, (sentence * size + entity)[unnamed])
    keep_entries(graph, "sentence", ~gone)
    edge = chunk * size + entity
    for kind, side in ((MENTIONS, 0), (MENTIONED_IN, 1)):
        if kind not in edge_types(graph):
            continue
        edges = graph[kind]
        key = edges.edge_index[side] * size + edges.edge_index[1 - side]
        falls = torch.isin(key, edge[only_lost(chunk)]) & (edges.role < Role.ALIAS)
        edges.role = torch.where(falls, torch.minimum(edges.role, edges.parsed_role), edges.role)
        if kind == MENTIONS:
            changed = torch.isin(key, edge[unnamed])
            edges.sentences = edges.sentences.masked_scatter(changed, _sentence_bits(graph, key[changed]))
        keep_edges(graph, kind, edges.role >= 0)


def _sentence_bits(graph: HeteroData, edge: Tensor) -> Tensor:
    """The `sentences` of each edge, given as chunk × entities + entity, read anew from M_S."""
    sentence, entity = graph.sentence_incidence.indices()
    chunk = graph.sentence_chunk[sentence]
    own = torch.isin(key := chunk * graph[ENTITY].num_nodes + entity, edge)
    place = (sentence[own] - torch.searchsorted(graph.sentence_chunk, chunk[own])) % SENTENCE_BITS
    distinct, slot = edge.unique(return_inverse=True)
    holds = torch.zeros(len(distinct), SENTENCE_BITS, dtype=torch.long, device=edge.device)
    holds[torch.searchsorted(distinct, key[own]), place] = 1 << place
    return holds.sum(1).int()[slot]

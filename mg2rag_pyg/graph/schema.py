"""The types and attributes of the graph, and the one numbering of its nodes.

With C chunks, I images and E entities; S sentences, R regions, L relations, A namings and T terms:

    "chunk"        x [C, text width], document [C], title, text; joint [C, joint width]
    "image"        x [I, joint width], document [I], whole_page [I]
    "multimodal"   one node an entity: name, key [E] (ascending), name_row [E] (its first spelling)

    every edge type      edge_index, edge_weight
    chunk ↔ multimodal   role; parsed_role, the role without what other documents taught us, or -1;
                         from a chunk also sentences, a bit for each of its sentences that names the entity

    sentence_chunk [S], sentence_x, sentence_incidence [S, E] (M_S); sentence_joint, if all have one
    region_image [R], region_box [R, 4], region_x, region_incidence [R, E] (M_O), region_confidence
    name_x [N, joint width], name_entity, name_document [N]   the names that documents have a vector for
    relation_head, relation_tail, relation_document [L], relation_predicate
    naming_key [A] (ascending), naming_entity, naming_kind, naming_everyday   the words that mean an entity
    stated_naming, stated_document   which documents give each naming
    learned_sentence, learned_naming, learned_parsed   the names that the parser missed, or took for phrases
    term_literals [1]   whether the terms include dates, numbers and codes in one spelling
    term_key [T] (ascending), term_ptr [T + 1], posting_key, posting_weight, posting_sentences
    folder, commit, encoders   which index this is, in which state, and the models behind its vectors
    search_device        where that index searches, and so where a retriever on this graph starts out
    search_approximate   `Index.open`'s `approximate`, if that was given

Vectors have unit length. Those of the joint space are absent from an index that has none. Chunks are in
order of document id, then of position.
"""

from itertools import accumulate

from torch_geometric.data import HeteroData
from torch_geometric.typing import EdgeType

from ..extraction.schema import Naming, Role

__all__ = ["Naming", "Role"]

CHUNK, IMAGE, ENTITY = NODE_TYPES = "chunk", "image", "multimodal"

MENTIONS, MENTIONED_IN = (CHUNK, "contextual", ENTITY), (ENTITY, "contextual", CHUNK)
SHOWS, SHOWN_IN = (CHUNK, "contextual", IMAGE), (IMAGE, "contextual", CHUNK)
DEPICTS, DEPICTED_IN = (IMAGE, "grounding", ENTITY), (ENTITY, "grounding", IMAGE)
ADJOINS = (CHUNK, "contextual", CHUNK)
RELATED = (ENTITY, "semantic", ENTITY)
LINKS_TO, LINKED_FROM = (CHUNK, "links_to", CHUNK), (CHUNK, "linked_from", CHUNK)

SENTENCE_BITS = 31
"""A set of a chunk's sentences is a bit mask; later sentences wrap around."""

VECTORS = {
    ("chunks", "text"): (CHUNK, "x"),
    ("sentences", "text"): (None, "sentence_x"),
    ("chunks", "joint"): (CHUNK, "joint"),
    ("sentences", "joint"): (None, "sentence_joint"),
    ("names", "joint"): (None, "name_x"),
    ("images", "joint"): (IMAGE, "x"),
    ("regions", "joint"): (None, "region_x"),
}
"""(level, vector space) -> where its vectors are: a node type, or None for the graph itself, and a name."""


def store_of(graph: HeteroData, owner: str | EdgeType | None) -> dict:
    """The attributes of a node type, of an edge type or, for None, of the graph. It creates nothing."""
    stores = dict(zip([None, *graph.node_types, *graph.edge_types], graph.stores, strict=True))
    return stores.get(owner, {})


def edge_types(graph: HeteroData) -> list[EdgeType]:
    """The types that have an edge. (PyG leaves an empty type behind when one is merely read.)"""
    return [kind for kind, store in graph.edge_items() if "edge_index" in store and store.edge_index.numel()]


def node_ranges(graph: HeteroData) -> dict[str, range]:
    """Each node type's numbers when all nodes are numbered in one: chunks, images, entities, any others."""
    kinds = [*NODE_TYPES, *(kind for kind, store in graph.node_items() if store and kind not in NODE_TYPES)]
    sizes = [graph[kind].num_nodes for kind in kinds]
    return {
        kind: range(end - size, end) for kind, size, end in zip(kinds, sizes, accumulate(sizes), strict=True)
    }


def posting_stride(num_chunks: int) -> int:
    """A posting's key is term × this + chunk. The spare place is where chunk -1, the padding, falls."""
    return num_chunks + 1

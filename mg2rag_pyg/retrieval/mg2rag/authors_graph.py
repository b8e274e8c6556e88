"""The part of an index's graph that the MG²-RAG authors' graph has too."""

import copy

import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from ...graph import schema
from ...graph.restrict import keep_edges, keep_entries
from ...graph.schema import ENTITY, Role, edge_types


def authors_graph(extended: HeteroData) -> HeteroData:
    """A copy with the same nodes, in which only the names that the parser found have edges.

    What goes: noun phrases; the edges from a chunk to its document's topics; mentions that were found by
    matching a title or alias; and every edge type that the paper lacks, such as those between chunks.
    """
    graph, size = copy.copy(extended), extended[ENTITY].num_nodes
    keep_entries(graph, "sentence", _parsed_names(extended))
    sentence, entity = graph.sentence_incidence.indices()
    mentioned = graph.sentence_chunk[sentence] * size + entity
    named = torch.zeros(size, dtype=torch.bool, device=entity.device).index_fill_(0, entity, True)
    keep_entries(graph, "region", named[graph.region_incidence.indices()[1]])
    for kind in edge_types(graph):
        source, target = graph[kind].edge_index.long()
        match kind:
            case schema.SHOWS | schema.SHOWN_IN:
                continue
            case schema.MENTIONS:
                kept = torch.isin(source * size + target, mentioned)
            case schema.MENTIONED_IN:
                kept = torch.isin(target * size + source, mentioned)
            case schema.RELATED:
                kept = named[source] & named[target]
            case schema.DEPICTS:
                kept = named[target]
            case schema.DEPICTED_IN:
                kept = named[source]
            case _:
                kept = torch.zeros_like(source, dtype=torch.bool)
        keep_edges(graph, kind, kept)
    return graph


def _parsed_names(graph: HeteroData) -> Tensor:
    """For each entry of M_S, whether the parser took the entity for a name in that sentence."""
    size, (sentence, entity) = graph[ENTITY].num_nodes, graph.sentence_incidence.indices()
    if schema.MENTIONS not in edge_types(graph):
        return torch.zeros_like(entity, dtype=torch.bool)
    edges = graph[schema.MENTIONS]
    chunk, name = edges.edge_index[:, edges.parsed_role >= Role.NAME].long()
    parsed = torch.isin(graph.sentence_chunk[sentence] * size + entity, chunk * size + name)
    if "naming_key" not in graph:
        return parsed
    matched = graph.learned_sentence * size + graph.naming_entity[graph.learned_naming]
    return parsed & ~torch.isin(sentence * size + entity, matched)

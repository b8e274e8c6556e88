"""The graph as one weighted edge list, with chunks, images and entities in one numbering."""

import torch
from torch import Tensor

from ..graph import Graph
from .settings import MG2RAGSettings

Edges = tuple[Tensor, Tensor]
"""edge_index [2, edges] and edge_weight [edges]."""


def paper_edges(graph: Graph) -> Edges:
    """The authors' weights, equal in both directions."""
    semantic, confidence = 2 * graph.relation_count, graph.image_groundings[1]
    return _join(graph, (1, 1), (1, 1), (semantic, semantic), (confidence, confidence), (0, 0))


def calibrated_edges(graph: Graph, settings: MG2RAGSettings) -> Edges:
    """Mass leaves a chunk for its rarer entities, and an entity for the chunks that are about it."""
    s, rarity = settings, graph.entity_chunks.clamp_min(1).rsqrt()
    by_role = [s.concept_edges, 1, s.alias_edges, s.about_edges, s.about_edges]
    inward = torch.tensor(by_role, device=graph.device)[graph.context_role.long()]
    outward = inward.clamp_max(1) * rarity[graph.context_index[1]]
    head, tail = graph.relation_index
    related = s.semantic_edges * graph.relation_count.sqrt()
    (_, seen), confidence = graph.image_groundings
    grounded = s.grounding_edges * confidence
    return _join(
        graph,
        (outward, inward),
        (0.1, 1),
        (related * rarity[tail], related * rarity[head]),
        (grounded * rarity[seen], grounded),
        (0.3, 0.3),
    )


def _join(graph: Graph, *weights: tuple[Tensor | float, Tensor | float]) -> Edges:
    """`weights` are (forward, backward) for each of the blocks below."""
    image, entity = graph.num_chunks, graph.first_entity
    blocks = [
        (graph.context_index, 0, entity),
        (graph.placement_index, 0, image),
        (graph.relation_index, entity, entity),
        (graph.image_groundings[0], image, entity),
        (graph.sequence_index, 0, 0),
    ]
    indices, values = [], []
    for (index, first_source, first_target), both in zip(blocks, weights, strict=True):
        forward = torch.stack([index[0] + first_source, index[1] + first_target])
        indices += [forward, forward.flip(0)]
        values += [
            torch.as_tensor(w, dtype=torch.float32, device=graph.device).expand(index.size(1)) for w in both
        ]
    edge_index, edge_weight = torch.cat(indices, dim=1), torch.cat(values)
    used = edge_weight > 0
    return edge_index[:, used], edge_weight[used]

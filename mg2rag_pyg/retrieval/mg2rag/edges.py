"""The weights with which PageRank walks the graph's edges."""

from collections.abc import Mapping

import torch
from torch import Tensor
from torch_geometric.typing import EdgeType

from ...errors import InputError
from ...graph import schema
from ...graph.schema import Role, edge_types
from ..lookup.space import SearchSpace
from ..settings import EdgeSettings
from .hubs import counted_chunks
from .stage import Stage

_TO_IMAGE, _TO_NEIGHBOUR = 0.1, 0.3  # from a chunk, against 1 to an entity that only it holds


class CalibratedWeights(Stage):
    """The default weights: mass leaves for rarer entities, and from an entity for the chunks about it.

    They scale the graph's own `edge_weight`. Edge types that are not built in keep theirs. Semantic edges
    are not walked: two related entities already meet in the chunk that relates them.
    """

    accepts = EdgeSettings
    settings: EdgeSettings

    def forward(self, space: SearchSpace) -> dict[EdgeType, Tensor]:
        settings, counted = self.settings, space.derived(counted_chunks)
        rarity, crowding = counted.rsqrt(), space.entity_chunks / counted
        by_role = {Role.CONCEPT: settings.concept_edges, Role.NAME: 1, Role.ALIAS: settings.alias_edges}
        to_chunk = torch.tensor(
            [by_role.get(role, settings.about_edges) for role in Role], device=space.device
        )
        scale = {
            schema.SHOWS: _TO_IMAGE,
            schema.ADJOINS: _TO_NEIGHBOUR,
            schema.RELATED: 0,
            schema.DEPICTS: settings.grounding_edges,
            schema.DEPICTED_IN: settings.grounding_edges,
        }
        weights = {}
        for kind in edge_types(space.graph):
            (source, target), weight = space.edges(kind)
            if kind in (schema.MENTIONS, schema.MENTIONED_IN):
                role = space.graph[kind].role.to(space.device, torch.long)
                if kind == schema.MENTIONS:
                    weight = weight * to_chunk[role].clamp_max(1)
                else:  # a page keeps its share of what leaves its subject, as more chunks name that
                    weight = weight * to_chunk[role] * crowding[source].where(role >= Role.ALIAS, 1)
            if kind in (schema.MENTIONS, schema.DEPICTS):
                weight = weight * rarity[target]
            weights[kind] = weight * scale.get(kind, 1)
        return weights


class PaperWeights(Stage):
    """The graph's own weights, which are the authors'. They have no edges between a document's chunks."""

    def forward(self, space: SearchSpace) -> dict[EdgeType, Tensor]:
        if schema.ADJOINS not in edge_types(space.graph):
            return {}
        (source, target), weight = space.edges(schema.ADJOINS)
        return {schema.ADJOINS: weight * (space.chunk_document[source] != space.chunk_document[target])}


def flat_edges(space: SearchSpace, weights: Mapping[EdgeType, Tensor]) -> tuple[Tensor, Tensor]:
    """All edge types as one `edge_index` and `edge_weight`, in the one numbering of nodes.

    A type that `weights` lacks keeps the graph's. An edge of no weight is left out, unless it has a gradient.
    """
    if unknown := [kind for kind in weights if kind not in space.graph.edge_types]:
        raise InputError(f"there are weights for {unknown[0]}, which is not an edge type of the graph")
    indices = [torch.empty(2, 0, dtype=torch.long, device=space.device)]
    values = [torch.empty(0, device=space.device)]
    for kind in edge_types(space.graph):
        (source, target), own = space.edges(kind)
        weight = weights.get(kind, own)
        kept = space.graph[kind].get("e_id")
        if kept is not None and weight.dim() == 1 and len(weight) > max(len(own), kept.max()):
            weight = weight[kept.to(weight.device)]  # they are for the whole graph, and a filter left these
        if weight.shape != own.shape:
            raise InputError(f"{kind} has {len(own)} edges, but its weights have shape {list(weight.shape)}")
        indices.append(
            torch.stack([source + space.nodes[kind[0]].start, target + space.nodes[kind[2]].start])
        )
        values.append(weight.to(own))
    edge_index, edge_weight = torch.cat(indices, dim=1), torch.cat(values)
    if edge_weight.requires_grad or edge_weight.all():
        return edge_index, edge_weight
    used = edge_weight != 0
    return edge_index[:, used], edge_weight[used]

"""How well one candidate follows from another in a chain."""

import torch
from torch import Tensor

from ...graph.ragged import with_padding
from ...graph.schema import CHUNK, Role, edge_types
from ...nn.solvers.transition import coalesce
from ..lookup.space import SearchSpace
from ..settings import ChainSettings
from .candidates import Candidates
from .hubs import counted_chunks

POWER = 4
"""The entities that two chunks share are combined by this norm: nearly their maximum, but one product."""


def link_ends(space: SearchSpace, candidates: Candidates, settings: ChainSettings) -> tuple[Tensor, Tensor]:
    """[B, K, U] how strongly a chain may leave each chunk by each entity, and arrive by it, to the `POWER`.

    It leaves by a name that the chunk mentions, the more so in a sentence that matches the question. It
    arrives where the entity is the topic or, more weakly, is mentioned too. An entity that the question
    itself names leads nowhere new.
    """
    by_entity = space.derived(_entity_strengths, settings.link_rarity, settings.link_shared)
    rarity, shared = (
        by_entity[candidates.entity].masked_fill(candidates.entity_named[..., None], 0)[:, None].unbind(3)
    )
    matched = (POWER * settings.link_match * candidates.mention_lexical).exp()
    leaves = (matched * rarity).masked_fill(candidates.role != Role.NAME, 0)
    return leaves, torch.where(candidates.role >= Role.ALIAS, rarity, shared * leaves)


def _entity_strengths(space: SearchSpace, link_rarity: float, link_shared: float) -> Tensor:
    """[E + 1, 2] in float64, so that the order of a product's sums is lost in float32."""
    others = (space.entity_chunks.double() - 1).clamp_min(1)
    counted = (space.derived(counted_chunks).double() - 1).clamp_min(1)
    # Between two chunks that only mention it, all of its chunks count.
    shared = link_shared**POWER / others * (counted / others).pow(POWER * link_rarity)
    return torch.stack([counted.pow(-POWER * link_rarity / 2), shared], dim=1)


def links(space: SearchSpace, candidates: Candidates, settings: ChainSettings) -> Tensor:
    """[B, K, K] float64, from chunk i to chunk j: through shared entities, or by an edge of their own.

    One document's chunks share entities anyway, so they have no link.
    """
    leaves, arrives = link_ends(space, candidates, settings)
    link = (leaves @ arrives.mT).pow(1 / POWER)
    if (direct := direct_links(space, candidates.chunk)) is not None:
        link = torch.maximum(link, direct)
    return link.masked_fill(candidates.document[:, :, None] == candidates.document[:, None], 0)


def direct_links(space: SearchSpace, chunk: Tensor) -> Tensor | None:
    """[B, K, K] the weight, up to 1, of the edges between these chunks. None if none joins two documents."""
    key, weight = space.derived(_chunk_edges)
    if len(key) == 1:
        return None
    wanted = torch.add(chunk[:, :, None], chunk[:, None], alpha=space.num_chunks + 1)
    edge = torch.searchsorted(key, wanted)
    return weight[edge] * (key[edge] == wanted)


def _chunk_edges(space: SearchSpace) -> tuple[Tensor, Tensor]:
    """The edges of any type from a chunk to one of another document: ascending keys, and their weights."""
    parts = [(torch.empty(2, 0, dtype=torch.long, device=space.device), torch.empty(0, device=space.device))]
    parts += [space.edges(kind) for kind in edge_types(space.graph) if kind[0] == kind[2] == CHUNK]
    (source, target), weight = (
        torch.cat([p[0] for p in parts], dim=1),
        torch.cat([p[1] for p in parts]).detach(),
    )
    apart, stride = space.chunk_document[source] != space.chunk_document[target], space.num_chunks + 1
    source, target, weight = coalesce((source[apart], target[apart], weight[apart]), stride)
    return with_padding(target * stride + source, stride**2), with_padding(weight.clamp_max(1))

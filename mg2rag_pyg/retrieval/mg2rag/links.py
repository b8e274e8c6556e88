"""How well one candidate follows from another in a chain."""

import torch
from torch import Tensor

from ...graph.schema import Role
from ..lookup.space import SearchSpace, stored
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
    used = slice(None)
    if candidates.entity.is_cpu:  # skip the places that no query fills, which a GPU would have to wait for
        used = slice(int((candidates.entity >= 0).sum(1).max()) + 1)
    role, named = candidates.role[..., used], candidates.entity_named[:, used, None]
    by_entity = space.derived(_entity_strengths, settings.link_rarity, settings.link_shared)
    rarity, shared = by_entity[candidates.entity[:, used]].masked_fill(named, 0)[:, None].unbind(3)
    matched = (POWER * settings.link_match * candidates.mention_lexical[..., used]).exp()
    leaves = matched.masked_fill(role != Role.NAME, 0) * rarity
    return leaves, torch.where(role >= Role.ALIAS, rarity, shared * leaves)


@stored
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
    link = (leaves @ arrives.mT).rsqrt_().rsqrt_()  # the root of `POWER`, twice as fast as `pow`
    if candidates.direct is not None:
        link = torch.maximum(link, candidates.direct)
    return link.masked_fill(candidates.document[:, :, None] == candidates.document[:, None], 0)

"""The order of a chunk's or a sentence's entities, for the stages that read only the first few."""

import torch
from torch import Tensor

from ...graph.schema import Role
from .neighbours import Neighbours

_FEW = 16  # no stage reads fewer, so a shorter list stays as it is


def most_useful_first(holding: Neighbours, chunks: Tensor, highest_role: Tensor) -> None:
    """Reorder each long list of entities: its own topics, others' topics, shared names, shared phrases.

    Within each kind the rarer come first. An entity that no other chunk holds leads nowhere, and comes last.

    Args:
        holding: Each chunk's or each sentence's entities.
        chunks: [E] the number of chunks that hold each entity.
        highest_role: [E] its highest role in any of them.
    """
    owner, position = holding.flat((holding.ptr.diff() > _FEW).nonzero()[:, 0])
    entity = holding.target[position]
    kind = torch.where(chunks[entity] > 1, 1 + Role.ALIAS - highest_role[entity].clamp_max(Role.ALIAS), 4)
    if "role" in holding.values:
        kind = kind.masked_fill(holding.values["role"][position] >= Role.ALIAS, 0)
    order = (kind.long() * 2**32 + chunks[entity].long()).argsort(stable=True)
    source = position[order[owner[order].argsort(stable=True)]]
    for values in (holding.target, *holding.values.values()):
        values[position] = values[source]

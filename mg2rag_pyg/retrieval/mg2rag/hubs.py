"""Keeping a page one hop away, however many other chunks name its subject."""

import torch
from torch import Tensor

from ...graph.schema import Role
from ..lookup.space import SearchSpace, stored

MENTIONS_COUNTED = 24
"""Past this many, further chunks that name a page's subject do not weaken the way to the page."""


@stored
def counted_chunks(space: SearchSpace) -> Tensor:
    """[E + 1] `space.entity_chunks`, with only a few of those that merely name the subject of a page.

    That many chunks share a name makes it a weak link between any two of them, but no weaker a link to
    the page that is about it.
    """
    entity, role = space.chunk_entities.target[:-1], space.chunk_entities.values["role"][:-1]
    about = torch.bincount(entity[role >= Role.ALIAS], minlength=space.num_entities + 1)
    has_page = space.entity_role >= Role.LEAD
    return torch.where(has_page, space.entity_chunks.minimum(about + MENTIONS_COUNTED), space.entity_chunks)

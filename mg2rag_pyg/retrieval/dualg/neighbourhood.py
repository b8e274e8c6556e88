"""The best chunks of each query, with what they hold of it. The macro and micro graphs are built from it."""

from dataclasses import replace
from functools import cached_property

import torch
from torch import Tensor
from torch.nn.functional import normalize

from ...graph.schema import Role
from ..lookup.space import SearchSpace
from ..mg2rag.candidates import Candidates
from ..mg2rag.likeness import photo_direction
from ..mg2rag.pictures import text_direction
from ..padded import best
from ..queries import QueryBatch
from .blocks import Features
from .parts import PartMatch

LEXICAL = 10
"""The z-scores that a chunk gains by holding all of the question's terms."""

_IMAGES, _IMAGES_EACH = 48, 4  # of a query; of a chunk


def select(candidates: Candidates, slot: Tensor) -> Candidates:
    """The candidates at `slot` [B, K]."""
    rows = torch.arange(len(slot), device=slot.device)[:, None]
    by_chunk = {
        name: values[rows, slot]
        for name, values in vars(candidates).items()
        if isinstance(values, Tensor) and not name.startswith(("entity", "term_share", "direct"))
    }
    direct = candidates.direct
    if direct is not None:
        direct = direct[rows[:, :, None], slot[:, :, None], slot[:, None]]
    photo = candidates.photo and candidates.photo._replace(reward=candidates.photo.reward[rows, slot])
    return replace(candidates, **by_chunk, direct=direct, photo=photo)


def at_slots(values: Tensor, slot: Tensor) -> Tensor:
    """[B, K, n] from `values` [B, K, U] for the shared entities at `slot` [B, n]."""
    return values.gather(2, slot[:, None].expand(-1, values.size(1), -1))


def behind(score: Tensor, unused: Tensor, floor: float = -8) -> Tensor:
    """[B, ...] how far each score is behind its query's best, down to `floor`, where the unused ones are."""
    score = score.masked_fill(unused, -1e4)
    lead = score.flatten(1).amax(1).view(-1, *[1] * (score.dim() - 1))
    return (score - lead).clamp_min(floor).masked_fill(unused, floor)


def views(name: str, gap: Tensor) -> Features:
    """A gap to the best as the two features of `with_odds`: one tells the leaders apart, one the rest."""
    return {name: 1 + gap / 3, f"{name}_odds": gap.exp()}


def standings(name: str, z: Tensor, unused: Tensor) -> Features:
    """A z-score as the three features of `with_level`."""
    return views(name, behind(z, unused)) | {f"{name}_level": z.clamp(-4, 12) / 4}


def centred(vectors: Tensor, used: Tensor) -> Tensor:
    """[B, n, width] unit vectors, once what a query's `used` ones [B, n] have in common is taken away."""
    vectors = vectors * used[:, :, None]
    return normalize(vectors - vectors.sum(1, keepdim=True) / (1 + used.sum(1)[:, None, None]), dim=2)


def about_mean(score: Tensor, used: Tensor) -> Tensor:
    """[B, n] each score less the mean of its query's `used` ones."""
    return score - (score * used).sum(1, keepdim=True) / used.sum(1, keepdim=True).clamp_min(1)


class Neighbourhood:
    """K candidates a query, best first. The question has T terms, and the candidates share U entities.

    Args:
        prior: [B, K] the score that the networks are to correct, which is 0 for the best.
        pictures: Whether the candidates' pictures count.

    Attributes:
        odds: [B, K] the root of its exponential.
        parts: How the candidates' vectors match the question's. `vectors` are theirs, once `centred`.
        holds: [B, K, T] 1 where a candidate holds a term. `held_share` weighs it by its share of the idf.
        terms: [B, K] the share of the question's idf that a candidate holds.
        novelty: [B, K, T] from 1 down, by how many better candidates hold the term.
        rarity: [B, U] from 1 down, by how many chunks of the index hold the entity.
        held, about: [B, K, U] whether a candidate holds an entity, and whether that is its topic.
    """

    def __init__(
        self,
        space: SearchSpace,
        batch: QueryBatch,
        candidates: Candidates,
        prior: Tensor,
        pictures: bool = True,
    ) -> None:
        self.pictures = pictures and space.num_images > 0
        self.space, self.batch, self.candidates, self.prior = space, batch, candidates, prior
        self.chunk, self.document, self.unused = candidates.chunk, candidates.document, candidates.absent
        self.used = ~self.unused
        self.odds, self.prior_features = (self.prior / 2).exp(), views("prior", self.prior.clamp_min(-12))
        vectors = space.table("chunks", "text").vectors[self.chunk].float()
        self.parts, self.vectors = (
            PartMatch(space, batch, "chunks", vectors, self.used),
            centred(vectors, self.used),
        )
        self.holds = candidates.term_cover.sign()
        self.held_share = self.holds * candidates.term_share[:, None]
        self.terms, self.novelty = self.held_share.sum(2), 0.25 ** (self.holds.cumsum(1) - self.holds)
        self.rarity = (space.entity_chunks[candidates.entity] - 1).clamp_min(1).rsqrt()
        self.held, self.about = candidates.role >= 0, candidates.role >= Role.ALIAS
        self.by_photo = torch.full_like(self.used[:, :1], batch.photo is not None)

    def entity_features(self, entity: Tensor) -> Features:
        """Of `entity` [B, n], whichever chunk holds it."""
        role = self.space.entity_role[entity]
        return {
            "rarity": self.space.entity_chunks[entity].rsqrt(),
            "named": (entity[:, :, None] == self.batch.linked.names[:, None]).any(2),
            "topic": role >= Role.ALIAS,
            "proper": role > Role.CONCEPT,
        }

    @cached_property
    def directions(self) -> dict[str, Tensor]:
        """What to look for in pictures, each [B, width]. Its product with one is about a z-score.

        They are what the question describes, the photo itself, and the entities that the photo resembles.
        """
        space, batch, found = self.space, self.batch, {}
        if self.pictures and batch.text_joint is not None:
            found["described"] = text_direction(space, batch.text_joint)
        if self.pictures and batch.photo is not None:
            found["photo"] = photo_direction(space, batch, False)
            found["photo_named"] = photo_direction(space, batch, True)
        return found

    def looks(self, vectors: Tensor) -> dict[str, Tensor]:
        """[B, n] for each of the `directions`, the z-scores of the pictures `vectors` [B, n, width]."""
        images = self.space.table("images", "joint")
        return {
            name: (vectors @ direction[:, :, None])[..., 0] - images.mean(direction)
            for name, direction in self.directions.items()
        }

    @cached_property
    def images(self) -> tuple[Tensor, Tensor]:
        """The images [B, I] of the best candidates, best first; and which candidate shows which [B, K, I]."""
        own = self.space.chunk_images.targets(self.chunk, _IMAGES_EACH)
        order = -torch.arange(own[0].numel(), device=own.device).float().expand(len(own), -1)
        image = best(order, own.flatten(1), _IMAGES)[1]
        return image, (own[..., None] == image[:, None, None]).any(2) & (image >= 0)[:, None]

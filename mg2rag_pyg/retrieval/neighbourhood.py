"""What a query's two graphs are cut from: its best chunks, and their concepts and images.

Every feature compares an item with the query or with the query's other candidates. None names an item or
grows with the corpus, so a checkpoint carries over to other documents.
"""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from ..graph.graph import ALIAS, CONCEPT
from ..nn.vectors import stable_topk
from .candidates import Candidates
from .queries import Probe
from .ragged import best, take
from .seeds import Seeds
from .space import SearchSpace

_CONCEPTS, _IMAGES, _IMAGES_EACH = 16, 32, 8
_ALIKE, _ACROSS = 15, 50  # cosines spread less across modalities than between two pictures
_DESCRIBED = 0.01  # the seed mass from which a question counts as describing an image


def select(c: Candidates, slot: Tensor) -> Candidates:
    """The candidates at `slot` [B, K]."""
    rows = torch.arange(len(slot), device=slot.device)[:, None]
    by_chunk = [name for name in vars(c) if not name.startswith(("entity", "term_share"))]
    return replace(c, **{name: getattr(c, name)[rows, slot] for name in by_chunk})


def behind(score: Tensor, used: Tensor, floor: float = -8) -> Tensor:
    """[B, ...] how far each score is behind its query's best, down to `floor`, where the unused ones are."""
    score = score.masked_fill(~used, -1e4)
    lead = score.flatten(1).amax(1).view(-1, *[1] * (score.dim() - 1))
    return (score - lead).clamp_min(floor).masked_fill(~used, floor)


def views(name: str, gap: Tensor) -> dict[str, Tensor]:
    """A gap to the best as two features: one tells the leaders apart, the other the rest."""
    return {name: 1 + gap / 3, f"{name}_odds": gap.exp()}


def both(*names: str) -> tuple[str, ...]:
    """The columns that `views` fills."""
    return tuple(column for name in names for column in (name, f"{name}_odds"))


class Neighbourhood:
    """K candidates a query, best first. `prior` [B, K] is their training-free score behind the best."""

    def __init__(
        self, space: SearchSpace, probe: Probe, seeds: Sequence[Seeds], c: Candidates, score: Tensor
    ) -> None:
        graph, self.space, self.probe, self.c = space.graph, space, probe, c
        self.used, self.document = c.chunk >= 0, c.document
        self.prior = behind(score, self.used, -20)
        self.holds = (c.term_cover > 0).float()
        # A picture that the question describes counts as one more name in it.
        self.names = torch.cat([c.name_cover, c.depicted[:, :, None]], dim=2)
        self.rarity = (c.entity_chunks - 1).clamp_min(1).rsqrt()
        self.look = probe.caption if probe.photo is None else probe.photo  # the query in the joint space

        # [B, U] slots in `c.entity`: rare entities of good chunks, and above all those that a chunk is about
        weight = (c.role >= 0) * (0.2 + (c.role > CONCEPT)) * (self.prior / 3).exp()[:, :, None]
        worth = weight.sum(1) * self.rarity * (1 + 2 * (c.role >= ALIAS).any(1))
        worth, self.concept_slot = stable_topk(worth * ((c.role >= 0).sum(1) > 1), _CONCEPTS)
        self.concept = c.entity.gather(1, self.concept_slot).masked_fill(worth <= 0, -1)
        self.image = self._images(seeds) if self.look is not None and graph.num_images else None

    def at_concepts(self, values: Tensor) -> Tensor:
        """[B, K, concepts] from [B, K, U]."""
        return values.gather(2, self.concept_slot[:, None].expand(-1, values.size(1), -1))

    def entity_features(self, entity: Tensor) -> dict[str, Tensor]:
        graph = self.space.graph
        return {
            "rarity": take(graph.entity_chunks, entity, 1).rsqrt(),
            "named": (entity[:, :, None] == self.probe.names[:, None]).any(2),
            "topic": take(graph.entity_role, entity) >= ALIAS,
            "proper": take(graph.entity_role, entity) > CONCEPT,
        }

    def resembles(self, level: str, row: Tensor) -> Tensor:
        """[B, ...] scaled cosines in the joint space, behind the best of `row`."""
        assert self.look is not None
        table = self.space.names if level == "names" else self.space.joint[level]
        scale = _ALIKE if level in ("images", "regions") and self.probe.photo is not None else _ACROSS
        return behind(scale * table.score(self.look, row.flatten(1)).view_as(row), row >= 0)

    def _images(self, seeds: Sequence[Seeds]) -> Tensor:
        """[B, I] the candidates' images that are most like the photo, or that the question describes."""
        assert self.look is not None
        graph = self.space.graph
        found = [s.row.masked_fill(s.mass < _DESCRIBED, -1) for s in seeds if s.level == "images"]
        if self.probe.photo is not None:
            first = torch.searchsorted(graph.image_document, self.document)
            own = first[:, :, None] + torch.arange(_IMAGES_EACH, device=first.device)
            found.append(own.flatten(1).clamp_max(graph.num_images - 1))
        image = torch.cat([torch.full_like(self.document[:, :1], -1), *found], dim=1)
        shown = (take(graph.image_document, image, -2)[:, :, None] == self.document[:, None]).any(2)
        cosine = self.space.joint["images"].score(self.look, image)
        return best(cosine, image.masked_fill(~shown, -1), _IMAGES)[1]

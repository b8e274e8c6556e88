"""The best chunks of each query, with their sentences, images and entities.

The macro and micro graphs are built from it. Every feature compares an item with the query or with the
query's other candidates. None names an item or grows with the corpus, so a checkpoint suits other documents.
"""

from dataclasses import replace

import torch
from torch import Tensor

from ...graph.schema import Role
from ...nn.topk import stable_topk
from ..lookup.sentences import ABSENT, in_sentences
from ..lookup.space import SearchSpace
from ..mg2rag.candidates import SENTENCES, Candidates
from ..mg2rag.stage import Seeds
from ..padded import best
from ..queries import QueryBatch

_CONCEPTS, _IMAGES, _IMAGES_EACH = 16, 32, 8
_ALIKE, _ACROSS = 15, 50  # cosines spread less across modalities than between two pictures
_DESCRIBED = 0.01  # the seed mass from which a question counts as describing an image
_DEPICTED = 2  # the `depicted` from which a picture counts as much as a name
_UNMENTIONED = -4  # the least `mention_dense`


def select(candidates: Candidates, slot: Tensor) -> Candidates:
    """The candidates at `slot` [B, K]."""
    rows = torch.arange(len(slot), device=slot.device)[:, None]
    by_chunk = {
        name: values[rows, slot]
        for name, values in vars(candidates).items()
        if isinstance(values, Tensor) and not name.startswith(("entity", "term_share"))
    }
    photo = candidates.photo and candidates.photo._replace(reward=candidates.photo.reward[rows, slot])
    return replace(candidates, **by_chunk, photo=photo)


def behind(score: Tensor, unused: Tensor, floor: float = -8) -> Tensor:
    """[B, ...] how far each score is behind its query's best, down to `floor`, where the unused ones are."""
    score = score.masked_fill(unused, -1e4)
    lead = score.flatten(1).amax(1).view(-1, *[1] * (score.dim() - 1))
    return (score - lead).clamp_min(floor).masked_fill(unused, floor)


def views(name: str, gap: Tensor) -> dict[str, Tensor]:
    """A gap to the best as two features: one tells the leaders apart, the other the rest."""
    return {name: 1 + gap / 3, f"{name}_odds": gap.exp()}


def both(*names: str) -> tuple[str, ...]:
    """The columns that `views` fills."""
    return tuple(column for name in names for column in (name, f"{name}_odds"))


class Neighbourhood:
    """K candidates a query, best first, with S sentences each; and the concepts that join them.

    Attributes:
        prior: [B, K] each candidate's training-free score, less the best.
        holds: [B, K, T] 1 where a candidate holds a term of the question. `terms` [B, K] is their share.
        names: [B, K, N] its cover of the question's names. A picture that is described counts as one.
        sentence, sentence_dense: [B, K, S] its sentences, and their z-scores less that of its best.
        mention_dense: [B, K, U] the best `sentence_dense` among those that mention each shared entity.
        concept: [B, concepts] rare entities of good chunks, above all those that a chunk is about.
        look: The name of the query's vector in the joint space, if it has one.
    """

    def __init__(
        self, space: SearchSpace, batch: QueryBatch, seeds: Seeds, candidates: Candidates, score: Tensor
    ) -> None:
        self.space, self.batch, self.candidates = space, batch, candidates
        self.unused, self.document = candidates.absent, candidates.document
        self.used, self.prior = ~self.unused, behind(score, self.unused, -20)
        self.holds = candidates.term_cover.sign()
        self.held_share = self.holds * candidates.term_share[:, None]
        self.terms = self.held_share.sum(2)
        self.names, self.mentions = candidates.name_cover, candidates.mentions
        if candidates.depicted is not None:
            self.names = torch.cat(
                [self.names, (candidates.depicted / _DEPICTED).clamp(0, 1)[:, :, None]], dim=2
            )
        self.rarity = (space.entity_chunks[candidates.entity] - 1).clamp_min(1).rsqrt()

        self.sentence = space.chunk_sentences.padded(candidates.chunk, SENTENCES)
        self.no_sentence, match = self.sentence < 0, space.match(batch, "text", "sentences")
        self.sentence_z = match.cosine(self.sentence) / match.deviation[..., None]  # up to a constant
        dense = self.sentence_z.masked_fill(self.no_sentence, ABSENT)
        self.sentence_dense = dense - dense.amax(2, keepdim=True)
        mentioned = in_sentences(space, self.mentions, SENTENCES)
        self.mention_dense = (
            self.sentence_dense[:, :, None].where(mentioned, _UNMENTIONED).amax(3).clamp_min(_UNMENTIONED)
        )

        role = candidates.role
        self.held, self.about = role >= 0, role >= Role.ALIAS
        weight = (
            torch.add(role > Role.CONCEPT, self.held.float(), alpha=0.2) * (self.prior / 3).exp()[:, :, None]
        )
        worth = weight.sum(1) * self.rarity * (1 + 2 * self.about.any(1))
        worth, self.concept_slot = stable_topk(worth * (self.held.sum(1) > 1), _CONCEPTS)
        self.concept = candidates.entity.gather(1, self.concept_slot).masked_fill(worth <= 0, -1)

        self.look = (
            "photo" if batch.photo is not None else "text_joint" if batch.text_joint is not None else None
        )
        self.image = self._images(seeds) if self.look and space.num_images else None

    def at_concepts(self, values: Tensor) -> Tensor:
        """[B, K, concepts] from [B, K, U]."""
        return values.gather(2, self.concept_slot[:, None].expand(-1, values.size(1), -1))

    def entity_features(self, entity: Tensor) -> dict[str, Tensor]:
        role = self.space.entity_role[entity]
        return {
            "rarity": self.space.entity_chunks[entity].rsqrt(),
            "named": (entity[:, :, None] == self.batch.linked.names[:, None]).any(2),
            "topic": role >= Role.ALIAS,
            "proper": role > Role.CONCEPT,
        }

    def cosine(self, level: str, row: Tensor) -> Tensor:
        """[B, ...] of the query with a level's rows, in the joint space."""
        assert self.look is not None
        level, row = self.joint_rows(level, row)
        return self.space.match(self.batch, self.look, level).cosine(row) * (row >= 0)

    def joint_rows(self, level: str, row: Tensor) -> tuple[str, Tensor]:
        """Where items' joint vectors are, or -1. A sentence that has none takes its chunk's."""
        if level == "entities":
            return "names", self.space.entity_name[row]
        if level == "sentences" and not len(self.space.table(level, "joint")):
            return "chunks", self.space.sentence_chunk[row]
        return level, row

    def resembles(self, level: str, row: Tensor) -> Tensor:
        """[B, ...] the same, scaled, and less the best of `row`."""
        scale = _ALIKE if level in ("images", "regions") and self.look == "photo" else _ACROSS
        return behind(scale * self.cosine(level, row), row < 0)

    def _images(self, seeds: Seeds) -> Tensor:
        """[B, I] the candidates' images that are most like the photo, or that the question describes."""
        space = self.space
        found = [s.row.masked_fill(s.mass < _DESCRIBED, -1) for s in seeds.levels if s.level == "images"]
        if self.look == "photo":
            first = torch.searchsorted(space.image_document[:-1], self.document)
            own = first[:, :, None] + torch.arange(_IMAGES_EACH, device=first.device)
            found.append(own.flatten(1).clamp_max(space.num_images - 1))
        image = torch.cat([torch.full_like(self.document[:, :1], -1), *found], dim=1)
        shown = (space.image_document[image][:, :, None] == self.document[:, None]).any(2)
        return best(self.cosine("images", image), image.masked_fill(~shown, -1), _IMAGES)[1]

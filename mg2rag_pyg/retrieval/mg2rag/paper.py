"""The stages of MG²-RAG as its authors' code runs them (Dai et al., 2026)."""

import torch
from torch import Tensor

from ...graph.schema import ENTITY
from ..lookup.match import Match
from ..lookup.space import SearchSpace
from ..padded import best, totals
from ..queries import QueryBatch
from ..retriever import Ranking
from ..settings import PaperSeedSettings
from .propagation import PageRank
from .seeds import onto_nodes
from .stage import LevelSeeds, Seeds, Stage

_LEVELS = ("chunks", "sentences", "images", "regions")
_ENTITIES = 10  # kept from the sentence level


class PaperSeeds(Stage):
    """r₀ = λ_t u_t + λ_v u_v, where u = [ω_C s_C ; ω_I s_I ; s_M] for the question and for the photo.

    Each level keeps its top k, min-max scaled. Sentences and regions give s_M, through M_S and M_O.
    """

    accepts = PaperSeedSettings
    settings: PaperSeedSettings

    def forward(self, space: SearchSpace, batch: QueryBatch) -> Seeds:
        settings, levels = self.settings, []
        for vectors, counts, weight in (
            (("text", "text", "text_joint", "text_joint"), settings.text_k, settings.text_weight),
            (("photo",) * 4, settings.photo_k, settings.photo_weight),
        ):
            for level, vector, k in zip(_LEVELS, vectors, counts, strict=True):
                if (
                    k
                    and getattr(batch, vector) is not None
                    and (top := _nearest(space, batch, vector, level, k))
                ):
                    cosine, row = top
                    found = self._onto_nodes(space, level, row, _min_max(cosine, row >= 0, alone=1))
                    levels.append(found._replace(mass=found.mass * weight))
        return Seeds(space, levels, len(batch))

    def _onto_nodes(self, space: SearchSpace, level: str, row: Tensor, score: Tensor) -> LevelSeeds:
        if level in ("chunks", "images"):
            weight = self.settings.chunk_weight if level == "chunks" else self.settings.image_weight
            return onto_nodes(space, level, row, score * weight)
        entity = (space.region_entities if level == "regions" else space.sentence_entities).targets(row)
        mass, row = (
            (score[:, :, None] * (entity >= 0)).flatten(1),
            row[:, :, None].expand_as(entity).flatten(1),
        )
        entity = entity.flatten(1)
        if level == "sentences":
            # The mean of an entity's returned sentences, over the chunks that mention it, scaled again.
            mean = totals(entity, mass) / totals(entity, torch.ones_like(mass))
            scaled = _min_max(mean / space.entity_chunks[entity], entity >= 0, alone=0)
            mass, kept = best(scaled, entity, _ENTITIES)
            row = row.gather(1, (kept[:, :, None] == entity[:, None]).byte().argmax(2))
            entity, mass = kept, mass.clamp_min(0)
        return LevelSeeds(level, row, entity + space.nodes[ENTITY].start, mass)


class PageRankScorer(Stage):
    """Ranks chunks by their PageRank. One that no mass reached is no hit."""

    def forward(self, space: SearchSpace, batch: QueryBatch, pagerank: PageRank, k: int) -> Ranking:
        return Ranking(*pagerank.top_chunks(k))


def _nearest(
    space: SearchSpace, batch: QueryBatch, vector: str, level: str, k: int
) -> tuple[Tensor, Tensor] | None:
    """(cosine, row) [B, k] of a level's best matches, or None if the index has no vectors for it.

    Where sentences are not in the joint space, each document's opening is, and stands for its first sentence.
    """
    match = space.match(batch, vector, level)
    if (vector, level) == ("photo", "sentences") and not len(match.table):
        chunks = space.match(batch, vector, "chunks")
        cosine, chunk = Match(chunks.table, chunks.query, space.derived(first_chunks)).nearest(k)
        return cosine, space.chunk_sentences.padded(chunk, 1)[..., 0]
    if not len(match.table):
        return None
    if level == "regions":  # the authors' regions all show an entity, and most windows none
        match = Match(match.table, match.query, space.derived(_grounded))
    return match.nearest(k)


def first_chunks(space: SearchSpace) -> Tensor:
    """[C] which chunks open a document that may be found."""
    first = (space.chunk_document != space.chunk_document.roll(1))[:-1]
    return first if space.allowed is None else first & space.allowed


def _grounded(space: SearchSpace) -> Tensor:
    """[R] which regions have an entity. A filter has removed the groundings of barred ones."""
    return space.region_entities.ptr.diff()[:-1] > 0


def _min_max(score: Tensor, used: Tensor, alone: float) -> Tensor:
    """Each row's used scores scaled to [0, 1], or `alone` if they are all equal."""
    low = score.masked_fill(~used, torch.inf).amin(1, keepdim=True)
    spread = score.masked_fill(~used, -torch.inf).amax(1, keepdim=True) - low
    return torch.where(spread > 0, (score - low) / spread, alone).masked_fill(~used, 0)

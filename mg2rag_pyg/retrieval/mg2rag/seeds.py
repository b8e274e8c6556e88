"""Where a query's PageRank starts: the chunks, sentences, names and pictures that match it."""

import torch
from torch import Tensor

from ...graph.schema import ENTITY, IMAGE, Role
from ..lookup.match import softmax
from ..lookup.space import SearchSpace, stored
from ..padded import best
from ..queries import QueryBatch
from ..settings import SeedSettings
from .balance import words_weight
from .likeness import photo_pictures
from .pictures import described_pictures
from .stage import LevelSeeds, Seeds, Stage

_CHUNKS, _OTHERS = 48, 16  # matches kept from a level
_PHOTO_TEMPERATURE = 0.5
_ENTITIES = 16  # of one sentence


class CalibratedSeeds(Stage):
    """The default seeds. Each level's best matches become a distribution, by a softmax over their z-scores.

    The distributions are added with the weights of `SeedSettings`. Sentences pass theirs to entities
    through M_S, mostly to the rarer ones, and regions to their image. With a photo, the question's seeds
    count by its `words_weight`.
    """

    accepts = SeedSettings
    settings: SeedSettings

    def forward(self, space: SearchSpace, batch: QueryBatch) -> Seeds:
        levels = [] if batch.text is None else self._question(space, batch)
        if batch.photo is not None:
            weight = words_weight(space, batch)
            levels = [level._replace(mass=level.mass * weight) for level in levels] + self._photo(
                space, batch
            )
        return Seeds(space, levels, len(batch))

    def _question(self, space: SearchSpace, batch: QueryBatch) -> list[LevelSeeds]:
        settings, names = self.settings, batch.linked.names
        score, chunk = best_chunks(space, batch, settings.seed_lexical, _CHUNKS)
        named = space.derived(name_weights).take(names)
        levels = [
            onto_nodes(space, "chunks", chunk, softmax(score, settings.seed_temperature)),
            onto_nodes(
                space, "entities", names, settings.seed_names * named / named.sum(1, True).clamp_min(1)
            ),
        ]
        if settings.seed_sentences:
            share, row = space.match(batch, "text", "sentences").distribution(
                _OTHERS, settings.seed_temperature
            )
            levels.append(onto_nodes(space, "sentences", row, settings.seed_sentences * share))
        if settings.seed_images and batch.text_joint is not None:
            (score, image), chance = described_pictures(space, batch, settings.regions)
            mass = settings.seed_images * chance * softmax(score).nan_to_num()
            levels.append(onto_nodes(space, "images", image, mass))
        return levels

    def _photo(self, space: SearchSpace, batch: QueryBatch) -> list[LevelSeeds]:
        """One distribution over all levels, so that a decisive match leaves little to the others."""
        found = {}
        for level, kept in (("chunks", _CHUNKS), ("names", _OTHERS)):
            if len((match := space.match(batch, "photo", level)).table):
                cosine, row = match.nearest(kept)
                found[level] = match.standardise(cosine), row
        if space.num_images:
            found["images"] = photo_pictures(space, batch, self.settings.regions)
        scores = [score for score, _ in found.values()]
        mass = self.settings.seed_photo * softmax(torch.cat(scores, dim=1), _PHOTO_TEMPERATURE).nan_to_num()
        masses = mass.split([score.size(1) for score in scores], dim=1)
        return [
            onto_nodes(space, level, row, own)
            for (level, (_, row)), own in zip(found.items(), masses, strict=True)
        ]


def best_chunks(space: SearchSpace, batch: QueryBatch, lexical: float, k: int) -> tuple[Tensor, Tensor]:
    """(score, chunk) [B, k] by z(cosine) + `lexical` × BM25 as a share of the question's idf.

    The scores are right up to a constant for each query. They are taken of the best k by either measure.
    """
    match, words = space.match(batch, "text", "chunks"), batch.linked
    cosine, near = match.nearest(k)
    bm25 = space.postings.bm25(words, words.term_share, k, space.allowed, also=near)
    worded = bm25.top(near.size(1), space.num_chunks, space.allowed)[1]
    chunk, cosine = torch.cat([near, worded], dim=1), torch.cat([cosine, match.cosine(worded)], dim=1)
    dense = (cosine - cosine[:, :1]) / match.deviation
    return best(dense.add(bm25.at(chunk), alpha=lexical), chunk, k)


@stored
def name_weights(space: SearchSpace) -> Tensor:
    """[E + 1] how specific each entity is when a question names it: more so if it is rare, or a topic."""
    weight = space.entity_chunks.pow(torch.where(space.entity_role >= Role.ALIAS, -0.5, -1.0))
    return weight.masked_fill(space.entity_role < 0, 0)


def onto_nodes(space: SearchSpace, level: str, row: Tensor, mass: Tensor) -> LevelSeeds:
    """The `mass` [B, K] of a level's rows, on the nodes that stand for them."""
    if level == "chunks":
        return LevelSeeds(level, row, row, mass)
    if level == "names":
        level, row = "entities", space.name_entity[row]
    if level in ("images", "entities"):
        return LevelSeeds(level, row, row + space.nodes[IMAGE if level == "images" else ENTITY].start, mass)
    entity = space.sentence_entities.targets(row, _ENTITIES)
    share = space.derived(_rarity).take(entity)
    mass = share * (mass / share.sum(2).clamp_min(1e-9))[:, :, None]
    origin = row[:, :, None].expand_as(entity)
    return LevelSeeds(
        level, origin.flatten(1), entity.flatten(1) + space.nodes[ENTITY].start, mass.flatten(1)
    )


@stored
def _rarity(space: SearchSpace) -> Tensor:
    return space.entity_chunks.reciprocal().masked_fill(space.entity_role < 0, 0)

"""Where a query's PageRank starts: the chunks, sentences, images and regions that match it, and its names."""

import torch
from torch import Tensor

from ...graph.schema import ENTITY, IMAGE, Role
from ..baselines import top_scores
from ..lookup.match import softmax
from ..lookup.space import SearchSpace
from ..padded import best
from ..queries import QueryBatch
from ..settings import SeedSettings
from .stage import LevelSeeds, Seeds, Stage

_CHUNKS, _OTHERS = 48, 16  # matches kept from a level
_ENTITIES = 16  # of one sentence or region
_JOINT_SPREAD = 0.7  # cosines of unrelated texts and images deviate by about this over √width
_DESCRIBES = 3  # the `text_fit` from which a question is taken to describe a picture
_CENTRE_SAMPLE = 4096


class CalibratedSeeds(Stage):
    """The default seeds. Each level's best matches become a distribution, by a softmax over their z-scores.

    The distributions are added with the weights of `SeedSettings`. Sentences and regions pass theirs to
    entities through M_S and M_O, mostly to the rarer ones.
    """

    accepts = SeedSettings
    settings: SeedSettings

    def forward(self, space: SearchSpace, batch: QueryBatch) -> Seeds:
        if batch.photo is None:
            return Seeds(space, self._question(space, batch, self.settings.seed_lexical), len(batch))
        levels = self._photo(space, batch)
        if batch.text is not None:
            asked = self._question(space, batch, self.settings.photo_lexical)
            levels += [level._replace(mass=level.mass * self.settings.photo_question) for level in asked]
        return Seeds(space, levels, len(batch))

    def _question(self, space: SearchSpace, batch: QueryBatch, lexical: float) -> list[LevelSeeds]:
        settings, names = self.settings, batch.linked.names
        score, chunk = best_chunks(space, batch, lexical, _CHUNKS)
        named = space.derived(name_weights)[names]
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
        if batch.text_joint is not None and batch.photo is None:
            weights = {
                "images": settings.seed_images,
                "regions": settings.seed_images * settings.photo_regions,
            }
            for level, weight in weights.items():
                if weight and len(space.table(level, "joint")):
                    share, row = space.match(batch, "text_joint", level).distribution(_OTHERS)
                    mass = weight * share * describes(space, level, batch.text_joint, row)
                    levels.append(onto_nodes(space, level, row, mass))
        return levels

    def _photo(self, space: SearchSpace, batch: QueryBatch) -> list[LevelSeeds]:
        settings, levels = self.settings, []
        weights = {
            "chunks": 1,
            "sentences": settings.photo_sentences,
            "images": settings.photo_images,
            "regions": settings.photo_regions,
            "entities": settings.photo_names,
        }
        for level, weight in weights.items():
            if weight and len(space.table(level, "joint")):
                kept = _CHUNKS if level == "chunks" else _OTHERS
                share, row = space.match(batch, "photo", level).distribution(kept)
                levels.append(onto_nodes(space, level, row, weight * share))
        return levels


def best_chunks(space: SearchSpace, batch: QueryBatch, lexical: float, k: int) -> tuple[Tensor, Tensor]:
    """(score, chunk) [B, k] by z(cosine) + `lexical` × BM25 as a share of the question's idf.

    The scores are right up to a constant for each query. They are taken of the best k by either measure.
    """
    match, bm25 = (
        space.match(batch, "text", "chunks"),
        space.postings.bm25(batch.linked, batch.linked.term_share),
    )
    cosine, near = match.nearest(k)
    worded = top_scores(space, bm25, k).chunk
    chunk, cosine = torch.cat([near, worded], dim=1), torch.cat([cosine, match.cosine(worded)], dim=1)
    dense = (cosine - cosine[:, :1]) / match.deviation
    return best(dense.add(bm25.gather(1, chunk.clamp_min(0)), alpha=lexical), chunk, k)


def name_weights(space: SearchSpace) -> Tensor:
    """[E + 1] how specific each entity is when a question names it: more so if it is rare, or a topic."""
    weight = space.entity_chunks.pow(torch.where(space.entity_role >= Role.ALIAS, -0.5, -1.0))
    return weight.masked_fill(space.entity_role < 0, 0)


def onto_nodes(space: SearchSpace, level: str, row: Tensor, mass: Tensor) -> LevelSeeds:
    """The `mass` [B, K] of a level's rows, on the nodes that stand for them."""
    if level == "chunks":
        return LevelSeeds(level, row, row, mass)
    if level in ("images", "entities"):
        return LevelSeeds(level, row, row + space.nodes[IMAGE if level == "images" else ENTITY].start, mass)
    if level == "sentences":
        entity = space.sentence_entities.targets(row, _ENTITIES)
        share = space.derived(_rarity)[entity]
    else:
        grounding = space.region_entities.padded(row, _ENTITIES)
        entity = space.region_entities.target[grounding]
        share = space.region_entities.values["confidence"][grounding] * space.derived(_rarity)[entity]
    mass = share * (mass / share.sum(2).clamp_min(1e-9))[:, :, None]
    origin = row[:, :, None].expand_as(entity)
    return LevelSeeds(
        level, origin.flatten(1), entity.flatten(1) + space.nodes[ENTITY].start, mass.flatten(1)
    )


def _rarity(space: SearchSpace) -> Tensor:
    return space.entity_chunks.reciprocal().masked_fill(space.entity_role < 0, 0)


def text_fit(space: SearchSpace, text: Tensor, picture: Tensor) -> Tensor:
    """Roughly a z-score: how much better texts fit pictures than the index's average text does."""
    better = ((text.float() - space.derived(_average_text)) * picture.float()).sum(-1)
    return better * picture.size(-1) ** 0.5 / _JOINT_SPREAD


def _average_text(space: SearchSpace) -> Tensor:
    return space.table("chunks", "joint").vectors[:: -(-space.num_chunks // _CENTRE_SAMPLE)].float().mean(0)


def describes(space: SearchSpace, level: str, text_joint: Tensor, row: Tensor) -> Tensor:
    """[B, K] in [0, 1). Most questions describe no picture, and their nearest must then count for nil."""
    fit = text_fit(space, text_joint[:, None], space.table(level, "joint").vectors[row])
    return torch.sigmoid(2 * (fit - _DESCRIBES)) * (row >= 0)

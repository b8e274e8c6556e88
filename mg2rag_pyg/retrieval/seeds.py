"""Where a query's PageRank starts: chunks, sentences, images and regions that match it, and entity names.

Cosines of different levels and models are not comparable, so each level's become z-scores over that level,
and then a distribution by softmax. Sentences and regions pass theirs to entities through M_S and M_O.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from ..graph.graph import ALIAS
from ..nn.push import Mass
from ..nn.vectors import VectorTable
from .baselines import top_scores
from .lexical import bm25
from .queries import Probe
from .ragged import best, take
from .settings import MG2RAGSettings
from .space import SearchSpace

_CHUNKS, _OTHERS = 48, 16  # matches kept from a level
_ENTITIES = 16  # of one sentence or region
_JOINT_SPREAD = 0.7  # cosines of unrelated texts and images deviate by about this over √width
_CAPTION_FIT = 3  # the `text_fit` from which a question is taken to describe a picture


class Seeds(NamedTuple):
    """[B, S] each: `mass` on `node`, because of the match with `row` of `level`. A mass of 0 is padding."""

    level: str
    row: Tensor
    node: Tensor
    mass: Tensor


class Trace(NamedTuple):
    """How a batch's PageRank came about."""

    seeds: list[Seeds]
    mass: Mass
    candidates: Any = None


def join_seeds(seeds: list[Seeds]) -> tuple[Tensor, Tensor]:
    return torch.cat([s.node for s in seeds], dim=1), torch.cat([s.mass for s in seeds], dim=1)


def z_scores(table: VectorTable, query: Tensor, cosine: Tensor) -> Tensor:
    mean, deviation = table.moments(query)
    return (cosine - mean) / deviation


class TextMatch:
    """A question's match with chunks: z(cosine) + `lexical` × BM25 as a share of the question's idf."""

    def __init__(self, space: SearchSpace, probe: Probe, lexical: float) -> None:
        assert probe.text is not None
        self.table, self.query, self.weight = space.text["chunks"], probe.text, lexical
        self.mean, self.deviation = self.table.moments(self.query)
        self.lexical = bm25(space.graph, probe, probe.term_share)

    def dense(self, chunk: Tensor) -> Tensor:
        return (self.table.score(self.query, chunk) - self.mean) / self.deviation

    def at(self, chunk: Tensor) -> Tensor:
        return self.dense(chunk) + self.weight * self.lexical.gather(1, chunk.clamp_min(0))

    def top(self, k: int, allowed: Tensor | None) -> tuple[Tensor, Tensor]:
        cosine, near = self.table.search(self.query, k, allowed)
        chunk = torch.cat(
            [near.masked_fill(cosine.isinf(), -1), top_scores(self.lexical, k, allowed).chunk], dim=1
        )
        return best(self.at(chunk), chunk, k)


def question_seeds(
    space: SearchSpace, probe: Probe, match: TextMatch, s: MG2RAGSettings, allowed: Tensor | None
) -> list[Seeds]:
    score, chunk = match.top(_CHUNKS, allowed)
    named = name_weights(space, probe.names)
    seeds = [
        _onto_nodes(space, "chunks", chunk, _softmax(score / s.seed_temperature)),
        _onto_nodes(space, "names", probe.names, s.seed_names * named / named.sum(1, True).clamp_min(1)),
    ]
    if s.seed_sentences:
        z, row = _search(space, space.text["sentences"], "sentences", match.query, allowed)
        seeds.append(
            _onto_nodes(space, "sentences", row, s.seed_sentences * _softmax(z / s.seed_temperature))
        )
    if probe.caption is not None and probe.photo is None:
        for level, weight in (("images", s.seed_images), ("regions", s.seed_images * s.photo_regions)):
            if weight and len(space.joint[level]):
                z, row = _search(space, space.joint[level], level, probe.caption, allowed)
                mass = weight * _softmax(z) * describes(space, level, probe.caption, row)
                seeds.append(_onto_nodes(space, level, row, mass))
    return seeds


def photo_seeds(space: SearchSpace, photo: Tensor, s: MG2RAGSettings, allowed: Tensor | None) -> list[Seeds]:
    weights = {
        "chunks": 1,
        "sentences": s.photo_sentences,
        "images": s.photo_images,
        "regions": s.photo_regions,
        "names": s.photo_names,
    }
    seeds = []
    for level, weight in weights.items():
        table = space.names if level == "names" else space.joint[level]
        if weight and len(table):
            z, row = _search(space, table, level, photo, allowed)
            seeds.append(_onto_nodes(space, level, row, weight * _softmax(z)))
    return seeds


def text_fit(space: SearchSpace, text: Tensor, picture: Tensor) -> Tensor:
    """Roughly a z-score: how much better texts fit pictures than the index's average text does."""
    return (
        ((text.float() - space.joint_centre) * picture.float()).sum(-1)
        * picture.size(-1) ** 0.5
        / _JOINT_SPREAD
    )


def describes(space: SearchSpace, level: str, caption: Tensor, row: Tensor) -> Tensor:
    """[B, K] in [0, 1). Most questions describe no picture, and their nearest must then count for nil."""
    fit = text_fit(space, caption[:, None], space.joint[level].vectors[row])
    return torch.sigmoid(2 * (fit - _CAPTION_FIT)) * (row >= 0)


def name_weights(space: SearchSpace, names: Tensor) -> Tensor:
    """How specific each entity named in a question is."""
    graph = space.graph
    topic = take(graph.entity_role, names) >= ALIAS
    return take(graph.entity_chunks, names, torch.inf).pow(torch.where(topic, -0.5, -1.0))


def _search(
    space: SearchSpace, table: VectorTable, level: str, query: Tensor, allowed: Tensor | None
) -> tuple[Tensor, Tensor]:
    cosine, row = table.search(
        query, _CHUNKS if level == "chunks" else _OTHERS, space.allowed_rows(allowed, level)
    )
    return z_scores(table, query, cosine), row.masked_fill(cosine.isinf(), -1)


def _softmax(score: Tensor) -> Tensor:
    return score.softmax(1).nan_to_num()


def _onto_nodes(space: SearchSpace, level: str, row: Tensor, mass: Tensor) -> Seeds:
    graph = space.graph
    if level in ("chunks", "images", "names"):
        first = {"chunks": 0, "images": graph.num_chunks, "names": graph.first_entity}[level]
        return Seeds(level, row, row + first, mass)
    if level == "sentences":
        entity = take(graph.mention_index[1], space.sentence_entities.padded(row, _ENTITIES), -1)
        share = 1 / take(graph.entity_chunks, entity, torch.inf)
    else:
        grounding = space.region_entities.padded(row, _ENTITIES)
        entity = take(graph.grounding_index[1], grounding, -1)
        share = take(graph.grounding_confidence, grounding) / take(graph.entity_chunks, entity, 1)
    mass = mass[:, :, None] * share / share.sum(2, keepdim=True).clamp_min(1e-9)
    return Seeds(
        level,
        row[:, :, None].expand_as(entity).flatten(1),
        entity.flatten(1) + graph.first_entity,
        mass.flatten(1),
    )

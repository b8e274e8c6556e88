"""Ranking for a photo: the photo picks the document, and the question picks the passage.

PageRank adds up evidence, so one strong match suffices to reach a chunk. Telling near neighbours apart takes
agreement, so the chunks that it reaches are scored by a weighted mean of z-scores: of what their text says
that they look like, and of what their pictures show.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import normalize
from torch_geometric.utils import scatter

from ...graph.ragged import with_padding
from ...graph.schema import Role
from ...nn.vectors import VectorTable
from ..lookup.match import Match
from ..lookup.sentences import score_sentences
from ..lookup.space import SearchSpace
from ..padded import totals
from ..queries import QueryBatch
from ..retriever import Ranking
from ..settings import ChainSettings
from .seeds import text_fit
from .stage import PageRank

_CANDIDATES = 96
_VIEWS = 4  # images of a chunk, and regions of an image, that are compared with the photo one by one
_SAME_PICTURE = 0.97  # the cosine from which a view is taken for the photo itself
_DESCRIBED = 2  # the `text_fit` from which a chunk's text is taken to describe its pictures


class Appearance(NamedTuple):
    """What each chunk looks like: the name of its topic, and a prototype of its images and regions."""

    topic: Tensor
    opening: Tensor
    images: Tensor
    row: Tensor
    described: Tensor
    ease: Tensor
    prototypes: VectorTable


def appearance(space: SearchSpace, photo_regions: float) -> Appearance:
    every = torch.arange(space.num_chunks, device=space.device)
    chunk, edge = space.chunk_entities.flat(every)
    role, entity = space.chunk_entities.values["role"][edge], space.chunk_entities.target[edge]
    ranked = (role.long() << 32 | entity).masked_fill(role < Role.ALIAS, -1)
    ranked = ranked.new_full((space.num_chunks + 1,), -1).scatter_reduce_(0, chunk, ranked, "amax")
    document = space.chunk_document[:-1]
    opening = with_padding(space.chunk_sentences.ptr[torch.searchsorted(document, document)])

    chunk, edge = space.chunk_images.flat(every)
    count = torch.bincount(chunk, minlength=space.num_chunks + 1)
    row = ((count > 0).cumsum(0) - 1).masked_fill(count == 0, -1)
    described = torch.zeros(space.num_chunks + 1, device=space.device)
    ease = torch.zeros_like(described)
    views, regions = (space.table(level, "joint").vectors.float() for level in ("images", "regions"))
    if len(regions):
        views = views + photo_regions * normalize(
            scatter(regions, space.region_image[:-1], dim_size=len(views))
        )
    prototypes = views[:0]
    if len(edge):
        prototypes = normalize(scatter(views[space.chunk_images.target[edge]], row[chunk]))
        shown = count > 0
        described[shown] = fit = text_fit(
            space, space.table("chunks", "joint").vectors[shown[:-1]], prototypes
        )
        ease[shown] = (fit - fit.median()).clamp(-2, 2)
    topic = torch.where(ranked < 0, -1, ranked & 0xFFFFFFFF)
    return Appearance(
        topic, opening, count, row, described, ease, VectorTable(prototypes.half(), space.device)
    )


def score_by_photo(space: SearchSpace, batch: QueryBatch, pagerank: PageRank, s: ChainSettings) -> Ranking:
    """The candidates' scores, in no order."""
    mass, chunk = pagerank.top_chunks(_CANDIDATES)
    likeness, pictured = _likeness(space, batch, chunk, s)
    passage = likeness
    if batch.text is not None:
        passage = pictured + score_sentences(space, batch, chunk, s.photo_lexical)[1].amax(2)
    return Ranking(
        score_passages(space.chunk_document[chunk], mass, likeness, passage, s.photo_pagerank), chunk
    )


def _likeness(
    space: SearchSpace, batch: QueryBatch, chunk: Tensor, s: ChainSettings
) -> tuple[Tensor, Tensor]:
    """[B, K] each chunk's likeness to the photo, and that of its nearest picture alone."""
    assert batch.photo is not None
    looks = space.derived(appearance, s.photo_regions)
    whole, topic = space.match(batch, "photo", "chunks").z(chunk), looks.topic[chunk]
    name = torch.where(topic < 0, whole, space.match(batch, "photo", "entities").z(topic))
    opening = space.match(batch, "photo", "sentences").z(looks.opening[chunk])
    text = (s.photo_topic * name + s.photo_opening * opening + whole) / (s.photo_topic + s.photo_opening + 1)
    if not len(looks.prototypes):
        return text, torch.zeros_like(text)

    text = text - s.photo_ease * looks.ease[chunk]
    # One picture says little about a kind of thing, and several say much.
    count = looks.images[chunk].clamp_max(4)
    weight = s.photo_prototype * count**2
    agreed = (text + weight * Match(looks.prototypes, batch.photo).z(looks.row[chunk])) / (1 + weight)
    # Text such as "IMG 0042" says nothing of its picture, which must then speak alone.
    image = space.chunk_images.targets(chunk, _VIEWS)
    views = {"images": image}
    if s.photo_regions:
        views["regions"] = space.image_regions.padded(image, _VIEWS).flatten(2)
    cosines = [
        space.match(batch, "photo", level).cosine(row).masked_fill(row < 0, 0) for level, row in views.items()
    ]
    cosine = torch.cat(cosines, dim=2).amax(2)
    alone = torch.sigmoid(6 * (_DESCRIBED - looks.described[chunk])) * (count > 0)
    view = space.match(batch, "photo", "images").standardise(cosine)
    same = 100 * (cosine - _SAME_PICTURE).clamp_min(0)
    return agreed.lerp(view, alone) + same, view.clamp_min(0) * (count > 0) + 2 * same


def score_passages(
    document: Tensor, pagerank: Tensor, likeness: Tensor, passage: Tensor, weight: float
) -> Tensor:
    """[B, K] A document scores its best `likeness` plus `weight` × the log of the PageRank of its chunks.

    The chunk with its best `passage` score gets that. The others follow by how far theirs falls short.
    """
    strangers = document[:, :, None] != document[:, None]

    def highest(score: Tensor) -> Tensor:
        return score[:, None].masked_fill(strangers, -torch.inf).amax(2)

    own = highest(likeness) + weight * (totals(document, pagerank) + 1e-4).log()
    return 4 * own + (passage - highest(passage))

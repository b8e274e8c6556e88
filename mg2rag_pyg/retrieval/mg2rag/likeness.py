"""How much pictures and chunks are like a query's photo."""

from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, normalize

from ...graph.schema import Role
from ...nn.vectors import VectorTable
from ..lookup.match import Match
from ..lookup.space import SearchSpace
from ..padded import best
from ..queries import QueryBatch
from .memo import once_a_batch
from .pictures import Pictures, at_chunks, find_pictures, text_direction

SAME_PICTURE = 0.97
"""The cosine from which an image is taken for the photo itself."""

_SAME_REWARD = 200  # z-scores for each unit of cosine above that
_WHOLES = 16  # nearest images, which count by their own cosine whatever the names say
_LEAST_SPREAD = 0.02  # of a photo's cosines with images: an index with few of them has no norm of its own

_NAMES, _NAME_SHARPNESS = 32, 100  # the names nearest to a photo, and the scale of their cosines in a softmax
_NAMED = 1  # the fit from which those names are taken to say what the photo shows
_OWN = 0.4  # what the photo itself then counts for in a picture, against 1 for its names

_TOPIC = 0.5  # the share of a topic's name in what a chunk's text looks like
_PROTOTYPE, _PICTURES = 0.15, 8  # a chunk's mean picture against its text, for each of up to so many
_EASE = 0.15  # discounts text that scores unusually high with its own pictures, as it does with any
_ILLUSTRATES = 1.2  # the fit from which a chunk's pictures are taken to show its topic
_INCIDENTAL = 4  # z-scores off a match with one such picture, which may be with its background
_ELSEWHERE = 2  # z-scores off every region, when the photo shows what some document is about
_UNSEEN = -1e3


def photo_direction(space: SearchSpace, batch: QueryBatch, regions: bool) -> Tensor:
    """[B, width] what to look for in pictures: the photo itself, and the entities that it resembles.

    A crop is more like other crops than like a scene that holds its kind of object. Its name is not, so the
    names nearest to it lead on to the regions that show them. Products with the result spread as z-scores do.
    """
    assert batch.photo is not None
    images, names = space.table("images", "joint"), space.match(batch, "photo", "names")
    own = batch.photo / space.match(batch, "photo", "images").deviation.clamp_min(_LEAST_SPREAD)
    if not (regions and len(names.table)):
        return own

    def standardised(direction: Tensor) -> Tensor:
        return direction / images.deviation(direction).clamp_min(0.5)

    named, fits, _ = _resembled_names(space, batch)
    return standardised(own.lerp(standardised(named) + _OWN * own, fits))


@once_a_batch
def _resembled_names(space: SearchSpace, batch: QueryBatch) -> tuple[Tensor, Tensor, Tensor]:
    """Their mean `text_direction`, and the chances [B, 1] that they name the photo, and as a topic."""
    names = space.match(batch, "photo", "names")
    cosine, row = names.nearest(_NAMES)
    share = (_NAME_SHARPNESS * cosine).softmax(1).nan_to_num()
    named = text_direction(space, (share[:, :, None] * names.table.vectors[row]).sum(1))
    fit = (named * names.query).sum(1, keepdim=True) - space.table("images", "joint").mean(named).clamp_min(0)
    fits = torch.sigmoid(2 * (fit - _NAMED)) * (row[:, :1] >= 0)
    topics = (share * (space.entity_role[space.name_entity[row]] >= Role.ALIAS)).sum(1, keepdim=True)
    return named, fits, fits * topics


@once_a_batch
def photo_pictures(space: SearchSpace, batch: QueryBatch, regions: bool) -> Pictures:
    """The pictures most like each photo, with z-scores. One that is the photo itself is far ahead."""
    direction, wholes = photo_direction(space, batch, regions), space.match(batch, "photo", "images")
    found = find_pictures(space, direction, regions)
    cosine, near = wholes.nearest(_WHOLES)
    whole = (cosine - wholes.table.mean(wholes.query)) / wholes.deviation.clamp_min(_LEAST_SPREAD)
    whole = whole.add((cosine - SAME_PICTURE).clamp_min(0), alpha=_SAME_REWARD)
    part = found.score - wholes.table.mean(direction)
    if regions and len(space.table("names", "joint")):  # a topic leads to its own documents first
        part = part - _ELSEWHERE * _resembled_names(space, batch)[2]
    score = torch.cat([whole, part], dim=1)
    score, order = score.sort(dim=1, descending=True, stable=True)  # an image keeps its better score
    image = torch.cat([near, found.image], dim=1).gather(1, order)
    return Pictures(*best(score, image, found.image.size(1)))


class Looks(NamedTuple):
    """What the graph says of each chunk's appearance. The tensors are [C + 1]."""

    name: Tensor  # its topic's row among the names, or -1
    prototypes: VectorTable  # the mean picture of each chunk that has one, less `centre`
    centre: Tensor  # [width] what all those pictures have in common
    prototype: Tensor  # its row among those, or -1
    pictures: Tensor  # how many it has
    illustrated: Tensor  # from 0 to 1, whether it has a topic, which its pictures show
    ease: Tensor  # how much better its text fits its pictures than is usual


def chunk_looks(space: SearchSpace) -> Looks:
    """For `SearchSpace.derived`."""
    name, prototypes, *others = space.shelf.tensors("looks", partial(_looks, space))
    return Looks(name, VectorTable(prototypes, space.device), *others)


def _looks(space: SearchSpace) -> tuple[Tensor, ...]:
    holding, showing = space.chunk_entities, space.chunk_images
    chunk, edge = holding.flat(torch.arange(space.num_chunks, device=space.device))
    role, name = holding.values["role"][edge], space.entity_name[holding.target[edge]]
    ranked = (role.long() << 32 | name).masked_fill((role < Role.ALIAS) | (name < 0), -1)
    ranked = ranked.new_full((space.num_chunks + 1,), -1).scatter_reduce_(0, chunk, ranked, "amax")
    topic = torch.where(ranked < 0, -1, ranked & 0xFFFFFFFF)

    count, images = showing.ptr.diff(), space.table("images", "joint").vectors
    shown, prototypes, centre = count > 0, images[:0], images.new_zeros(images.size(1))
    fit, ease = torch.zeros(2, space.num_chunks + 1, device=space.device)
    if shown.any():
        first = showing.ptr[:-1][shown]
        prototypes = normalize(embedding_bag(showing.target[:-1], images.float(), first, mode="sum"))
        texts = text_direction(space, space.table("chunks", "joint").vectors[shown[:-1]])
        fit[shown] = (texts * prototypes).sum(1)
        ease[shown] = (fit[shown] - fit[shown].median()).clamp(-2, 2)
        centre = prototypes.mean(0)
        fit[shown] -= (texts @ centre).clamp_min(0)  # a title like "IMG 0042" fits any picture
        prototypes = normalize(prototypes - centre)
    row = (shown.cumsum(0) - 1).masked_fill(~shown, -1)
    illustrated = torch.sigmoid(3 * (fit - _ILLUSTRATES)) * (shown & (topic >= 0))
    return topic, prototypes.half(), centre, row, count, illustrated, ease


def likeness(space: SearchSpace, batch: QueryBatch, chunk: Tensor, regions: bool) -> Tensor:
    """[B, K] z-scores of the photo with what each chunk is about or, if that is more, with a picture in it.

    Telling near neighbours apart takes agreement, so the first is a weighted mean: of the topic's name, the
    chunk's text and its mean picture. One picture says little about a kind of thing, and several say much.
    """
    assert batch.photo is not None
    looks = space.derived(chunk_looks)
    text, name = space.match(batch, "photo", "chunks").z(chunk), looks.name[chunk]
    text = text.lerp(space.match(batch, "photo", "names").z(name), _TOPIC * (name >= 0))
    if not len(looks.prototypes):
        return text
    weight = _PROTOTYPE * looks.pictures[chunk].clamp_max(_PICTURES)
    prototype = Match(looks.prototypes, batch.photo - looks.centre).z(looks.prototype[chunk])
    subject = (text - _EASE * looks.ease[chunk]).lerp(prototype, weight / (1 + weight))
    seen = at_chunks(space, photo_pictures(space, batch, regions), chunk, _UNSEEN)
    return torch.maximum(subject, seen - _INCIDENTAL * looks.illustrated[chunk])

"""The pictures that a vector of the joint space finds, as wholes or by their best region."""

from typing import NamedTuple

import torch
from torch import Tensor

from ...graph.ragged import with_padding
from ...graph.schema import IMAGE
from ..baselines import shown_images
from ..lookup.match import Match
from ..lookup.space import SearchSpace, stored
from ..padded import best
from ..queries import QueryBatch
from .memo import once_a_batch

REGION_SHARE = 0.75
"""Of an image's score, the share that its best region gives."""

DESCRIBES = 4
"""The fit of its best picture from which a question is taken to describe one."""

_UNRELATED = 1  # the fit up to which a picture has nothing to do with the question
_CAPTION = 30  # terms: with this many, a picture and its text are half of the content each
_PAGE = 0.3  # what the picture of a whole page counts for, since its text says much the same
_AHEAD = 2  # the most fit by which a picture is ahead of having none
_REGIONS = 256  # nearest regions, among which each image's best is sought
_BY_REGION, _BY_WHOLE = 40, 24  # images that are found in each way
_JOINT_SPREAD = 0.7  # cosines of unrelated texts and images deviate by about this over √width
_CENTRE_SAMPLE = 4096
_FEW_NAMES = 8  # with this many names, they and the chunks count equally in the average text


class Pictures(NamedTuple):
    """[B, M] each query's best images, best first, and how well they fit. An empty slot is (-inf, -1)."""

    score: Tensor
    image: Tensor


def find_pictures(space: SearchSpace, vector: Tensor, regions: bool) -> Pictures:
    """An image scores a weighted mean of the products of `vector` [B, width] with it and its best region."""
    wholes = Match(space.table("images", "joint"), vector, space.allowed_rows("images"))
    if not (regions and len(space.graph.region_image)):
        return Pictures(*wholes.nearest(_BY_REGION + _BY_WHOLE))
    parts = Match(space.table("regions", "joint"), vector, space.allowed_rows("regions"))
    product, region = parts.nearest(_REGIONS)
    part, by_part = best(product, space.region_image[region], _BY_REGION)
    by_whole = wholes.nearest(_BY_WHOLE)[1]
    image = torch.cat([by_part, by_whole], dim=1)
    whole = wholes.cosine(image)
    # No region of an image that was found only as a whole is among the best, so the whole stands for them.
    part = torch.maximum(torch.cat([part, whole[:, part.size(1) :]], dim=1), whole)
    return Pictures(*best(whole.lerp(part, REGION_SHARE), image, _BY_REGION + _BY_WHOLE))


def at_chunks(space: SearchSpace, pictures: Pictures, chunk: Tensor, fill: float) -> Tensor:
    """[B, K] the best score among the `pictures` that each chunk shows, or `fill`."""
    placed = space.derived(_placements)
    wanted = torch.add(pictures.image[:, None], chunk[:, :, None], alpha=space.num_images + 1)
    shown = placed[torch.searchsorted(placed, wanted)] == wanted
    return pictures.score[:, None].where(shown, fill).amax(2)


@stored
def _placements(space: SearchSpace) -> Tensor:
    """A key for each edge from a chunk to an image, ascending. No pair with padding has one of them."""
    chunk, image = shown_images(space)
    key = chunk * (space.num_images + 1) + image
    return with_padding(key.sort().values, (space.num_chunks + 1) * (space.num_images + 1))


def text_direction(space: SearchSpace, text: Tensor) -> Tensor:
    """Joint vectors of texts, less the index's average text, and scaled.

    The product with a picture is their *fit*: roughly a z-score of how much better this text suits it.
    """
    return (text.float() - space.derived(_average_text)) * (text.size(-1) ** 0.5 / _JOINT_SPREAD)


@stored
def _average_text(space: SearchSpace) -> Tensor:
    def mean(level: str) -> Tensor:
        vectors = space.table(level, "joint").vectors
        return vectors[:: -(-len(vectors) // _CENTRE_SAMPLE)].float().mean(0)

    names = len(space.table("names", "joint"))
    return mean("chunks").lerp(mean("names"), names / (names + _FEW_NAMES)) if names else mean("chunks")


@once_a_batch
def described_pictures(space: SearchSpace, batch: QueryBatch, regions: bool) -> tuple[Pictures, Tensor]:
    """The pictures nearest to each question, and the chance [B, 1] that it describes a picture at all.

    Most questions describe none, and their nearest must then count for nothing. Beside a photo, words such
    as "this bird" name its kind, which may fit every picture; so there only the fit above the mean counts.
    """
    assert batch.text_joint is not None
    direction = text_direction(space, batch.text_joint)
    found = find_pictures(space, direction, regions)
    if batch.photo is not None:
        common = space.table("images", "joint").mean(direction).clamp_min(0)
        found = found._replace(score=found.score - common)
    return found, torch.sigmoid(2 * (found.score[:, :1] - DESCRIBES))


def depicted(space: SearchSpace, batch: QueryBatch, chunk: Tensor, regions: bool) -> Tensor:
    """[B, K] how well the question describes a picture that is much of the chunk's content.

    A chunk with no picture has 0. The best picture is only so far above that, or any photo of a question's
    subject would outrank the text that answers it; those that fit less may then be below.
    """
    pictures, chance = described_pictures(space, batch, regions)
    fit = (at_chunks(space, pictures, chunk, 0) - _UNRELATED).clamp_min(0) * chance
    excess = ((pictures.score[:, :1] - _UNRELATED).clamp_min(0) * chance - _AHEAD).clamp_min(0)
    return (fit - excess) * space.derived(_picture_share)[chunk]


@stored
def _picture_share(space: SearchSpace) -> Tensor:
    """[C + 1] how far a chunk's pictures are its content, given all the text that each one belongs to.

    A picture of a whole document thus counts the same for each of its chunks, and leaves them in order.
    """
    postings, (chunk, image) = space.postings, shown_images(space)
    terms = torch.bincount(postings.key[postings.sentences != 0] % postings.stride, minlength=postings.stride)
    share = _CAPTION / (_CAPTION + terms.new_zeros(space.num_images).index_add_(0, image, terms[chunk]))
    if (whole_page := space.graph[IMAGE].get("whole_page")) is not None:
        share = share.where(~whole_page.to(space.device), _PAGE * share)
    return share.new_zeros(postings.stride).scatter_reduce_(0, chunk, share[image], "amax")

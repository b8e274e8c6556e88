"""The micro graph's regions, and their edges to sentences, to phrases and to each other."""

import torch
from torch import Tensor

from ...nn.topk import top_positions
from ..explain.flow import first_nodes
from ..lookup.space import SearchSpace
from ..mg2rag.pictures import text_direction
from .blocks import Blocks, Nodes, strongest_edges
from .neighbourhood import Neighbourhood, behind, centred, standings

_IMAGES, _SCORED, _KEPT = 32, 64, 3  # images of a query; regions of each that are scored, and become nodes
_LIKE_REGIONS, _ENTITIES = 3, 4  # edges into a region; entities that it is grounded in


def region_blocks(near: Neighbourhood, best_of_chunk: Tensor, phrase_entity: Tensor) -> Blocks:
    """All of an image's regions are compared with the question and with the photo, and the best are kept.

    Args:
        best_of_chunk: [B, S] the candidate of which a sentence is the best, or -1.
        phrase_entity: [B, P] each phrase's entity, or -1.
    """
    space, image, shows = near.space, near.images[0][:, :_IMAGES], near.images[1][..., :_IMAGES]
    scored = space.image_regions.padded(image, _SCORED)
    vectors = space.table("regions", "joint").vectors[scored.flatten(1)].float()
    looks = near.looks(vectors)
    match = torch.stack([behind(z, scored.flatten(1) < 0, -20) for z in looks.values()]).mean(0)
    place = top_positions(match.view_as(scored).flatten(0, 1), _KEPT).unflatten(0, image.shape)
    home = torch.arange(image.size(1), device=space.device)[:, None]
    kept = (place + home * scored.size(2)).flatten(1)
    home = home.expand_as(place).flatten(1)

    rows = torch.arange(len(image), device=space.device)[:, None]
    region, vectors, match = scored.flatten(1)[rows, kept], vectors[rows, kept], match[rows, kept]
    used, slot = region >= 0, shows.byte().argmax(1)[rows, home]
    lead = match.view_as(place).amax(2)[rows, home]
    x = {
        "by_photo": near.by_photo,
        "area": space.derived(_areas)[region],
        "in_image": (match - lead).exp(),
    }
    x |= {name: own[rows, slot] for name, own in near.prior_features.items()}
    for name, z in looks.items():
        x |= standings(name, z[rows, kept], ~used)

    text = text_direction(space, space.table("chunks", "joint").vectors[near.chunk[rows, slot]])
    alignment = (text * vectors).sum(2)[:, None] / 4
    beside = best_of_chunk[:, :, None] == slot[:, None]

    grounding = space.region_entities.padded(region, _ENTITIES)
    shown = space.region_entities.target[grounding][:, None] == phrase_entity[:, :, None, None]
    confidence = (shown * space.region_entities.values["confidence"][grounding][:, None]).amax(3)

    directions = centred(vectors, used)
    alike, source = directions @ directions.mT, (match / 2).exp()[:, :, None]
    elsewhere = used[:, :, None] & (home[:, :, None] != home[:, None])
    return {
        "region": Nodes(used, region + first_nodes(space)["region"], slot, x),
        "sentence__describes__region": strongest_edges(beside, alignment, 1, {"alignment": alignment}),
        "phrase__names__region": strongest_edges(confidence > 0, confidence, 1, {"confidence": confidence}),
        "region__resembles__region": strongest_edges(
            elsewhere, alike + source / 2, _LIKE_REGIONS, {"similarity": 2 * alike, "source": source}
        ),
    }


def _areas(space: SearchSpace) -> Tensor:
    """[R] each region's share of its image."""
    box = space.graph.region_box.to(space.device, torch.float32)
    return (box[:, 2:] - box[:, :2]).prod(1)

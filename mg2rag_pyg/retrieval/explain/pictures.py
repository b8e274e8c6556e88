"""The images and regions of hits."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from ...graph.columns import Items
from ...storage.snapshot import Snapshot
from ..hits import ImageMatch, RegionMatch
from ..lookup.space import SearchSpace
from ..mg2rag.likeness import SAME_PICTURE, photo_direction
from ..mg2rag.pictures import DESCRIBES, REGION_SHARE, text_direction
from ..queries import QueryBatch
from .steps import Steps


def image_matches(
    snapshot: Snapshot, steps: Steps, batch: QueryBatch, query: Tensor, chunk: Tensor
) -> list[tuple[ImageMatch, ...]]:
    """The images of each hit, best match first, each with its grounded regions and the box that matched.

    Args:
        query: [hits] the row of the batch that each hit was found for.
        chunk: [hits] each hit's chunk.
    """
    space = steps.space
    if not space.num_images:
        return [()] * len(chunk)
    vector = batch.text_joint if batch.photo is None else batch.photo

    def cosines(level: str, hit: Tensor, item: Tensor) -> list[Any]:
        if vector is None:
            return [None] * len(item)
        return space.table(level, "joint").score(vector[query[hit]], item[:, None])[:, 0].tolist()

    hit, placement = space.chunk_images.flat(chunk)
    image = space.chunk_images.target[placement]
    shown, region = space.image_regions.flat(image)
    grounded, confidence = space.region_entities, space.region_entities.values["confidence"]
    grounding = grounded.padded(region)
    surest = grounding.gather(1, confidence[grounding].argmax(1, keepdim=True))[:, 0]
    shown, region, surest = (own[surest >= 0] for own in (shown, region, surest))
    regions: list[list[RegionMatch]] = [[] for _ in range(len(image))]
    for slot, box, entity, sureness, score in zip(
        shown.tolist(),
        space.graph.region_box.cpu()[region.cpu()].tolist(),
        grounded.target[surest].tolist(),
        confidence[surest].tolist(),
        cosines("regions", hit[shown], region),
        strict=True,
    ):
        regions[slot].append(RegionMatch(steps.entity_name(entity), tuple(box), sureness, score))

    matches: list[list[tuple[float, ImageMatch]]] = [[] for _ in range(len(chunk))]
    stored = Items.of(snapshot.rows, "images").values.take(image.cpu().numpy()).to_pylist()
    best_views = _best_views(space, batch, query[hit], image)
    for slot, file, score, own, (fit, box) in zip(
        hit.tolist(), stored, cosines("images", hit, image), regions, best_views, strict=True
    ):
        if (path := snapshot.image_path(file["digest"])).exists():  # a later commit may have deleted it
            own.sort(key=lambda match: -(match.score or 0))
            matches[slot].append((fit, ImageMatch(file["name"], path, score, tuple(own), box)))
    return [tuple(match for _, match in sorted(own, key=lambda pair: -pair[0])) for own in matches]


def _best_views(
    space: SearchSpace, batch: QueryBatch, query: Tensor, image: Tensor
) -> list[tuple[float, Any]]:
    """For each pair of a `query` and an `image`: how well they fit, and the box that fits best, or None."""
    if not len(image) or (batch.photo is None and batch.text_joint is None):
        return [(0, None)] * len(image)
    if batch.photo is not None:
        direction = photo_direction(space, batch, regions=True)[query]
    else:
        assert batch.text_joint is not None
        direction = text_direction(space, batch.text_joint)[query]
    whole = space.table("images", "joint").score(direction, image[:, None])[:, 0]
    region = space.image_regions.padded(image)
    parts = space.table("regions", "joint").score(direction, region).masked_fill(region < 0, -torch.inf)
    part, slot = torch.cat([whole[:, None], parts], dim=1).max(1)
    if batch.photo is not None:  # the photo itself matches as a whole
        cosine = space.table("images", "joint").score(batch.photo[query], image[:, None])[:, 0]
        slot = slot.masked_fill(cosine >= SAME_PICTURE, 0)
    chosen = pad(region, (1, 0), value=-1).gather(1, slot[:, None])[:, 0].cpu()
    boxes = torch.tensor([0.0, 0, 1, 1]).repeat(len(chosen), 1)
    boxes[chosen >= 0] = space.graph.region_box.cpu()[chosen[chosen >= 0]].float()
    fits = whole.lerp(part, REGION_SHARE).tolist()
    return [
        (fit, tuple(box) if batch.photo is not None or fit >= DESCRIBES - 1 else None)
        for fit, box in zip(fits, boxes.tolist(), strict=True)
    ]

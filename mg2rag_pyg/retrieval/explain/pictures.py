"""The images and regions of hits."""

from typing import Any

from torch import Tensor

from ...graph.columns import Items
from ...storage.snapshot import Snapshot
from ..hits import ImageMatch, RegionMatch
from ..queries import QueryBatch
from .steps import Steps


def image_matches(
    snapshot: Snapshot, steps: Steps, batch: QueryBatch, query: Tensor, chunk: Tensor
) -> list[tuple[ImageMatch, ...]]:
    """The images of each hit, best first. A hit is the `chunk` [hits] found for the batch's row `query`."""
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
    regions: list[list[RegionMatch]] = [[] for _ in range(len(image))]
    for slot, box, entity, sureness, score in zip(
        shown.tolist(),
        space.graph.region_box.cpu()[region.cpu()].tolist(),
        grounded.target[surest].tolist(),
        confidence[surest].tolist(),
        cosines("regions", hit[shown], region),
        strict=True,
    ):
        name = steps.entity_name(entity) if entity >= 0 else ""
        regions[slot].append(RegionMatch(name, tuple(box), sureness, score))

    matches: list[list[ImageMatch]] = [[] for _ in range(len(chunk))]
    stored = Items.of(snapshot.rows, "images").values.take(image.cpu().numpy()).to_pylist()
    for slot, file, score, own in zip(
        hit.tolist(), stored, cosines("images", hit, image), regions, strict=True
    ):
        if (path := snapshot.image_path(file["digest"])).exists():  # a later commit may have deleted it
            matches[slot].append(ImageMatch(file["name"], path, score, _ranked(own)))
    return list(map(_ranked, matches))


def _ranked(matches: list[Any]) -> tuple[Any, ...]:
    return tuple(sorted(matches, key=lambda match: -(match.score or 0)))

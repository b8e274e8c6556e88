"""From detections to an image's regions: which entities to look for, which boxes to keep, and their crops."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from PIL import Image as pil
from PIL.Image import Image

from .roles import Box, Detection

_PROMPTS = 24
_SMALLEST_SIDE = 10
_SAME_OBJECT = 0.5  # boxes that overlap by this share of their union
_PAPER_LABELS = {"FAC", "LOC", "ORG", "PERSON", "PRODUCT", "WORK_OF_ART"}
_INVISIBLE_LABELS = {"GPE", "LANGUAGE", "LAW", "NORP"}


@dataclass(frozen=True)
class Region:
    """One object, with the confidence of each prompt that found it."""

    box: Box
    crop: Image
    confidence: dict[int, float]


def visible_entities(row: Mapping[str, Any], chunks: Collection[int], paper: bool = False) -> list[int]:
    """The entities to look for in an image of `chunks`: the topic, then those mentioned most."""
    counts = Counter(
        entity for sentence, entity in row["mentions"] if row["sentences"][sentence][0] in chunks
    )
    ranked = dict.fromkeys([entity for entity, _ in (*row["topics"][:1], *counts.most_common())])
    if paper:
        return [entity for entity in ranked if row["entities"][entity][2] in _PAPER_LABELS]
    return [entity for entity in ranked if row["entities"][entity][2] not in _INVISIBLE_LABELS][:_PROMPTS]


def cut_regions(image: Image, detections: Sequence[Detection], limit: int) -> list[Region]:
    """The `limit` most confident objects, each cut out by its box and black outside its mask."""
    regions: list[Region] = []
    for detection in sorted(detections, key=lambda d: (-d.confidence, d.prompt)):
        left, top, right, bottom = (min(max(side, 0.0), 1.0) for side in detection.box)
        box, (width, height) = (left, top, right, bottom), image.size
        pixels = round(left * width), round(top * height), round(right * width), round(bottom * height)
        if min(pixels[2] - pixels[0], pixels[3] - pixels[1]) < _SMALLEST_SIDE:
            continue
        if same := next((region for region in regions if _overlap(region.box, box) > _SAME_OBJECT), None):
            same.confidence.setdefault(detection.prompt, detection.confidence)
        elif len(regions) < limit:
            shown = image
            if detection.mask is not None:
                shown = pil.composite(image, pil.new("RGB", image.size), detection.mask.resize(image.size))
            regions.append(Region(box, shown.crop(pixels), {detection.prompt: detection.confidence}))
    return regions


def _overlap(a: Box, b: Box) -> float:
    shared = max(0.0, min(a[2], b[2]) - max(a[0], b[0])) * max(0.0, min(a[3], b[3]) - max(a[1], b[1]))
    return shared / ((a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - shared)

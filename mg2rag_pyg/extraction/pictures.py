"""The image side of extraction: copies, embeddings and grounded regions, a few images at a time."""

import os
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from io import BytesIO
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from PIL.Image import Image
from torch import Tensor

from ..documents import Document, Figure, ImageSource
from ..documents.images import image_digest, load_image
from .models import Models
from .regions import Box, choose_prompts, cut_regions

IMAGE_SIDE = 1024
"""Images are shrunk to this before any model sees them, in documents and in queries."""


class _Seen(NamedTuple):
    jpeg: bytes
    regions: list[tuple[Box, dict[int, float]]]
    vectors: Tensor | None
    """The image's, then its regions'."""


def figure_name(figure: Figure, number: int) -> str:
    """What hits call a document's image."""
    if figure.name or not isinstance(figure.image, str | os.PathLike):
        return figure.name or f"image {number + 1}"
    return Path(figure.image).name.encode(errors="replace").decode()


def with_images(document: Document, kind: type | tuple[type, ...], convert: Callable[[Any], Any]) -> Document:
    """The document with its images of one kind in another form, under the same names."""
    if not any(isinstance(figure.image, kind) for figure in document.figures):
        return document
    figures = [
        replace(figure, image=convert(figure.image), name=figure_name(figure, number))
        if isinstance(figure.image, kind)
        else figure
        for number, figure in enumerate(document.figures)
    ]
    return replace(document, images=figures)


def add_image_columns(documents: Sequence[Document], rows: Sequence[dict[str, Any]], models: Models) -> None:
    """Fill in each row's images, regions and their vectors. An image with the same prompts is seen once."""
    jobs: dict[tuple[str, tuple[str, ...]], ImageSource] = {}
    uses = []
    for document, row in zip(documents, rows, strict=True):
        row.update(
            images=[], placements=[], regions=[], groundings=[], jpegs=[], images_joint=[], regions_joint=[]
        )
        starts = [start for start, *_ in row["chunks"]]
        for number, figure in enumerate(document.figures):
            chunks = _chunks_of(figure, document, starts)
            entities = choose_prompts(row, chunks, models.config.parser.rules == "paper")
            job = image_digest(figure.image), tuple(row["entities"][entity][1] for entity in entities)
            jobs.setdefault(job, figure.image)
            uses.append((row, number, entities, job))
            row["images"].append((job[0], figure_name(figure, number)))
            row["placements"] += [(number, chunk) for chunk in chunks]

    seen = dict(zip(jobs, _see(list(jobs.values()), [prompts for _, prompts in jobs], models), strict=True))
    for row, number, entities, job in uses:
        jpeg, regions, vectors = seen[job]
        row["jpegs"].append(jpeg)
        for box, confidence in regions:
            row["groundings"] += [
                (len(row["regions"]), entities[p], score) for p, score in confidence.items()
            ]
            row["regions"].append((number, *box))
        if vectors is not None:
            row["images_joint"].append(vectors[:1])
            row["regions_joint"].append(vectors[1:])


def _chunks_of(figure: Figure, document: Document, starts: Sequence[int]) -> range:
    """All chunks, or the one at the figure's offset, which is never one of an earlier section."""
    if figure.offset is None:
        return range(len(starts))
    section = bisect_right(document.sections, figure.offset, key=lambda section: section.start)
    first = bisect_left(starts, document.sections[section - 1].start) if section else 0
    chunk = min(max(bisect_right(starts, figure.offset) - 1, first), len(starts) - 1)
    return range(chunk, chunk + 1)


def _see(sources: Sequence[ImageSource], prompts: Sequence[Sequence[str]], models: Models) -> Iterator[_Seen]:
    """Decodes the next batch while the models work on this one."""
    size = 8 if models.device.type == "cpu" else 64
    with ThreadPoolExecutor(1 if models.device.type == "cpu" else 8) as pool:
        ahead = pool.map(decode, sources[:size])
        for start in range(0, len(sources), size):
            images, jpegs = zip(*ahead, strict=True)
            ahead = pool.map(decode, sources[start + size : start + 2 * size])
            yield from _see_batch(images, jpegs, prompts[start : start + size], models)


def decode(source: ImageSource) -> tuple[Image, bytes]:
    """What the models see, and the JPEG that the index keeps."""
    image, jpeg = load_image(source, max_side=IMAGE_SIDE), BytesIO()
    image.save(jpeg, "JPEG", quality=88, comment=b"")
    return image, jpeg.getvalue()


def _see_batch(
    images: Sequence[Image], jpegs: Sequence[bytes], prompts: Sequence[Sequence[str]], models: Models
) -> list[_Seen]:
    if models.config.joint is None:
        return [_Seen(jpeg, [], None) for jpeg in jpegs]
    regions: list[list[Any]] = [[] for _ in images]
    asked = [number for number, own in enumerate(prompts) if own]
    if asked and (grounding := models.config.grounding):
        found = models.grounding.ground([images[n] for n in asked], [prompts[n] for n in asked])
        for number, detections in zip(asked, found, strict=True):
            regions[number] = cut_regions(images[number], detections, grounding.max_regions)
    views = [[image, *(region.crop for region in own)] for image, own in zip(images, regions, strict=True)]
    vectors = models.joint.embed_images(list(chain(*views))).split(list(map(len, views)))
    return [
        _Seen(jpeg, [(region.box, region.confidence) for region in own], rows)
        for jpeg, own, rows in zip(jpegs, regions, vectors, strict=True)
    ]

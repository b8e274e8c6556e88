"""The image side of extraction: copies, embeddings and regions, a few images at a time."""

import os
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from io import BytesIO
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import torch
from PIL.Image import Image
from torch import Tensor

from ..documents import Document, Figure, ImageSource
from ..documents.images import image_digest, load_image
from .models import Models
from .regions import cut_regions, visible_entities
from .roles import Box
from .schema import WHOLE_PAGE

IMAGE_SIDE = 1024
"""Images are shrunk to this before any model sees them, in documents and in queries."""


class _Seen(NamedTuple):
    jpeg: bytes
    regions: list[tuple[Box, dict[int, float]]]
    """The detector's, each with the confidence of its prompts; then the joint encoder's windows."""
    vectors: Tensor | None
    """The image's, then its regions'."""


def figure_name(figure: Figure, number: int) -> str:
    """The name under which hits show an image: its own, its file's, or "image N" by its position `number`."""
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
        row.update({name: [] for name in ("images", "placements", "regions", "groundings", "names")})
        row.update(jpegs=[], images_joint=[], regions_joint=[])
        for number, figure in enumerate(document.figures):
            chunks = _chunks_of(figure, document, row["chunks"])
            paper = models.config.parser.rules == "paper"
            entities = visible_entities(row, chunks, paper) if models.config.grounding else []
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


def _chunks_of(figure: Figure, document: Document, chunks: Sequence[tuple[Any, ...]]) -> Sequence[int]:
    """All chunks; those of the page that it shows; or the one at its offset, never of an earlier section."""
    if figure.offset is None:
        return range(len(chunks))
    if named := WHOLE_PAGE.fullmatch(figure.name):
        opened = [s.page for s in document.sections if s.start == figure.offset and s.page is not None]
        shown = [page for page in opened if str(page) == named[1]] or opened[-1:]
        if own := [number for number, (_, _, page, _) in enumerate(chunks) if page in shown]:
            return own
    starts = [start for start, *_ in chunks]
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
    """An image shrunk to `IMAGE_SIDE`: as the pixels that the models see, and as the JPEG that is stored."""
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
    joint, crops = models.joint, [region.crop for region in chain(*regions)]
    windows = joint.windows if models.config.windows else ()
    views = joint.embed_windows(images) if windows else joint.embed_images(images)[:, None]
    cut = (joint.embed_images(crops) if crops else views[0, :0]).split(list(map(len, regions)))
    return [
        _Seen(
            jpeg,
            [*((region.box, region.confidence) for region in own), *((box, {}) for box in windows)],
            torch.cat([whole[:1], detected, whole[1:]]),
        )
        for jpeg, own, whole, detected in zip(jpegs, regions, views, cut, strict=True)
    ]

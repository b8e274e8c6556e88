"""How well a chunk matches a query, on a scale that does not depend on the query."""

import torch
from torch import Tensor

from ..lookup.space import SearchSpace
from ..queries import QueryBatch

_IMAGES = 8  # of a chunk


def match_strength(space: SearchSpace, batch: QueryBatch, chunk: Tensor) -> Tensor | None:
    """[B, K] how far each chunk's cosine is from the query's usual one (0) towards a perfect one (1).

    Nonsense is close to everything, so a bare cosine flatters it. The chunk's text and its images are each
    compared with the question and with the photo, and the best counts. None if the batch has no vector.
    """
    strengths = []
    for vector, level in (
        ("text", "chunks"),
        ("photo", "chunks"),
        ("photo", "images"),
        ("text_joint", "images"),
    ):
        if getattr(batch, vector) is None or not len((match := space.match(batch, vector, level)).table):
            continue
        row = chunk[..., None] if level == "chunks" else space.chunk_images.targets(chunk, _IMAGES)
        usual = match.table.mean(match.query)[..., None] * (1 - 1 / len(match.table))  # one row is no norm
        strengths.append(((match.cosine(row) - usual) / (1 - usual)).masked_fill(row < 0, 0).amax(2))
    return torch.stack(strengths).amax(0).clamp(0, 1) if strengths else None

"""Ranking for a photo: the photo picks the document, and the question picks the passage."""

import torch
from torch import Tensor

from ..graph import Graph
from .ragged import take, totals

_PASSAGE = 3.0  # how much the question counts against PageRank, between the chunks of one document


def score_passages(graph: Graph, chunk: Tensor, pagerank: Tensor, match: Tensor | None) -> Tensor:
    """[B, K] A document's best chunk scores the log of the document's PageRank, which its chunks share.

    Its other chunks follow by how far their own PageRank and their `match` with the question fall short.
    """
    document = take(graph.chunk_document, chunk, -1)
    own = pagerank.clamp_min(1e-12).log() + (0 if match is None else _PASSAGE * match)
    siblings = document[:, :, None] == document[:, None]
    leader = own[:, None].masked_fill(~siblings, -torch.inf).amax(2)
    return totals(document, pagerank).clamp_min(1e-12).log() + (own - leader) / _PASSAGE

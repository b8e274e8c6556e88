"""Extending a query's neighbourhood from the chunks that the macro network believes in."""

from torch import Tensor

from ..mg2rag.retriever import MG2RAG
from ..mg2rag.stage import LevelSeeds, Seeds
from ..padded import best
from .neighbourhood import LEXICAL, Neighbourhood

_REACHED = 128  # chunks that are compared with the query


def reach(base: MG2RAG, near: Neighbourhood, belief: Tensor, count: int) -> Tensor:
    """[B, count] new chunks, or -1, that the best candidates lead to and that match the question.

    The walk is `base`'s, so it takes every edge of the graph, and none that a filter bars.

    Args:
        belief: [B, K] the candidates' scores, whose softmax is where the walk starts.
    """
    space, batch = near.space, near.batch
    start = belief.masked_fill(near.unused, -1e4).softmax(1) * near.used
    seeds = Seeds(space, [LevelSeeds("chunks", near.chunk, near.chunk, start)], len(batch))
    mass, chunk = (
        base.weighted(space).search(base.propagation, seeds).top(_REACHED, space.num_chunks, space.allowed)
    )
    words = batch.linked
    frequency = space.postings.weight[space.postings.find(chunk, words.terms)]
    worth = (mass + 1e-9).log() + LEXICAL * (frequency * words.term_share[:, None]).sum(2)
    if batch.text is not None:
        worth = worth + space.match(batch, "text", "chunks").z(chunk)
    inside = (chunk[:, :, None] == near.chunk[:, None]).any(2)
    return best(worth, chunk.masked_fill(inside, -1), count)[1]

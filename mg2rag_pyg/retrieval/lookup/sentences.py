"""How well the sentences of some chunks match a question."""

import torch
from torch import Tensor

from ...graph.schema import SENTENCE_BITS
from ..queries import QueryBatch
from .space import SearchSpace

_SCORED = 48  # sentences of a chunk, among which the best is sought
ABSENT = -1e3  # the score of a sentence that a chunk does not have


def in_sentences(space: SearchSpace, bits: Tensor, limit: int) -> Tensor:
    """[..., S] whether each of a chunk's first `limit` sentences is in the set `bits` [...]."""
    return bits.unsqueeze(-1).bitwise_and(space.derived(_sentence_bits)[:limit]).bool()


def _sentence_bits(space: SearchSpace) -> Tensor:
    return 1 << space.chunk_sentences.steps.int() % SENTENCE_BITS


def term_shares(space: SearchSpace, posting: Tensor, term_share: Tensor, limit: int) -> Tensor:
    """[B, K, S] the share of the question's idf in each sentence, from its terms' `posting` [B, K, T]."""
    holds = in_sentences(space, space.postings.sentences.take(posting), limit)
    return (holds * term_share[:, None, :, None]).sum(2)


def score_sentences(
    space: SearchSpace, batch: QueryBatch, chunk: Tensor, lexical: float
) -> tuple[Tensor, Tensor]:
    """[B, K, S] each chunk's sentences, and their z-scores plus `lexical` × their share of the question."""
    sentence, words = space.chunk_sentences.padded(chunk, _SCORED), batch.linked
    score = lexical * term_shares(space, space.postings.find(chunk, words.terms), words.term_share, _SCORED)
    if batch.text is not None:
        score = score + space.match(batch, "text", "sentences").z(sentence)
    return sentence, torch.where(sentence < 0, ABSENT, score)

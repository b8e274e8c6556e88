"""The sentences of a query's candidates, and how each of them matches the question."""

import torch
from torch import Tensor

from ...graph.schema import SENTENCE_BITS
from ...nn.topk import top_positions
from .neighbourhood import Neighbourhood, about_mean, centred
from .parts import PartMatch

NEVER = -1e4
_SENTENCES = 256  # of a query: all of each chunk's, from the best chunk on
_LEXICAL = 4  # z-scores that a sentence gains by holding all of the question's terms


class Sentences:
    """S sentences of each query's candidates. Every tensor starts with [B, S].

    Args:
        each, total: The most sentences of one chunk, and of one query.

    Attributes:
        row: Each one's row in the index, or -1. `slot` is its candidate, and `place` its place in that.
        dense: Its z-score with the question. `vectors` are its direction among the query's sentences.
        lead: Half of what `dense` is above its mean.
        holds: [B, S, T] 1 where it holds a term of the question. `terms` is their share of the idf.
        match: `dense` and `terms` in one, less the same of its chunk's best sentence.
    """

    def __init__(self, near: Neighbourhood, each: int = SENTENCE_BITS, total: int = _SENTENCES) -> None:
        space, batch = near.space, near.batch
        padded = space.chunk_sentences.padded(near.chunk, each)
        kept = top_positions((padded >= 0).flatten(1).float(), total)
        self.row = padded.flatten(1).gather(1, kept)
        self._queries = torch.arange(len(kept), device=kept.device)[:, None]
        self.used, self.slot, self.place = self.row >= 0, kept // padded.size(2), kept % padded.size(2)
        self.candidates = near.chunk.size(1)

        vectors = space.table("sentences", "text").vectors[self.row].float()
        self.parts = PartMatch(space, batch, "sentences", vectors, self.used)
        self.vectors, self.dense = centred(vectors, self.used), self.parts.whole
        self.lead = about_mean(self.dense, self.used) / 2
        posting = space.postings.find(near.chunk, batch.linked.terms[:, : near.holds.size(2)])
        self.holds = self.within(space.postings.sentences[posting]).float()
        self.held_share = self.holds * near.candidates.term_share[:, None]
        self.terms = self.held_share.sum(2)
        self.match = self.behind_chunk(self.dense.add(self.terms, alpha=_LEXICAL))

    def of_chunk(self, values: Tensor) -> Tensor:
        """[B, S, ...] from `values` [B, K, ...] of the candidates."""
        return values[self._queries, self.slot]

    def within(self, bits: Tensor) -> Tensor:
        """[B, S, n] whether each sentence is in its chunk's sets of sentences `bits` [B, K, n]."""
        return ((self.of_chunk(bits) >> self.place[:, :, None]) & 1).bool() & self.used[:, :, None]

    def behind_chunk(self, score: Tensor) -> Tensor:
        """[B, S] each score, less the best of its chunk."""
        score = score.where(self.used, NEVER)
        lead = score.new_full((len(score), self.candidates), NEVER)
        return score - self.of_chunk(lead.scatter_reduce_(1, self.slot, score, "amax"))

    def take(self, values: Tensor, at: Tensor) -> Tensor:
        """[B, n, ...] from `values` [B, S, ...] of the sentences `at` [B, n]."""
        return values[self._queries, at]

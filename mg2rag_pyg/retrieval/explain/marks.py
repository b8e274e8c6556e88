"""Which sentence of a hit is its evidence."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ...graph.columns import Items
from ..lookup.match import Match
from ..lookup.sentences import ABSENT, term_shares
from ..lookup.space import SearchSpace
from ..queries import QueryBatch
from .steps import Steps

_SENTENCES = 64  # of a chunk, among which the mark is sought
_LEXICAL = 4  # z-scores that a sentence gains by holding all of the question's terms
_BRIDGE = 8  # z-scores that it gains by leading to the first hit; to the n-th, 1/n of that
_ANSWERED = 0.5  # the weight of the chunk before a hit, against the average sentence
_FRAGMENT = 8  # characters, below which a piece of a wrongly split sentence is marked only if it must be


def mark_sentences(steps: Steps, batch: QueryBatch, chunk: Tensor, paths: Sequence[list[int]]) -> Tensor:
    """[B, k] the sentence to mark in each hit.

    A sentence scores by the meaning and the terms that it shares with the question, less those that
    the chunk before it on its chain has answered, and by being the link to another hit. With no question,
    it scores by its likeness to the photo.

    Args:
        chunk: [B, k] the hits, padded with -1.
        paths: The path to each hit, row by row, without the padding.
    """
    space = steps.space
    sentence = space.chunk_sentences.padded(chunk, _SENTENCES)
    score, before = _read_chains(steps, chunk, sentence, paths)
    score += _LEXICAL * _open_terms(space, batch, chunk, before)
    if batch.text is not None:
        score += _open_meaning(space, space.match(batch, "text", "sentences"), sentence, before)
    elif batch.photo is not None:
        score += space.match(batch, "photo", "sentences").z(sentence)
    score[_lengths(steps, sentence) < _FRAGMENT] += ABSENT / 2
    best = score.masked_fill(sentence < 0, ABSENT).argmax(2, keepdim=True)
    return sentence.gather(2, best)[..., 0]


def _read_chains(
    steps: Steps, chunk: Tensor, sentence: Tensor, paths: Sequence[list[int]]
) -> tuple[Tensor, Tensor]:
    """[B, k, S] what each sentence gains as a link, and [B, k] the chunk before each hit, or -1."""
    sentence = sentence.cpu()
    gain, before = torch.zeros(sentence.shape), torch.full(chunk.shape, -1)
    for (query, rank), path in zip((chunk >= 0).nonzero().tolist(), paths, strict=True):
        for node in steps.complete(path)[:-1]:
            kind, row = steps.split(node)
            if kind == "chunk":
                before[query, rank] = row
            elif kind == "sentence" and steps.whole(node) != path[-1]:
                gain[query] = gain[query].maximum((sentence[query] == row) * _BRIDGE / (rank + 1))
    return gain.to(chunk.device), before.to(chunk.device)


def _lengths(steps: Steps, sentence: Tensor) -> Tensor:
    spans, row = Items.of(steps.rows, "sentences"), sentence.cpu().numpy()
    return torch.from_numpy(spans["end"][row] - spans["start"][row]).to(sentence.device)


def _open_terms(space: SearchSpace, batch: QueryBatch, chunk: Tensor, before: Tensor) -> Tensor:
    """[B, k, S] each sentence's share of the question's idf, without the terms of the chunk `before`."""
    words = batch.linked
    answered = space.postings.find(before, words.terms) >= 0
    posting = space.postings.find(chunk, words.terms).masked_fill(answered, -1)
    return term_shares(space, posting, words.term_share, _SENTENCES)


def _open_meaning(space: SearchSpace, match: Match, sentence: Tensor, before: Tensor) -> Tensor:
    """[B, k, S] how much closer each sentence is to the question than to other text, in z-scores.

    A general sentence, such as an opening description, is close to every text and so to every question.
    The other text is the index's average sentence, mixed with the chunk `before` if there is one.
    """
    average = match.table.mean(torch.eye(match.query.size(1), device=space.device))[:, 0]
    earlier = space.table("chunks", "text").vectors[before].float()
    other = average.lerp(earlier, _ANSWERED * (before >= 0).float()[..., None])
    direction = (match.query[:, None] - other) / match.deviation[..., None]
    return match.table.score(direction.flatten(0, 1), sentence.flatten(0, 1)).view_as(sentence)

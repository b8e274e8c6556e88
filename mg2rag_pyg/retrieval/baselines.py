"""Retrievers that use no edge of the graph."""

import torch
from torch import Tensor

from ..nn.topk import stable_topk
from .lookup.space import SearchSpace
from .padded import best, totals
from .queries import QueryBatch
from .retriever import Ranking, Retriever
from .settings import BaselineSettings

_FUSED, _RRF = 1000, 60


def nearest_chunks(space: SearchSpace, batch: QueryBatch, k: int) -> Ranking:
    """By cosine with the photo if there is one, else with the question."""
    return Ranking(*space.match(batch, "text" if batch.photo is None else "photo", "chunks").nearest(k))


def top_scores(space: SearchSpace, scores: Tensor, k: int) -> Ranking:
    """From BM25's scores [B, C]. A chunk that scores 0 shares no term with the question, and is no hit."""
    score, chunk = stable_topk(scores if space.allowed is None else scores * space.allowed, k)
    return Ranking(score, chunk.masked_fill(score <= 0, -1))


def bm25_chunks(space: SearchSpace, batch: QueryBatch, k: int) -> Ranking:
    return top_scores(space, space.postings.bm25(batch.linked, space.term_idf[batch.linked.terms]), k)


class Dense(Retriever):
    """The cosine of each chunk with the photo if there is one, else with the question."""

    needs, settings = ("text", "photo"), BaselineSettings(method="dense")

    def rank(self, space: SearchSpace, batch: QueryBatch, k: int) -> Ranking:
        return nearest_chunks(space, batch, k)


class BM25(Retriever):
    """Lucene's BM25 on each chunk's stemmed title, heading and text."""

    needs, settings = (), BaselineSettings(method="bm25")

    def rank(self, space: SearchSpace, batch: QueryBatch, k: int) -> Ranking:
        return bm25_chunks(space, batch, k)


class Hybrid(Retriever):
    """Reciprocal rank fusion (Cormack et al., 2009) of `Dense` and `BM25`: Σ 1 / (60 + rank)."""

    needs, settings = Dense.needs, BaselineSettings(method="hybrid")

    def rank(self, space: SearchSpace, batch: QueryBatch, k: int) -> Ranking:
        lists = [find(space, batch, max(k, _FUSED)).chunk for find in (nearest_chunks, bm25_chunks)]
        rank = torch.cat([torch.arange(1, chunk.size(1) + 1, device=chunk.device) for chunk in lists])
        chunk = torch.cat(lists, dim=1)
        return Ranking(*best(totals(chunk, (1 / (_RRF + rank)).expand_as(chunk)), chunk, k))

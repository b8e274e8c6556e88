"""Retrievers with no graph."""

import torch
from torch import Tensor

from ..nn.vectors import VectorTable, stable_topk
from .lexical import bm25
from .queries import Probe
from .ragged import best, take, totals
from .retriever import Ranking, Retriever
from .space import SearchSpace

_FUSED, _RRF = 1000, 60


def dense_side(space: SearchSpace, probe: Probe) -> tuple[VectorTable, Tensor]:
    """The chunks' vectors and the queries': photo to chunk when there is a photo, else question to chunk."""
    if probe.photo is not None:
        return space.joint["chunks"], probe.photo
    assert probe.text is not None
    return space.text["chunks"], probe.text


def nearest_chunks(space: SearchSpace, probe: Probe, k: int, allowed: Tensor | None) -> Ranking:
    table, query = dense_side(space, probe)
    cosine, chunk = table.search(query, k, allowed)
    return Ranking(cosine, chunk.masked_fill(cosine == -torch.inf, -1))


def top_scores(scores: Tensor, k: int, allowed: Tensor | None) -> Ranking:
    """From scores [B, C]. A chunk that scores 0 shares no term with the question, and is no hit."""
    score, chunk = stable_topk(scores if allowed is None else scores * allowed, k)
    return Ranking(score, chunk.masked_fill(score <= 0, -1))


class Dense(Retriever):
    needs = ("text", "photo")

    def rank(self, probe: Probe, k: int, allowed: Tensor | None = None) -> Ranking:
        return nearest_chunks(self.space, probe, k, allowed)


class BM25(Retriever):
    needs: tuple[str, ...] = ()

    def rank(self, probe: Probe, k: int, allowed: Tensor | None = None) -> Ranking:
        return top_scores(bm25(self.graph, probe, take(self.graph.term_idf, probe.terms)), k, allowed)


class Hybrid(BM25):
    """Reciprocal rank fusion (Cormack et al., 2009) of `Dense` and `BM25`: Σ 1 / (60 + rank)."""

    needs = Dense.needs

    def rank(self, probe: Probe, k: int, allowed: Tensor | None = None) -> Ranking:
        depth = max(k, _FUSED)
        lists = [
            nearest_chunks(self.space, probe, depth, allowed).chunk,
            super().rank(probe, depth, allowed).chunk,
        ]
        rank = torch.cat([torch.arange(1, chunk.size(1) + 1, device=chunk.device) for chunk in lists])
        chunk = torch.cat(lists, dim=1)
        return Ranking(*best(totals(chunk, (1 / (_RRF + rank)).expand_as(chunk)), chunk, k))

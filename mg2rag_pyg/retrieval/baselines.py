"""Retrievers that use no edge of the graph."""

import torch
from torch import Tensor

from ..errors import InputError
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


def bm25_chunks(space: SearchSpace, batch: QueryBatch, k: int) -> Ranking:
    """A chunk that scores 0 shares no term with the question, and is no hit."""
    scores = space.postings.bm25(batch.linked, space.term_idf[batch.linked.terms], k, space.allowed)
    return Ranking(*scores.top(min(k, space.num_chunks), space.num_chunks, space.allowed))


def pictured_chunks(space: SearchSpace, batch: QueryBatch, k: int) -> Ranking:
    """By the cosine of a chunk's nearest image with the photo if there is one, else with the question."""
    match = space.match(batch, "text_joint" if batch.photo is None else "photo", "images")
    chunk, image = space.derived(shown_images)
    every = torch.arange(space.num_images, device=space.device).expand(len(batch), -1)
    cosine = match.cosine(every)[:, image]
    scores = cosine.new_full((len(batch), space.num_chunks), -torch.inf)
    score, found = stable_topk(scores.scatter_reduce_(1, chunk.expand_as(cosine), cosine, "amax"), k)
    return Ranking(score, found.masked_fill(score.isneginf(), -1))


def shown_images(space: SearchSpace) -> tuple[Tensor, Tensor]:
    """(chunk, image) for each edge between the two. A filter has removed those of barred chunks."""
    chunk, edge = space.chunk_images.flat(torch.arange(space.num_chunks, device=space.device))
    return chunk, space.chunk_images.target[edge]


class Dense(Retriever):
    """The cosine of each chunk with the photo if there is one, else with the question."""

    needs, settings = ("text", "photo"), BaselineSettings(method="dense")

    def rank(self, space: SearchSpace, batch: QueryBatch, k: int) -> Ranking:
        return nearest_chunks(space, batch, k)


class ImageSearch(Retriever):
    """The cosine of each chunk's nearest image with the photo, or else with the question."""

    needs, settings = ("text_joint", "photo"), BaselineSettings(method="image")

    def rank(self, space: SearchSpace, batch: QueryBatch, k: int) -> Ranking:
        if not (space.has_joint and space.num_images):
            raise InputError("the `image` retriever needs an index with images and a `joint` model")
        return pictured_chunks(space, batch, k)


class BM25(Retriever):
    """Lucene's BM25 on each chunk's stemmed title, heading and text."""

    needs, settings = (), BaselineSettings(method="bm25")

    def rank(self, space: SearchSpace, batch: QueryBatch, k: int) -> Ranking:
        return bm25_chunks(space, batch, k)


class Hybrid(Retriever):
    """Reciprocal rank fusion (Cormack et al., 2009) of `Dense`, `BM25` and, for a photo, `ImageSearch`.

    A chunk scores Σ 1 / (60 + rank).
    """

    needs, settings = Dense.needs, BaselineSettings(method="hybrid")

    def rank(self, space: SearchSpace, batch: QueryBatch, k: int) -> Ranking:
        searches = [nearest_chunks, bm25_chunks]
        if batch.photo is not None and space.num_images:
            searches.append(pictured_chunks)
        lists = [find(space, batch, max(k, _FUSED)).chunk for find in searches]
        rank = torch.cat([torch.arange(1, chunk.size(1) + 1, device=chunk.device) for chunk in lists])
        chunk = torch.cat(lists, dim=1)
        return Ranking(*best(totals(chunk, (1 / (_RRF + rank)).expand_as(chunk)), chunk, k))

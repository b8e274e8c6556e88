"""Scoring chunks by the chains that they are part of."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor

from ...nn.topk import stable_topk
from ..baselines import nearest_chunks
from ..lookup.space import SearchSpace
from ..padded import best
from ..queries import QueryBatch
from ..retriever import Ranking
from ..settings import ChainSettings
from .candidates import Candidates, describe
from .links import links
from .propagation import PageRank
from .stage import Stage

_BEAM = 12  # chains of each length that are extended
_NEVER = -1e4
_LINKED = 0.5  # the link from which a further chunk need not fit the query's picture itself
_HOP_FROM_PHOTO = 3  # a further cost of each later chunk: most questions are about what the photo shows
_ENOUGH = 40  # the k up to which the candidates alone are ranked
_BY_COSINE = (
    50  # how far behind the candidates a chunk comes that no PageRank reached; log(1e-20) is above it
)


class ChainScorer(Stage):
    """The default scoring. A chain is a few of PageRank's best chunks that together answer a query.

        score(c₁ … cₙ) = Σᵢ own(cᵢ) + cover(c₁ … cₙ) + Σᵢ₌₂ (chain_link × maxⱼ₍ⱼ<ᵢ₎ link(cⱼ, cᵢ) − cost)

    *own* is a chunk's PageRank and cosine, and *cover* the share of the query that they hold between them:
    its terms, its names, its photo, and a picture that it describes.
    A chunk scores the log of the sum of exp(score) over a beam of the chains that hold it. When one chunk
    covers the whole question, no second pays its cost, and the ranking is that of a single hop.
    """

    accepts = ChainSettings
    settings: ChainSettings

    def forward(self, space: SearchSpace, batch: QueryBatch, pagerank: PageRank, k: int) -> Ranking:
        candidates = self.candidates(space, batch, pagerank)
        score = self.score(candidates, links(space, candidates, self.settings))
        return complete(space, batch, pagerank, Ranking(score, candidates.chunk), k)

    def candidates(self, space: SearchSpace, batch: QueryBatch, pagerank: PageRank) -> Candidates:
        mass, chunk = pagerank.top_chunks(self.settings.candidates)
        candidates = describe(space, batch, chunk, mass, self.settings.regions)
        return replace(candidates, direct=pagerank.weighted.between_documents(chunk))

    def score(self, candidates: Candidates, link: Tensor) -> Tensor:
        """[B, K] each candidate's log probability of being in the chain, up to a constant."""
        if not self.settings.chain_length:
            return candidates.pagerank
        alone, *longer = search_chains(candidates, link, self.settings)
        if not longer:
            return alone.score[:, 0]
        # A chain counts for its last chunk, and for each of its earlier ones.
        last = torch.cat([beam.score for beam in longer], dim=1)
        members = torch.cat([beam.members for beam in longer], dim=1)
        earlier = last.logsumexp(2, keepdim=True).where(members, _NEVER)
        return torch.cat([alone.score, last, earlier], dim=1).logsumexp(1)


class Beam(NamedTuple):
    """The chains of one length: each of a few shorter chains, extended with each candidate.

    The shorter chains are the previous beam's `parent` with the candidate `last`. Those of length 1 extend
    the empty chain, and the three fields that describe it have no entries.
    """

    score: Tensor  # [B, chains, K]
    members: Tensor  # [B, chains, K] whether a candidate is in the shorter chain
    parent: Tensor  # [B, chains]
    last: Tensor  # [B, chains]


def search_chains(candidates: Candidates, link: Tensor, settings: ChainSettings) -> Iterator[Beam]:
    """A beam for each length from 1 to `chain_length`. `link` [B, K, K] is as `links` gives it."""
    (batch, size), device = candidates.chunk.shape, link.device
    pictured = _pictured(candidates, settings)
    cover = _cover(candidates, pictured, settings)
    absent = _NEVER * candidates.absent

    def own(pagerank_weight: float, dense_weight: float) -> Tensor:
        return absent.add(candidates.pagerank, alpha=pagerank_weight).add(
            candidates.dense, alpha=dense_weight
        )

    score = own(settings.chain_first_pagerank, settings.chain_first_dense) + cover.sum(2)
    none = candidates.chunk[:, :0]
    beam = Beam(score[:, None].float(), none, none, none)
    yield beam

    # A chain's state is the maximum over its chunks of: what they cover, where they link, and which they are.
    alone = torch.cat([cover, link, torch.eye(size, device=device).expand(batch, -1, -1)], dim=2)
    later = own(settings.chain_next_pagerank, settings.chain_next_dense)[:, None]
    following = {cost: later - cost for cost in (settings.chain_hop_cost, settings.chain_long_cost)}
    rows, state = torch.arange(batch, device=device)[:, None], None
    for length in range(2, settings.chain_length + 1):
        kept, slot = stable_topk(beam.score.flatten(1), _BEAM)
        parent, last = slot // size, slot % size
        state = alone[rows, last] if state is None else torch.maximum(state[rows, parent], alone[rows, last])
        covered, linked, chosen = state.split([cover.size(2), size, size], dim=2)
        gain = (cover[:, None] - covered[:, :, None]).relu_().sum(3)
        cost = settings.chain_hop_cost if length == 2 else settings.chain_long_cost
        score = gain.add(linked, alpha=settings.chain_link) + following[cost] + kept[:, :, None]
        if pictured is not None:
            score = score - _straying(candidates, linked, pictured[:, None] - covered[:, :, -1:])
        members = chosen.bool()
        beam = Beam(score.float().masked_fill(members, _NEVER), members, parent, last)
        yield beam


def _cover(candidates: Candidates, pictured: Tensor | None, settings: ChainSettings) -> Tensor:
    """[B, K, parts] the reward for each part of the query that a chunk holds. Its picture is the last.

    In float64, so that a sum does not depend on how much padding the rest of the batch brings.
    """
    frequency = candidates.term_cover
    if candidates.photo is None:
        holds, share = frequency.lerp(frequency.sign(), settings.chain_presence), candidates.term_share
    else:
        holds, share = frequency, candidates.photo.terms[:, : frequency.size(2)]
    parts = [
        holds * (settings.chain_terms * share[:, None]),
        settings.chain_names * candidates.name_cover,
    ]
    if pictured is not None:
        parts.append(pictured[:, :, None])
    return torch.cat(parts, dim=2).double()


def _pictured(candidates: Candidates, settings: ChainSettings) -> Tensor | None:
    """[B, K] the reward for being like the photo, and for showing what the question describes."""
    reward = None if candidates.depicted is None else settings.chain_pictures * candidates.depicted
    if candidates.photo is None:
        return reward
    alike = settings.chain_photo * candidates.photo.reward
    return alike if reward is None else alike + reward


def _straying(candidates: Candidates, linked: Tensor, difference: Tensor) -> Tensor:
    """[B, chains, K] the cost of a further chunk whose picture's reward differs from the chain's.

    Without it any chunk could ride along with the one that covers the picture. A link excuses it.
    """
    excused = (linked / _LINKED).clamp_max(1)
    if candidates.photo is None:
        return (1 - excused) * difference.abs()
    return (1 - excused * candidates.photo.leads_on[:, None]) * difference.abs() + _HOP_FROM_PHOTO


def complete(space: SearchSpace, batch: QueryBatch, pagerank: PageRank, scored: Ranking, k: int) -> Ranking:
    """The best k of the `scored` chunks, which are in no order. Others follow by PageRank, then by cosine."""
    score, chunk = scored
    if k <= min(chunk.size(1), _ENOUGH):
        return Ranking(*best(score, chunk, k))
    floor = score.masked_fill(chunk < 0, torch.inf).amin(1, keepdim=True).nan_to_num(posinf=0)
    (mass, reached), (cosine, near) = pagerank.top_chunks(k), nearest_chunks(space, batch, k)
    tail = [floor - 1 + mass.clamp_min(1e-20).log(), floor - _BY_COSINE + cosine]
    return Ranking(*best(torch.cat([score, *tail], dim=1), torch.cat([chunk, reached, near], dim=1), k))

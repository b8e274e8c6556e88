"""A batch of queries as `DualGNN` reads it: the first ranking, the routing, and the two graphs."""

from dataclasses import replace
from typing import NamedTuple

import torch
from pydantic import Field
from torch import Tensor
from torch.nn.functional import pad
from torch_geometric.data import Data

from ...nn.dual_graphs import DualGraphs
from ...nn.dualg import DualGNN
from ...nn.topk import stable_topk
from ...settings import Settings
from ..lookup.space import SearchSpace
from ..mg2rag.candidates import Candidates, describe
from ..mg2rag.chains import ChainScorer
from ..mg2rag.links import links
from ..mg2rag.propagation import PageRank
from ..mg2rag.retriever import MG2RAG
from ..mg2rag.stage import Seeds
from ..queries import QueryBatch
from ..settings import MG2RAGSettings
from .blocks import assemble
from .macro import macro_blocks
from .micro import micro_blocks
from .neighbourhood import LEXICAL, Neighbourhood, behind, select
from .routing import reach

CANDIDATES = 48
_SCALE = 8  # gaps to the best score shrink to their logarithm from here on, as a photo makes them huge


class GraphSettings(Settings):
    """What decides a query's graphs.

    Attributes:
        retriever: The training-free retriever, which proposes the first candidates and scores them.
        routed: How many of the 48 candidates are added by routing.
        standalone: Start from each chunk's own match with the query, and read no PageRank or chain score.
    """

    retriever: MG2RAGSettings = MG2RAGSettings.parse({})
    routed: int = Field(16, ge=0, lt=CANDIDATES)
    standalone: bool = False


class Searched(NamedTuple):
    """The network's input `data`, the `score` [B, K] that it corrects, and the search that led to it."""

    data: DualGraphs
    score: Tensor
    near: Neighbourhood
    seeds: Seeds
    pagerank: PageRank


def query_graphs(
    base: MG2RAG,
    space: SearchSpace,
    batch: QueryBatch,
    settings: GraphSettings,
    network: DualGNN,
    pictures: bool = True,
    padded: bool = False,
) -> Searched:
    """The best chunks by `base`, then those that the macro network's favourites among them lead to.

    Args:
        network: It routes, and names the columns to fill. An untrained one believes the first ranking.
        pictures: Whether the graphs have nodes for images and regions.
        padded: As for `assemble`.
    """
    scorer, (seeds, pagerank) = chain_scorer(base), base.propagate(space, batch)
    proposed = scorer.candidates(space, batch, pagerank)
    if settings.standalone:
        scored = _own_match(proposed)
    else:
        scored = scorer.score(proposed, links(space, proposed, scorer.settings))

    def best_of(candidates: Candidates, score: Tensor, count: int) -> Neighbourhood:
        score, slot = stable_topk(score.masked_fill(candidates.absent, -torch.inf), count)
        candidates = select(candidates, slot)
        if settings.standalone:
            candidates = replace(candidates, pagerank=torch.zeros_like(candidates.pagerank))
        prior = _SCALE * (behind(score, candidates.absent, -1e3) / _SCALE).asinh()
        return Neighbourhood(space, batch, candidates, prior, pictures)

    near = best_of(proposed, scored, CANDIDATES - settings.routed)
    if settings.routed:
        macro = assemble(network.features["macro"], macro_blocks(near), padded)
        belief = near.prior + network.route(macro, query_data(near))[:, : near.chunk.size(1)]
        chunk = torch.cat([near.chunk, reach(base, near, belief, settings.routed)], dim=1)
        candidates = describe(space, batch, chunk, pagerank.mass.at(chunk), scorer.settings.regions)
        candidates = replace(candidates, direct=pagerank.weighted.between_documents(chunk))
        score = _own_match(candidates) if settings.standalone else _known_score(chunk, proposed, scored)
        near = best_of(candidates, score, CANDIDATES)
    macro, micro = (
        assemble(network.features[name], blocks(near), padded)
        for name, blocks in (("macro", macro_blocks), ("micro", micro_blocks))
    )
    return Searched(DualGraphs(query_data(near), macro, micro), near.prior, near, seeds, pagerank)


def chain_scorer(base: MG2RAG) -> ChainScorer:
    assert isinstance(base.scorer, ChainScorer)
    return base.scorer


def query_data(near: Neighbourhood) -> Data:
    """`DualGraphs.query`, padded to 48 candidates."""
    missing = CANDIDATES - near.chunk.size(1)
    by_slot = {"prior": (near.prior, 0), "chunk": (near.chunk, -1), "document": (near.document, -1)}
    values = {
        name: pad(own, (0, missing), value=fill) if missing else own for name, (own, fill) in by_slot.items()
    }
    for name in ("text", "photo"):
        vector = getattr(near.batch, name)
        values[name] = near.prior[:, :0] if vector is None else vector.float()
    return Data(**values, by_photo=near.by_photo, num_nodes=len(near.prior))


def _own_match(candidates: Candidates) -> Tensor:
    """[B, K] each chunk's cosine and BM25 with the question, and its pictures' match with the query."""
    score = candidates.dense + LEXICAL * (candidates.term_cover * candidates.term_share[:, None]).sum(2)
    if candidates.depicted is not None:
        score = score + candidates.depicted
    return score if candidates.photo is None else score + candidates.photo.reward


def _known_score(chunk: Tensor, proposed: Candidates, scored: Tensor) -> Tensor:
    """[B, K] what each chunk `scored` among the `proposed`, or the least of those scores if it is new."""
    least = scored.masked_fill(proposed.absent, torch.inf).amin(1, keepdim=True).nan_to_num(posinf=0)
    return scored[:, None].where(chunk[:, :, None] == proposed.chunk[:, None], least[:, :, None]).amax(2)

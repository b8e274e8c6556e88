"""A batch of queries as `DualGNN` reads it: the training-free ranking, and the two graphs around its best."""

from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad
from torch_geometric.data import HeteroData

from ...nn.topk import stable_topk
from ..lookup.space import SearchSpace
from ..mg2rag.chains import ChainScorer
from ..mg2rag.links import links
from ..mg2rag.propagation import PageRank
from ..mg2rag.retriever import MG2RAG
from ..mg2rag.stage import Seeds
from ..queries import QueryBatch
from ..retriever import Ranking
from .blocks import drop_padding
from .macro import MACRO, macro_graph
from .micro import MICRO, micro_graph
from .neighbourhood import Neighbourhood, select

SCHEMAS = {"macro": MACRO, "micro": MICRO}
CANDIDATES = 40


class QueryGraphs(NamedTuple):
    """`data` is the network's input. The rest is the training-free search, whose `scored` are in no order."""

    data: HeteroData
    seeds: Seeds
    pagerank: PageRank
    scored: Ranking


def query_graphs(
    base: MG2RAG, space: SearchSpace, batch: QueryBatch, query_dim: tuple[int, int], padded: bool = False
) -> QueryGraphs:
    """A query's candidates are its best 40 chunks.

    Beside what `DualGNN` lists, the "query" store has each candidate's `chunk` and `document`, or -1.
    Each graph's nodes have `node`, as `first_nodes` numbers them. `padded` keeps the shapes static.
    """
    scorer, (seeds, pagerank) = base.scorer, base.propagate(space, batch)
    assert isinstance(scorer, ChainScorer)
    candidates = scorer.candidates(space, batch, pagerank)
    link = links(space, candidates, scorer.settings)
    scored = Ranking(scorer.score(candidates, link), candidates.chunk)
    score, slot = stable_topk(scored.score.masked_fill(scored.chunk < 0, -torch.inf), CANDIDATES)
    rows = torch.arange(len(slot), device=space.device)[:, None, None]
    candidates, link = select(candidates, slot), link[rows, slot[:, :, None], slot[:, None]]
    if batch.text is None:
        batch = replace(batch, text=score.new_zeros(len(score), query_dim[0]))
    near = Neighbourhood(space, batch, seeds, candidates, score)

    def filled(values: Tensor, fill: int) -> Tensor:
        return pad(values, (0, missing), value=fill) if (missing := CANDIDATES - values.size(1)) else values

    stores: dict = {
        "query": {
            "text": batch.text,
            "photo": score.new_zeros(len(score), query_dim[1]) if batch.photo is None else batch.photo,
            "prior": filled(near.prior, 0),
            "chunk": filled(candidates.chunk, -1),
            "document": filled(near.document, -1),
            "batch": torch.arange(len(score), device=score.device),
        }
    }
    for name, (nodes, edges) in zip(
        SCHEMAS, (macro_graph(near, link.float()), micro_graph(near)), strict=True
    ):
        stores |= {name: nodes, (name, "to", name): edges}
    data = HeteroData(stores)
    return QueryGraphs(data if padded else drop_padding(data), seeds, pagerank, scored)

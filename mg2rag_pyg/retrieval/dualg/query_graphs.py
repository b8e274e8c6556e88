"""A batch of queries as `DualGNN` reads it: the training-free ranking, and the two graphs around its best."""

from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad
from torch_geometric.data import HeteroData

from ...nn.topk import stable_topk
from ..lookup.space import SearchSpace
from ..mg2rag.candidates import describe
from ..mg2rag.chains import ChainScorer
from ..mg2rag.links import links
from ..mg2rag.photos import score_by_photo
from ..mg2rag.retriever import MG2RAG
from ..mg2rag.stage import PageRank, Seeds
from ..queries import QueryBatch
from ..retriever import Ranking
from .blocks import drop_padding
from .macro import MACRO, macro_graph
from .micro import MICRO, micro_graph
from .neighbourhood import Neighbourhood, select

SCHEMAS = {"macro": MACRO, "micro": MICRO}
CANDIDATES, _DOCUMENTS = 40, 16


class QueryGraphs(NamedTuple):
    """`data` is the network's input. The rest is the training-free search, whose `scored` are in no order."""

    data: HeteroData
    seeds: Seeds
    pagerank: PageRank
    scored: Ranking


def query_graphs(
    base: MG2RAG, space: SearchSpace, batch: QueryBatch, query_dim: tuple[int, int], padded: bool = False
) -> QueryGraphs:
    """A question's candidates are its best 40 chunks. A photo's are its best 16 documents, a chunk for each.

    Beside what `DualGNN` lists, the "query" store has each candidate's `chunk` and `document`, or -1.
    Each graph's nodes have `node`, as `first_nodes` numbers them. `padded` keeps the shapes static.
    """
    scorer, (seeds, pagerank) = base.scorer, base.propagate(space, batch)
    assert isinstance(scorer, ChainScorer)
    if batch.photo is None:
        candidates = scorer.candidates(space, batch, pagerank)
        link = links(space, candidates, scorer.settings)
        scored = Ranking(scorer.score(candidates, link), candidates.chunk)
        score, slot = stable_topk(scored.score.masked_fill(scored.chunk < 0, -torch.inf), CANDIDATES)
        rows = torch.arange(len(slot), device=space.device)[:, None, None]
        candidates, link = select(candidates, slot), link[rows, slot[:, :, None], slot[:, None]]
    else:
        scored = score_by_photo(space, batch, pagerank, scorer.settings)
        score, chunk = _documents(space, batch, scored)
        text = score.new_zeros(len(score), query_dim[0]) if batch.text is None else batch.text
        batch = replace(batch, text=text, text_joint=None)
        candidates = describe(space, batch, chunk, pagerank.mass.at(chunk))
        link = links(space, candidates, scorer.settings)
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


def _documents(space: SearchSpace, batch: QueryBatch, scored: Ranking) -> tuple[Tensor, Tensor]:
    """The best documents' scores, and the chunk of each that is most like the photo."""
    score, chunk = scored
    document = space.chunk_document[chunk]
    apart = document[:, :, None] != document[:, None]
    cosine = space.match(batch, "photo", "chunks").cosine(chunk)
    likest = cosine[:, None].masked_fill(apart, -torch.inf).argmax(2)
    stands = (likest == torch.arange(chunk.size(1), device=chunk.device)) & (chunk >= 0)
    score = score[:, None].masked_fill(apart, -torch.inf).amax(2).masked_fill(~stands, -torch.inf)
    score, slot = stable_topk(score, _DOCUMENTS)
    return score, chunk.masked_fill(~stands, -1).gather(1, slot)

"""A batch of queries as `DualGNN` reads it: the training-free ranking, and the two graphs around its best."""

from dataclasses import replace

import torch
from torch import Tensor
from torch.nn.functional import pad
from torch_geometric.data import HeteroData

from ..nn.vectors import stable_topk
from .candidates import describe
from .chains import links
from .macro import MACRO, macro_graph
from .mg2rag import MG2RAG
from .micro import MICRO, micro_graph
from .neighbourhood import Neighbourhood, select
from .queries import Probe
from .ragged import take
from .retriever import Ranking
from .seeds import TextMatch

SCHEMAS = {"macro": MACRO, "micro": MICRO}
CANDIDATES, _DOCUMENTS = 40, 16


def query_graphs(
    base: MG2RAG, probe: Probe, allowed: Tensor | None, query_dim: tuple[int, int]
) -> tuple[Ranking, HeteroData]:
    """A question's candidates are its best 40 chunks. A photo's are its best 16 documents, a chunk for each.

    Beside what `DualGNN` lists, the "query" store has each candidate's `chunk` and `document`, or -1.
    Each graph's nodes have `node`, as `first_nodes` numbers them.
    """
    space = base.space
    if probe.photo is None:
        ranking = base.by_question(probe, allowed)
        score, slot = stable_topk(ranking.score.masked_fill(ranking.chunk < 0, -torch.inf), CANDIDATES)
        candidates = select(ranking.trace.candidates, slot)
    else:
        ranking = base.by_photo(probe, allowed)
        score, chunk = _documents(base, probe.photo, ranking)
        text = score.new_zeros(len(score), query_dim[0]) if probe.text is None else probe.text
        probe = replace(probe, text=text, caption=None)
        match = TextMatch(space, probe, base.settings.seed_lexical)
        candidates = describe(space, probe, match, ranking.trace.mass, chunk)
    near = Neighbourhood(space, probe, ranking.trace.seeds, candidates, score)
    missing = (0, CANDIDATES - score.size(1))
    stores: dict = {
        "query": {
            "text": probe.text,
            "photo": score.new_zeros(len(score), query_dim[1]) if probe.photo is None else probe.photo,
            "prior": pad(near.prior, missing),
            "chunk": pad(candidates.chunk, missing, value=-1),
            "document": pad(near.document, missing, value=-1),
            "batch": torch.arange(len(score), device=score.device),
        }
    }
    graphs = macro_graph(near, links(candidates, base.settings)), micro_graph(near)
    for name, (nodes, edges) in zip(SCHEMAS, graphs, strict=True):
        stores |= {name: nodes, (name, "to", name): edges}
    return ranking, HeteroData(stores)


def _documents(base: MG2RAG, photo: Tensor, ranking: Ranking) -> tuple[Tensor, Tensor]:
    """The best documents' scores, and the chunk of each that is most like the photo."""
    score, chunk, _ = ranking
    document = take(base.graph.chunk_document, chunk, -1)
    apart = document[:, :, None] != document[:, None]
    cosine = base.space.joint["chunks"].score(photo, chunk)
    likest = cosine[:, None].masked_fill(apart, -torch.inf).argmax(2)
    stands = (likest == torch.arange(chunk.size(1), device=chunk.device)) & (chunk >= 0)
    score = score[:, None].masked_fill(apart, -torch.inf).amax(2).masked_fill(~stands, -torch.inf)
    score, slot = stable_topk(score, _DOCUMENTS)
    return score, chunk.masked_fill(~stands, -1).gather(1, slot)

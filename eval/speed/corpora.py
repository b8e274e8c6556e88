"""What the operators are timed on: synthetic graphs shaped like real ones, and those of real indexes."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import torch
from timing import Run
from torch import Tensor
from torch_geometric.utils import coalesce, to_undirected

from mg2rag_pyg import Index
from mg2rag_pyg.evaluation import load_dataset
from mg2rag_pyg.retrieval.queries import QueryBatch

MENTIONS, RELATIONS = 20, 2  # a document
PHOTOS = 32  # the most that are encoded


@dataclass
class Corpus:
    """An undirected graph whose first `documents` nodes are chunks."""

    name: str
    documents: int
    num_nodes: int
    edge_index: Tensor
    edge_weight: Tensor
    real: bool = False

    def seeds(self, queries: int) -> tuple[Tensor, Tensor]:
        """(node, mass) [queries, 200]: 100 chunks and 100 nodes of any kind, with mass ∝ 1 / rank."""
        random = torch.Generator().manual_seed(1)
        draws = torch.rand(queries, 2, 100, generator=random, dtype=torch.float64)
        node = (draws * torch.tensor([[self.documents], [self.num_nodes]])).long().flatten(1)
        mass = 1 / torch.arange(1.0, 101).repeat(queries, 2)
        return node, mass / mass.sum(1, keepdim=True)

    def restart(self, queries: int, device: str) -> Tensor:
        """The same seeds as a matrix [nodes, queries]."""
        node, mass = (x.T.to(device) for x in self.seeds(queries))
        return mass.new_zeros(self.num_nodes, queries).scatter_add_(0, node, mass)


def synthetic(documents: int) -> Corpus:
    """Mentions follow Zipf's law, so about 70% of entities have one neighbour. Weights are the paper's."""
    random = torch.Generator().manual_seed(0)
    draws = torch.rand(documents, MENTIONS, generator=random, dtype=torch.float64)
    names, entity = ((2000 * documents) ** draws).long().unique(return_inverse=True)
    entity = documents + torch.randperm(len(names), generator=random)[entity]  # ids say nothing of degree
    contextual = torch.stack([torch.arange(documents).repeat_interleave(MENTIONS), entity.flatten()])
    semantic = entity[:, : 2 * RELATIONS].reshape(-1, 2).T
    weight = torch.cat([torch.ones(contextual.size(1)), torch.full(semantic.shape[1:], 2.0)])
    edges = to_undirected(torch.cat([contextual, semantic], 1), weight)
    return Corpus(f"{documents:,}", documents, documents + len(names), *edges)


def paper_graph(index: Index, name: str = "") -> Corpus:
    """The graph of an index, with the paper's weights."""
    paper = index.retriever("paper")
    space, weighted = paper.space, paper.weighted(paper.space)
    edges = coalesce(weighted.edge_index.cpu(), weighted.edge_weight.cpu())
    return Corpus(name, space.num_chunks, space.num_nodes, *edges, real=True)


def corpora(run: Run) -> Iterator[Corpus]:
    yield from map(synthetic, run.documents)
    for folder, dataset in zip(run.index, run.dataset, strict=True):
        yield paper_graph(Index.open(folder, device="cpu"), dataset.name)


def encoded_questions(index: Index, dataset: Path, count: int) -> tuple[list[set[str]], QueryBatch]:
    """The gold documents and the vectors of up to `count` train questions; of fewer if they have photos."""
    whole = load_dataset(dataset, "train")
    questions = whole.sample(
        count if whole.questions[0].query.image is None else min(count, PHOTOS)
    ).questions
    return [set(own.gold) for own in questions], index.encode([own.query for own in questions])

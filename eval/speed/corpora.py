"""What the operators are timed on: synthetic graphs shaped like real ones, and those of real indexes."""

from collections.abc import Iterator
from dataclasses import dataclass

import torch
from timing import Run
from torch import Tensor
from torch.nn.functional import normalize
from torch_geometric.utils import coalesce, to_undirected

from mg2rag_pyg import Index

MENTIONS, RELATIONS, VECTORS, WIDTH = 20, 2, 5, 384  # a document; and a vector's dimensions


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


def embeddings(rows: int, seed: int) -> Tensor:
    """float16 unit vectors around one direction, as a text encoder's are: cosines near 0.8."""
    centre = 2 * torch.randn(WIDTH, generator=torch.Generator().manual_seed(0))
    random, out = torch.Generator().manual_seed(seed), torch.empty(rows, WIDTH, dtype=torch.float16)
    for tile in out.split(4096):
        tile.copy_(normalize(centre + torch.randn(tile.shape, generator=random)))
    return out

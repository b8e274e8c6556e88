"""Learn a weight for each edge type, by backpropagation through PageRank.

    python examples/learn_edge_weights.py

A ship's page has edges to its builder and to its owner. The questions ask for builders, so that type gains.
"""

from tempfile import TemporaryDirectory

import torch

from mg2rag_pyg import Document, Index
from mg2rag_pyg.retrieval import MG2RAG, PageRankScorer

SHIPS = ["Albatross", "Bulwark", "Cormorant", "Dunlin", "Eider", "Fulmar", "Gannet", "Heron"]
BUILT, OWNED = ("chunk", "built_by", "chunk"), ("chunk", "owned_by", "chunk")


class TypeWeights(torch.nn.Module):
    """The stage `edge_weights`: one learned factor for each edge type."""

    def __init__(self, kinds: list[tuple[str, str, str]]) -> None:
        super().__init__()
        self.kinds, self.log_factor = kinds, torch.nn.Parameter(torch.zeros(len(kinds)))

    def forward(self, space):
        factors = zip(self.kinds, self.log_factor.exp(), strict=True)
        return {kind: factor * space.edges(kind)[1] for kind, factor in factors}


documents = []
for number, ship in enumerate(SHIPS):
    documents.append(Document(f"ship {number}", f"{ship} is a trawler.", ship))
    documents += [Document(f"{role} {number}", f"a firm, number {number}.") for role in ("owner", "yard")]

with TemporaryDirectory() as folder, Index.build(documents, folder, progress=False) as index:
    graph = index.graph.clone()
    chunk = {index.ids[document]: node for node, document in enumerate(graph["chunk"].document)}
    ships, owners, yards = (
        torch.tensor([chunk[f"{role} {number}"] for number in range(len(SHIPS))])
        for role in ("ship", "owner", "yard")
    )
    graph[BUILT].edge_index, graph[OWNED].edge_index = (
        torch.stack([ships, yards]),
        torch.stack([ships, owners]),
    )
    retriever = MG2RAG(graph, edge_weights=TypeWeights([BUILT, OWNED]), scorer=PageRankScorer())

    questions = index.encode([f"Who built {ship}?" for ship in SHIPS])
    train, test = slice(0, 5), slice(5, None)

    def report() -> None:
        found = index.search(questions[test], k=2, retriever=retriever)
        right = [yard in [hit.chunk for hit in hits] for yard, hits in zip(yards[test], found, strict=True)]
        print(f"recall@2 on new questions: {sum(right) / len(right):.2f}")

    report()
    optimizer = torch.optim.Adam(retriever.parameters(), lr=0.2)
    for step in range(21):
        pagerank = retriever(questions[train]).pagerank["chunk"]  # [chunks, questions]
        loss = -pagerank[yards[train], torch.arange(5)].log().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if step % 10 == 0:
            print(f"step {step}: loss {loss.item():.3f}")
    report()

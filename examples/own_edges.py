"""Add an edge type to the graph, and see it change a ranking.

python examples/own_edges.py
"""

from tempfile import TemporaryDirectory

import torch

from mg2rag_pyg import Document, Index
from mg2rag_pyg.retrieval import MG2RAG

documents = [
    Document("paper", "Sea otters raise the growth of kelp by a third.", "Otters and kelp"),
    Document("errata", "The figure in table two should read one fifth.", "Corrections"),
    Document("urchins", "Urchins graze on seaweed along the coast.", "Urchins"),
    Document("seals", "Seals rest on the rocks at low tide.", "Seals"),
    Document("moss", "Moss grows slowly in the shade.", "Moss"),
]
question = "How much do otters help kelp?"

with TemporaryDirectory() as folder, Index.build(documents, folder, progress=False) as index:
    print("before:", [hit.document_id for hit in index.search(question, k=2)])

    graph = index.graph.clone()
    chunk = {index.ids[document]: node for node, document in enumerate(graph["chunk"].document)}
    graph["chunk", "corrected_by", "chunk"].edge_index = torch.tensor([[chunk["paper"]], [chunk["errata"]]])

    hits = index.search(question, k=2, retriever=MG2RAG(graph))
    print("after:", [hit.document_id for hit in hits])
    print("chain:", " -> ".join(step.label for step in hits[1].chain))

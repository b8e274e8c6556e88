# `paper`, on only the nodes and edges that the MG²-RAG authors' graph has too.
method: paper
authors_graph: true

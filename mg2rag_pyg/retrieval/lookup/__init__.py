"""Finding things in a graph: vectors by cosine, terms by BM25, names, and the neighbours of nodes."""

"""MG²-RAG: `seeds`, then PageRank over `edges`, then `chains` of `candidates`; and the authors' stages."""

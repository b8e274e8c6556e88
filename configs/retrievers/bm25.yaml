method: bm25

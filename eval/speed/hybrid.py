"""What a user would run instead: bm25s and a flat FAISS index, fused by reciprocal rank."""

from collections import defaultdict

import faiss
from Stemmer import Stemmer

from mg2rag_pyg import Index
from mg2rag_pyg.errors import require
from mg2rag_pyg.retrieval.queries import QueryBatch

DEPTH, RRF = 100, 60  # results taken from each; the constant of the fusion


class FlatIndex:
    """`IndexFlatIP`. FAISS has a BLAS route and a direct one, and does not always pick the faster."""

    ROUTES = (1, 2**30)  # the number of queries from which it takes BLAS

    def __init__(self, vectors) -> None:
        self.index = faiss.IndexFlatIP(vectors.size(1))
        self.index.add(vectors.cpu().float().numpy())

    def search(self, queries, k: int, route: int):
        usual, faiss.cvar.distance_compute_blas_threshold = faiss.cvar.distance_compute_blas_threshold, route
        try:
            return self.index.search(queries.cpu().numpy(), k)[1]
        finally:
            faiss.cvar.distance_compute_blas_threshold = usual

    @classmethod
    def routes(cls, batch: int) -> tuple[int, ...]:
        """Those worth timing."""
        return cls.ROUTES[: 1 + (batch <= 16)]


class FusedPeer:
    """Both search the chunks. It returns only their numbers."""

    def __init__(self, index: Index) -> None:
        self.bm25s, self.stemmer = require("bm25s", "bench"), Stemmer("english")
        chunks = index.retriever().graph["chunk"]
        self.dense, self.lexical = FlatIndex(chunks.x), self.bm25s.BM25()
        texts = [f"{title} {text}" for title, text in zip(chunks.title, chunks.text, strict=True)]
        self.lexical.index(self._tokens(texts), show_progress=False)
        self.depth = min(DEPTH, len(texts))

    def _tokens(self, texts: list[str]):
        return self.bm25s.tokenize(texts, stopwords="en", stemmer=self.stemmer, show_progress=False)

    def __call__(self, batch: QueryBatch, k: int, route: int = FlatIndex.ROUTES[0]) -> list[list[int]]:
        tokens = self._tokens([query.text for query in batch.queries])
        best, bm25 = self.lexical.retrieve(tokens, k=self.depth, show_progress=False)
        worded = [chunks[own > 0].tolist() for chunks, own in zip(best, bm25, strict=True)]
        found = []
        for lists in zip(self.dense.search(batch.text, self.depth, route).tolist(), worded, strict=True):
            scores: dict[int, float] = defaultdict(float)
            for chunks in lists:
                for rank, chunk in enumerate(chunks, 1):
                    scores[chunk] += 1 / (RRF + rank)
            found.append(sorted(scores, key=scores.__getitem__, reverse=True)[:k])
        return found

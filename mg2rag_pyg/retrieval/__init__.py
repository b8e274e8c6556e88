"""From query vectors to hits: the retrievers, their stages, and what they are made of.

A default search goes through `queries`, then `mg2rag/` (seeds, propagation, chains), then `explain/`.
"""

from typing import TYPE_CHECKING

from ..lazy import lazy_names

if TYPE_CHECKING:
    from .baselines import BM25, Dense, Hybrid, ImageSearch
    from .dualg.retriever import DualG
    from .lookup.space import SearchSpace
    from .mg2rag.chains import ChainScorer
    from .mg2rag.edges import CalibratedWeights
    from .mg2rag.paper import PageRankScorer, PaperSeeds
    from .mg2rag.retriever import MG2RAG
    from .mg2rag.seeds import CalibratedSeeds
    from .queries import QueryBatch
    from .reranker import Reranker
    from .retriever import Ranking, Retriever

__all__ = [
    "BM25",
    "MG2RAG",
    "CalibratedSeeds",
    "CalibratedWeights",
    "ChainScorer",
    "Dense",
    "DualG",
    "Hybrid",
    "ImageSearch",
    "PageRankScorer",
    "PaperSeeds",
    "QueryBatch",
    "Ranking",
    "Reranker",
    "Retriever",
    "SearchSpace",
]

__getattr__ = lazy_names(
    __name__,
    {
        ".baselines": ["BM25", "Dense", "Hybrid", "ImageSearch"],
        ".dualg.retriever": ["DualG"],
        ".lookup.space": ["SearchSpace"],
        ".mg2rag.chains": ["ChainScorer"],
        ".mg2rag.edges": ["CalibratedWeights"],
        ".mg2rag.paper": ["PageRankScorer", "PaperSeeds"],
        ".mg2rag.retriever": ["MG2RAG"],
        ".mg2rag.seeds": ["CalibratedSeeds"],
        ".queries": ["QueryBatch"],
        ".reranker": ["Reranker"],
        ".retriever": ["Ranking", "Retriever"],
    },
)

"""Multimodal graph retrieval for RAG on PyTorch Geometric."""

from typing import TYPE_CHECKING

from .lazy import lazy_names

if TYPE_CHECKING:
    from .documents import Document, Query
    from .errors import MG2RAGError
    from .index import Index
    from .retrieval.hits import Hit, Results

__all__ = ["Document", "Hit", "Index", "MG2RAGError", "Query", "Results"]

__getattr__ = lazy_names(
    __name__,
    {
        ".documents": ["Document", "Query"],
        ".errors": ["MG2RAGError"],
        ".index": ["Index"],
        ".retrieval.hits": ["Hit", "Results"],
    },
)

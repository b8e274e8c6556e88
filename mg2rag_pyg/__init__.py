"""Multimodal graph retrieval for RAG on PyTorch Geometric."""

import warnings
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .documents import Document, Query
    from .errors import MG2RAGError
    from .index import Index
    from .retrieval.hits import Hit, Results

__all__ = ["Document", "Hit", "Index", "MG2RAGError", "Query", "Results"]

# Resolved on first use, so that `mg2rag --help` does not import torch.
_HOMES = {
    "Document": ".documents",
    "Hit": ".retrieval.hits",
    "Index": ".index",
    "MG2RAGError": ".errors",
    "Query": ".documents",
    "Results": ".retrieval.hits",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "`torch.jit.script` is")  # of PyG's own code, on its import
        return getattr(import_module(_HOMES[name], __name__), name)

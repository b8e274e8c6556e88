"""PyG layers and search operators on plain tensors."""

from .dualg import DualGNN
from .losses import contrastive_loss, qa_loss
from .pagerank import PersonalizedPageRank
from .paths import viterbi
from .push import LocalPageRank
from .query_gnn import QueryConv, QueryGNN
from .vectors import VectorTable, stable_topk

__all__ = [
    "DualGNN",
    "LocalPageRank",
    "PersonalizedPageRank",
    "QueryConv",
    "QueryGNN",
    "VectorTable",
    "contrastive_loss",
    "qa_loss",
    "stable_topk",
    "viterbi",
]

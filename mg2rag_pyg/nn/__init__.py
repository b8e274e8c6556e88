"""PyG layers and search operators on plain tensors."""

from .pagerank import PersonalizedPageRank
from .paths import viterbi
from .push import LocalPageRank
from .vectors import VectorTable, stable_topk

__all__ = ["LocalPageRank", "PersonalizedPageRank", "VectorTable", "stable_topk", "viterbi"]

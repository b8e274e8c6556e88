"""PyG layers and search operators on plain tensors."""

from .dualg import DualGNN
from .local_pagerank import LocalPageRank
from .losses import anchor_loss, contrastive_loss, qa_loss
from .pagerank import PersonalizedPageRank
from .paths import viterbi
from .query_gnn import QueryConv, QueryGNN
from .solvers.power import PowerIteration
from .topk import stable_topk
from .vectors import VectorTable

__all__ = [
    "DualGNN",
    "LocalPageRank",
    "PersonalizedPageRank",
    "PowerIteration",
    "QueryConv",
    "QueryGNN",
    "VectorTable",
    "anchor_loss",
    "contrastive_loss",
    "qa_loss",
    "stable_topk",
    "viterbi",
]

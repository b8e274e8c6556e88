"""BM25 on the graph's postings."""

import torch
from torch import Tensor

from ..graph import Graph
from .queries import Probe
from .ragged import take


def bm25(graph: Graph, probe: Probe, weight: Tensor) -> Tensor:
    """[B, C] Σₜ weight[b, t] × saturated frequency of term t in the chunk. With idf as the weight, BM25."""
    batch, width = probe.terms.shape
    term = probe.terms.flatten()
    first = take(graph.term_ptr, term)
    count = take(graph.term_ptr[1:], term) - first
    slot = torch.repeat_interleave(count, output_size=probe.postings)
    posting = (first + count - count.cumsum(0))[slot] + torch.arange(probe.postings, device=graph.device)
    row = torch.arange(len(term), device=graph.device) // width
    cell = graph.posting_key[posting] + ((row - term) * graph.num_chunks)[slot]
    # In float64, so that the order in which a GPU adds is lost in the result.
    value = (graph.posting_weight[posting] * weight.flatten()[slot]).double()
    return value.new_zeros(batch * graph.num_chunks).index_add_(0, cell, value).view(batch, -1).float()


def find_postings(graph: Graph, chunk: Tensor, terms: Tensor) -> Tensor:
    """[B, K, T] the posting of each of `terms` [B, T] in each `chunk` [B, K], or -1."""
    key = terms[:, None] * graph.num_chunks + chunk[:, :, None]
    posting = torch.searchsorted(graph.posting_key, key).clamp_max(len(graph.posting_key) - 1)
    return posting.masked_fill(
        (take(graph.posting_key, posting) != key) | (key < 0) | (chunk[:, :, None] < 0), -1
    )

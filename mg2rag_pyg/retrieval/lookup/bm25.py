"""BM25 on the graph's postings."""

import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from ...graph.ragged import expand
from ...graph.schema import CHUNK, posting_stride
from ..queries import Words


class Postings:
    """One entry for each term in each chunk, on a device. Posting -1 has no weight and no sentences."""

    def __init__(self, graph: HeteroData, device: torch.device) -> None:
        self.stride = posting_stride(graph[CHUNK].num_nodes)
        self.key = graph.posting_key.to(device)
        self.weight, self.sentences = graph.posting_weight.to(device), graph.posting_sentences.to(device)

    def bm25(self, words: Words, term_weight: Tensor) -> Tensor:
        """[B, C] Σₜ term_weight[b, t] × the saturated frequency of t in the chunk. With idf, that is BM25."""
        first, count, shift = words.postings
        term, posting = expand(first, count, words.num_postings)
        # In float64, so that the order in which a GPU adds is lost in the result.
        scores = term_weight.new_zeros(len(term_weight), self.stride, dtype=torch.float64)
        if not posting.is_cpu:  # the padding adds zeros, spread out so that they do not queue for one cell
            posting = posting % len(self.key)
        cell = self.key[posting] + shift[term]
        value = self.weight[posting] * term_weight.double().flatten()[term]
        scores.view(-1).index_add_(0, cell if cell.is_cpu else cell % scores.numel(), value)
        return scores[:, :-1].float()

    def find(self, chunk: Tensor, terms: Tensor) -> Tensor:
        """[B, K, T] the posting of each of `terms` [B, T] in each `chunk` [B, K], or -1."""
        key = torch.add(chunk[:, :, None], terms[:, None], alpha=self.stride)
        posting = torch.searchsorted(self.key, key)
        return posting.masked_fill_(self.key[posting] != key, -1)

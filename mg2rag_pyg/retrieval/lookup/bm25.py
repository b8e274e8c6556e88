"""BM25 on the graph's postings."""

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from ...graph.ragged import expand
from ...graph.schema import CHUNK, posting_stride
from ...nn.mass import Mass
from ...nn.scratch import Scratch, distinct
from ..queries import Words

ALL_CHUNKS = 10_000  # up to this many, a CPU too scores them all


class Postings:
    """One entry for each term in each chunk, on a device. Posting -1 has no weight and no sentences."""

    def __init__(self, graph: HeteroData, device: torch.device) -> None:
        self.stride = posting_stride(graph[CHUNK].num_nodes)
        self.key = graph.posting_key.to(device)
        self.weight, self.sentences = graph.posting_weight.to(device), graph.posting_sentences.to(device)
        self._scratch = Scratch(self.stride)

    def bm25(
        self, words: Words, term_weight: Tensor, k: int, allowed: Tensor | None, also: Tensor | None = None
    ) -> Mass:
        """Σₜ term_weight[b, t] × the saturated frequency of t in the chunk. With idf, that is BM25.

        The result holds each query's best k of the `allowed` [C] chunks, and the chunks `also` [B, A].
        Others may be left out. Sums are in float64, so that the order of adding is lost in the result.
        """
        if not self.key.is_cpu or self.stride <= ALL_CHUNKS:
            return Mass(self._of_all_chunks(words, term_weight))
        first, count = words.postings[:2].view(2, *words.terms.shape).numpy()
        wanted = (words.terms[:, :0] if also is None else also.clamp_min(0)).numpy()
        queries = zip(first, count, term_weight.detach().double().numpy(), wanted, strict=True)
        return Mass.from_rows([self._of_best_chunks(*query, k, allowed) for query in queries])

    def _of_all_chunks(self, words: Words, term_weight: Tensor) -> Tensor:
        first, count, shift = words.postings
        term, posting = expand(first, count, words.num_postings)
        scores = term_weight.new_zeros(len(term_weight), self.stride, dtype=torch.float64)
        if not posting.is_cpu:  # the padding adds zeros, spread out so that they do not queue for one cell
            posting = posting % len(self.key)
        cell = self.key.take(posting) + shift.take(term)
        value = self.weight.take(posting) * term_weight.double().take(term)
        scores.view(-1).index_add_(0, cell if cell.is_cpu else cell % scores.numel(), value)
        return scores[:, :-1].float()

    def _of_best_chunks(
        self,
        first: np.ndarray,
        count: np.ndarray,
        term_weight: np.ndarray,
        also: np.ndarray,
        k: int,
        allowed: Tensor | None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """(ascending chunks, their scores) for one query, from the postings of its terms alone."""
        key, weight, lists = self.key.numpy(), self.weight.numpy(), []
        with self._scratch.borrow() as total:
            for start, end, own in zip(first.tolist(), (first + count).tolist(), term_weight, strict=True):
                lists.append(key[start:end] - key[start] // self.stride * self.stride)
                np.add.at(total, lists[-1], weight[start:end] * own)
            chunk = np.concatenate(lists)
            score = total.take(chunk).astype(np.float32)
            if allowed is not None:
                score *= allowed.numpy().take(chunk)
            enough = k * len(lists)  # a chunk stands once in each list at most
            least = np.partition(score, -enough)[-enough] if enough < len(score) else 0
            kept = distinct(np.concatenate([chunk.compress(score >= least), also]))
            found = kept, total.take(kept)
            total[chunk] = 0
        return found

    def find(self, chunk: Tensor, terms: Tensor) -> Tensor:
        """[B, K, T] the posting of each of `terms` [B, T] in each `chunk` [B, K], or -1."""
        key = torch.add(chunk[:, :, None], terms[:, None], alpha=self.stride)
        posting = torch.searchsorted(self.key, key)
        return posting.masked_fill_(self.key.take(posting) != key, -1)

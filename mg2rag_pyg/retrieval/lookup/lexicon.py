"""A question's words as the graph's terms and entities. This is tokenisation, so it runs on the host."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from torch_geometric.data import HeteroData

from ...documents.words import split_words, word_keys
from ...graph.names import NameMatcher, outermost
from ...graph.schema import CHUNK, Role, posting_stride

MAX_TERMS, MAX_NAMES = 256, 8
_TERM_STEP = 16  # static shapes have a multiple of this many terms


class Tokens(NamedTuple):
    """[words] each: a word's question, and its `word_keys`."""

    question: np.ndarray
    key: np.ndarray
    stem: np.ndarray
    capital: np.ndarray
    num_questions: int

    @classmethod
    def of(cls, texts: Sequence[str]) -> "Tokens":
        words = [split_words(text) for text in texts]
        keys = np.array([word_keys(word) for own in words for word in own], np.int64).reshape(-1, 3)
        key, stem, capital = keys.T
        return cls(np.arange(len(texts)).repeat(list(map(len, words))), key, stem, capital, len(texts))


class Terms:
    """The graph's BM25 terms. `idf` is Lucene's inverse document frequency, with a last 0 for term -1."""

    def __init__(self, graph: HeteroData) -> None:
        self.key, self.ptr = graph.term_key.cpu().numpy(), graph.term_ptr.cpu().numpy()
        chunks, frequency = graph[CHUNK].num_nodes, np.diff(self.ptr)
        self.frequency, self.stride = np.append(frequency, 0), posting_stride(chunks)
        self.idf = np.append(np.log1p((chunks - frequency + 0.5) / (frequency + 0.5)), 0)
        self.rarest = self.idf.max()

    def find(self, tokens: Tokens, static: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """`Words.terms`, `term_share` and `postings`.

        With `static`, they are padded to a few sizes, and so is the number of postings: a last term of no
        weight takes up the slack. Batches of one size then mostly have the same shapes.
        """
        slot = self.key.searchsorted(tokens.stem)
        known = slot < len(self.key)
        known[known] = self.key[slot[known]] == tokens.stem[known]
        count, term = tokens.num_questions, slot[known]
        terms = _rows(tokens.question[known], term, self.frequency[term], count, MAX_TERMS)
        if static:
            terms = _widen(terms, (terms.shape[1] // _TERM_STEP + 1) * _TERM_STEP)
        # A word that no chunk holds is part of the question too, as much as the rarest word that one does.
        unknown = np.bincount(tokens.question, ~known & (tokens.stem != 0), count) * self.rarest
        share = self.idf[terms] / (self.idf[terms].sum(1) + unknown + 1e-9)[:, None]
        shift = (np.arange(count)[:, None] - terms) * self.stride
        postings = np.stack([self.ptr[terms], self.frequency[terms], shift]).reshape(3, -1)
        if static:
            total = int(postings[1].sum())
            postings[1, -1] = (1 << total.bit_length()) - total
        return terms, share.astype(np.float32), postings


class Names:
    """The entities that a question may name. `key` and `role` [E] are each entity's, the role its highest."""

    def __init__(self, key: np.ndarray, role: np.ndarray) -> None:
        self.role, self.entities = role, np.flatnonzero(role >= Role.NAME)
        self.matcher = NameMatcher(key[self.entities])

    def find(self, tokens: Tokens, static: bool) -> np.ndarray:
        """`Words.names`, the longest first."""
        question, key, stem, capital, count = tokens
        start, length, slot = self.matcher.find(key, question)
        entity = self.entities[slot]
        # Capitals mark names, if the writer used any past the first word. If not, any topic may be meant.
        first = np.diff(question, prepend=-1) != 0
        cased = np.bincount(question, capital * ~first * (stem != 0), count) > 0
        topic = self.role[entity] >= Role.ALIAS
        plausible = np.where(
            cased[question[start]],
            ((capital[start] & capital[start + length - 1]) > 0) | (topic & (length > 2 - capital[start])),
            (length > 1) | topic | (capital[start] > 0),
        )
        kept = np.flatnonzero(plausible)[outermost(start[plausible], length[plausible])]
        names = _rows(question[start[kept]], entity[kept], -length[kept], count, MAX_NAMES)
        return _widen(names, MAX_NAMES) if static else names


def _rows(row: np.ndarray, item: np.ndarray, order: np.ndarray, count: int, limit: int) -> np.ndarray:
    """Each row's first `limit` distinct items, by ascending `order`."""
    ranked = np.lexsort((item, order, row))
    row, item = row[ranked], item[ranked]
    new = (np.diff(row, prepend=-1) != 0) | (np.diff(item, prepend=-1) != 0)
    row, item = row[new], item[new]
    column = np.arange(len(row)) - row.searchsorted(row)
    table = np.full((count, column.max(initial=0) + 1), -1)
    table[row, column] = item
    return table[:, :limit]


def _widen(table: np.ndarray, width: int) -> np.ndarray:
    return np.pad(table, ((0, 0), (0, width - table.shape[1])), constant_values=-1)

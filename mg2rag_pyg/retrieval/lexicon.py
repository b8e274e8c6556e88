"""A question's words as the graph's terms and entities. This is tokenisation, so it runs on the host."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from ..documents.words import split_words, word_keys
from ..graph import Graph
from ..graph.graph import ALIAS, NAME
from ..graph.names import NameMatcher, outermost

MAX_TERMS, MAX_NAMES = 256, 8


class Lexicon:
    def __init__(self, graph: Graph) -> None:
        self.term_key, self.term_ptr, self.entity_key, self.entity_role = (
            tensor.cpu().numpy()
            for tensor in (graph.term_key, graph.term_ptr, graph.entity_key, graph.entity_role)
        )

    @cached_property
    def _names(self) -> tuple[np.ndarray, NameMatcher]:
        named = np.flatnonzero(self.entity_role >= NAME)
        return named, NameMatcher(self.entity_key[named])

    def link(self, texts: Sequence[str]) -> tuple[Tensor, Tensor]:
        """Each text's distinct terms [B, T], rarest first, and the entities that it names [B, N]; -1 pads."""
        words = [(row, *word_keys(word)) for row, text in enumerate(texts) for word in split_words(text)]
        row, key, stem, capital = np.array(words, np.int64).reshape(-1, 4).T
        slot = self.term_key.searchsorted(stem)
        known = np.flatnonzero(slot < len(self.term_key))
        known = known[self.term_key[slot[known]] == stem[known]]
        term = slot[known]
        terms = _rows(row[known], term, self.term_ptr[term + 1] - self.term_ptr[term], len(texts), MAX_TERMS)

        named, matcher = self._names
        start, length, slot = matcher.find(key, row)
        entity = named[slot]
        # Capitals mark names, if the writer used any past the first word. If not, any topic may be meant.
        first = np.diff(row, prepend=-1) != 0
        cased = np.bincount(row, capital * ~first * (stem != 0), len(texts)) > 0
        topic = self.entity_role[entity] >= ALIAS
        plausible = np.where(
            cased[row[start]],
            ((capital[start] & capital[start + length - 1]) > 0) | (topic & (length > 2 - capital[start])),
            (length > 1) | topic | (capital[start] > 0),
        )
        kept = np.flatnonzero(plausible)[outermost(start[plausible], length[plausible])]
        return terms, _rows(row[start[kept]], entity[kept], -length[kept], len(texts), MAX_NAMES)


def _rows(row: np.ndarray, item: np.ndarray, order: np.ndarray, count: int, limit: int) -> Tensor:
    """Each row's first `limit` distinct items, by ascending `order`."""
    ranked = np.lexsort((item, order, row))
    row, item = row[ranked], item[ranked]
    new = (np.diff(row, prepend=-1) != 0) | (np.diff(item, prepend=-1) != 0)
    row, item = row[new], item[new]
    column = np.arange(len(row)) - row.searchsorted(row)
    table = np.full((count, column.max(initial=0) + 1), -1)
    table[row, column] = item
    return torch.from_numpy(table[:, :limit])

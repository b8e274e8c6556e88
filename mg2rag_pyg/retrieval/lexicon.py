"""A question's words as the graph's terms and entities. This is tokenisation, so it runs on the host."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..documents.words import split_words, word_keys
from ..graph import Graph
from ..graph.graph import ALIAS, NAME
from ..graph.names import NameMatcher, outermost

MAX_TERMS, MAX_NAMES = 256, 8


class Words(NamedTuple):
    """A batch of questions. Ids pad with -1."""

    terms: Tensor  # [B, T] distinct, rarest first
    term_share: Tensor  # [B, T] of the question's idf
    names: Tensor  # [B, N] the entities that it names
    postings: int  # the total length of the terms' posting lists, so that the device need not be asked


class Lexicon:
    def __init__(self, graph: Graph) -> None:
        self.term_key, self.entity_key, self.entity_role = (
            tensor.cpu().numpy() for tensor in (graph.term_key, graph.entity_key, graph.entity_role)
        )
        # Each ends in a 0, for term -1.
        self.frequency = np.append(graph.term_ptr.diff().cpu().numpy(), 0)
        self.idf = np.append(graph.term_idf.double().cpu().numpy(), 0)
        self.rarest = self.idf.max()

    @cached_property
    def _names(self) -> tuple[np.ndarray, NameMatcher]:
        named = np.flatnonzero(self.entity_role >= NAME)
        return named, NameMatcher(self.entity_key[named])

    def link(self, texts: Sequence[str]) -> Words:
        words = [(row, *word_keys(word)) for row, text in enumerate(texts) for word in split_words(text)]
        row, key, stem, capital = np.array(words, np.int64).reshape(-1, 4).T
        slot = self.term_key.searchsorted(stem)
        known = slot < len(self.term_key)
        known[known] = self.term_key[slot[known]] == stem[known]
        terms = _rows(row[known], slot[known], self.frequency[slot[known]], len(texts), MAX_TERMS)
        # A word that no chunk holds is part of the question too, as much as the rarest word that one does.
        idf = self.idf[terms]
        unknown = np.bincount(row, ~known & (stem != 0), len(texts)) * self.rarest
        share = idf / (idf.sum(1) + unknown + 1e-9)[:, None]
        names = self._named(row, key, stem, capital, len(texts))
        postings = int(self.frequency[terms].sum())
        return Words(torch.tensor(terms), torch.tensor(share).float(), torch.tensor(names), postings)

    def _named(
        self, row: np.ndarray, key: np.ndarray, stem: np.ndarray, capital: np.ndarray, count: int
    ) -> np.ndarray:
        named, matcher = self._names
        start, length, slot = matcher.find(key, row)
        entity = named[slot]
        # Capitals mark names, if the writer used any past the first word. If not, any topic may be meant.
        first = np.diff(row, prepend=-1) != 0
        cased = np.bincount(row, capital * ~first * (stem != 0), count) > 0
        topic = self.entity_role[entity] >= ALIAS
        plausible = np.where(
            cased[row[start]],
            ((capital[start] & capital[start + length - 1]) > 0) | (topic & (length > 2 - capital[start])),
            (length > 1) | topic | (capital[start] > 0),
        )
        kept = np.flatnonzero(plausible)[outermost(start[plausible], length[plausible])]
        return _rows(row[start[kept]], entity[kept], -length[kept], count, MAX_NAMES)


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

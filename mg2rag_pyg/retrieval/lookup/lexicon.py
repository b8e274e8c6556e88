"""A question's words as the graph's terms and entities. This is tokenisation, so it runs on the host."""

import struct
from collections.abc import Sequence
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from ...documents.literals import question_terms
from ...documents.words import split_words, word_keys
from ...graph.names import NameMatcher, outermost
from ...graph.namings import Words
from ...graph.schema import CHUNK, ENTITY, Naming, Role, posting_stride
from ...nn.scratch import changes

MAX_TERMS, MAX_NAMES = 256, 8
_TERM_STEP = 16  # static shapes have a multiple of this many terms


class Tokens(NamedTuple):
    """[words] each: a word's question, its `word_keys`, and whether it has a capital past its first."""

    question: np.ndarray
    key: np.ndarray
    stem: np.ndarray
    capital: np.ndarray
    upper: np.ndarray
    texts: Sequence[str]

    @classmethod
    def of(cls, texts: Sequence[str]) -> "Tokens":
        words = list(map(split_words, texts))
        packed = b"".join(map(_packed, chain.from_iterable(words)))
        key, stem, capital, upper = np.frombuffer(packed, np.int64).reshape(-1, 4).T
        question = np.arange(len(texts)).repeat(list(map(len, words)))
        return cls(question, key, stem, capital > 0, upper > 0, texts)

    @property
    def cased(self) -> np.ndarray:
        """[questions] whether the writer used a capital past the first word."""
        later = ~changes(self.question)
        return np.bincount(self.question, self.capital & later & (self.stem != 0), len(self.texts)) > 0


@lru_cache(maxsize=1 << 16)
def _packed(word: str) -> bytes:
    """A word's columns of `Tokens`. Joining bytes is many times as fast as making an array of tuples."""
    return struct.pack("4q", *word_keys(word), word[1:] != word[1:].lower())


class Terms:
    """The graph's BM25 terms. `idf` is Lucene's inverse document frequency, with a last 0 for term -1."""

    def __init__(self, graph: HeteroData) -> None:
        self.key, self.ptr = graph.term_key.cpu().numpy(), graph.term_ptr.cpu().numpy()
        chunks, frequency = graph[CHUNK].num_nodes, np.diff(self.ptr)
        self.frequency, self.stride = np.append(frequency, 0), posting_stride(chunks)
        self.idf = np.append(np.log1p((chunks - frequency + 0.5) / (frequency + 0.5)), 0)
        self.rarest = self.idf.max()
        self.literals = "term_literals" in graph and bool(graph.term_literals.all())

    def lookup(self, stem: np.ndarray) -> np.ndarray:
        """The term of each stem, or -1."""
        if not len(self.key):
            return np.full(len(stem), -1)
        slot = self.key.searchsorted(stem)
        return np.where(self.key.take(slot, mode="clip") == stem, slot, -1)

    def _stems(self, tokens: Tokens) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """(question, stem, whether the question has it for certain)."""
        if not self.literals:
            return tokens.question, tokens.stem, tokens.stem != 0
        lists = [stems for text in tokens.texts for stems in question_terms(text)]  # certain, guessed, ...
        place = np.arange(len(lists)).repeat(list(map(len, lists)))
        return place >> 1, np.fromiter(chain.from_iterable(lists), np.int64), place & 1 == 0

    def find(self, tokens: Tokens, static: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """`Words.terms`, `term_share` and `postings`.

        With `static`, they are padded to a few sizes, and so is the number of postings: a last term of no
        weight takes up the slack. Batches of one size then mostly have the same shapes.
        """
        (question, stem, certain), count = self._stems(tokens), len(tokens.texts)
        term = self.lookup(stem)
        known = term >= 0
        terms = _rows(question[known], term[known], self.frequency[term[known]], count, MAX_TERMS)
        if static:
            terms = _widen(terms, (terms.shape[1] // _TERM_STEP + 1) * _TERM_STEP)
        # A word that no chunk holds is part of the question too, as much as the rarest word that one does.
        unknown = np.bincount(question, ~known & certain, count) * self.rarest
        idf = self.idf[terms]
        share = idf / (idf.sum(1) + unknown + 1e-9)[:, None]
        shift = (np.arange(count)[:, None] - terms) * self.stride
        postings = np.array([self.ptr[terms], self.frequency[terms], shift]).reshape(3, -1)
        if static:
            total = int(postings[1].sum())
            postings[1, -1] = (1 << total.bit_length()) - total
        return terms, share.astype(np.float32), postings


def name_dictionary(graph: HeteroData, role: np.ndarray) -> list[Tensor]:
    """The entities that a question may name: by their own names, or by the namings that documents state.

    It has four columns: the ascending key of the words, the entity, the `Naming`, and whether the words are
    everyday ones. `role` [E] is each entity's highest role.
    """
    entity = np.flatnonzero(role >= Role.NAME)
    key = graph[ENTITY].key.cpu().numpy()[entity]
    columns = [key, entity, np.full(len(key), Naming.TOPIC, np.int8), np.zeros(len(key), bool)]
    if "naming_key" in graph:
        stated = np.zeros(len(graph.naming_key), bool)
        stated[graph.stated_naming.cpu().numpy()] = True
        more = [graph[f"naming_{name}"].cpu().numpy() for name in ("key", "entity", "kind", "everyday")]
        own_name = np.isin(more[2], (Naming.TOPIC, Naming.RARE))  # which the entity's key stands for
        usable = stated & ~own_name & (role[more[1]] >= Role.NAME)
        place = key.searchsorted(more[0][usable])
        columns = [np.insert(own, place, new[usable]) for own, new in zip(columns, more, strict=True)]
    return list(map(torch.from_numpy, columns))


class Names:
    """Finds the names of a `name_dictionary` in questions.

    Args:
        role: [E] each entity's highest role.
        chunks: [E] the number of chunks that hold it.
    """

    def __init__(
        self, dictionary: Sequence[Tensor], role: np.ndarray, chunks: np.ndarray, terms: Terms
    ) -> None:
        self.role, self.chunks, self.terms = role, chunks, terms
        key, self.entity, self.kind, self.everyday = (column.numpy() for column in dictionary)
        self.matcher = NameMatcher(key)

    def find(self, tokens: Tokens, static: bool) -> np.ndarray:
        """`Words.names`, the longest first."""
        start, length, slot = self.matcher.find(tokens.key, tokens.question)
        if not len(start):
            return np.full((len(tokens.texts), MAX_NAMES if static else 1), -1)
        meant = self._spelled_as_name(tokens, start, length, self.entity[slot])
        if (other := self.kind[slot] != Naming.TOPIC).any():
            meant[other] = self._naming_is_meant(tokens, start[other], slot[other])
        kept = np.flatnonzero(meant)[outermost(start[meant], length[meant])]
        question, entity = tokens.question[start[kept]], self.entity[slot[kept]]
        # An entity that is named twice counts once, by its longer name.
        longest = np.argsort(-length[kept], kind="stable")
        once = longest[np.unique((question << 32 | entity)[longest], return_index=True)[1]]
        names = _rows(question[once], entity[once], -length[kept][once], len(tokens.texts), MAX_NAMES)
        return _widen(names, MAX_NAMES) if static else names

    def _spelled_as_name(
        self, tokens: Tokens, start: np.ndarray, length: np.ndarray, entity: np.ndarray
    ) -> np.ndarray:
        """Capitals mark names, if the writer used any past the first word.

        If not, any topic may be meant, and any word that is a name in most of the chunks that have it.
        """
        question, stem, capital = tokens.question, tokens.stem, tokens.capital
        topic, opens = self.role[entity] >= Role.ALIAS, capital[start]
        return np.where(
            tokens.cased[question[start]],
            (opens & capital[start + length - 1]) | (topic & (length > 2 - opens)),
            (length > 1) | topic | opens | self._mostly_means(stem[start], entity),
        )

    def _mostly_means(self, stem: np.ndarray, entity: np.ndarray) -> np.ndarray:
        """Whether each entity is in at least half as many chunks as the word that may name it."""
        return 2 * self.chunks[entity] >= self.terms.frequency[self.terms.lookup(stem)]

    def _naming_is_meant(self, tokens: Tokens, start: np.ndarray, slot: np.ndarray) -> np.ndarray:
        words, kind = Words(tokens.key, tokens.capital, tokens.question), self.kind[slot]
        unusual, capital = ~self.everyday[slot], tokens.capital[start]
        marked = capital & words.beside(start, -1)[1]  # by a capital that the first word would have anyway
        usual_meaning = self._mostly_means(tokens.stem[start], self.entity[slot])
        person = usual_meaning & words.may_be_person(start) & words.stand_alone(start)
        return np.select(
            [kind == Naming.PART, kind == Naming.ACRONYM],
            [
                person & (marked | (unusual & (capital | ~tokens.cased[tokens.question[start]]))),
                tokens.upper[start] | (unusual & usual_meaning & ~marked),
            ],
            True,
        )


def _rows(row: np.ndarray, item: np.ndarray, order: np.ndarray, count: int, limit: int) -> np.ndarray:
    """Each row's first `limit` distinct items, by ascending `order`."""
    ranked = np.lexsort((item, order, row))
    row, item = row[ranked], item[ranked]
    new = changes(row << 32 | item)
    row, item = row[new], item[new]
    column = np.arange(len(row)) - row.searchsorted(row)
    table = np.full((count, column.max(initial=0) + 1), -1)
    table[row, column] = item
    return table[:, :limit]


def _widen(table: np.ndarray, width: int) -> np.ndarray:
    return np.pad(table, ((0, 0), (0, width - table.shape[1])), constant_values=-1)

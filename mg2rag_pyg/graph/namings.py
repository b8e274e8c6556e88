"""The corpus's dictionary of names: which run of words means which entity, and which documents say so."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..documents.words import word_keys
from ..extraction.schema import Naming, Role
from .arrays import Pairs, number
from .columns import Items

_LOWER_CASE_USES = 8
_NOT_BEFORE_A_PERSON = np.array([word_keys(word)[0] for word in ("the", "a", "an", "in", "near", "our")])
_HONORIFICS = np.array([word_keys(word)[0] for word in ("mr", "mrs", "ms", "dr", "prof", "professor")])


class Namings(NamedTuple):
    """[A] each naming's `key`, ascending, `entity` and `kind`; `stated` [2, n] (naming, document) pairs."""

    key: np.ndarray
    entity: np.ndarray
    kind: np.ndarray
    stated: np.ndarray


def gather_namings(rows: pa.RecordBatch, node: np.ndarray) -> Namings:
    """Every topic's name, and the rows' other namings unless they are ambiguous."""
    entities, topics, namings = (Items.of(rows, name) for name in ("entities", "topics", "namings"))
    topic = topics.refers("entity", entities)
    topic_key = entities["key"][topic]
    clear = _unambiguous(namings, titles=topic_key[topics["role"] == Role.TITLE])
    clear &= ~_wrong_guesses(namings, Items.of(rows, "words"))
    meant, expansion = namings.refers("entity", entities), namings["kind"] == Naming.EXPANSION
    page = pc.index_in(namings["meaning"][expansion], pa.array(topic_key)).fill_null(-1).to_numpy()
    meant[expansion] = np.append(topic, -1)[page]
    clear &= meant >= 0
    keys, key = number(np.concatenate([topic_key, namings["key"][clear]]))
    entity = node[np.concatenate([topic, meant[clear]])]
    kind = np.concatenate([np.full(len(topic), Naming.TOPIC), namings["kind"][clear]])
    kind[kind == Naming.GUESS] = Naming.PART
    document = np.concatenate([topics.document, namings.document[clear]])
    distinct = Pairs.of(key, entity * len(Naming) + kind)
    stated = Pairs.of(np.arange(len(distinct.first)).repeat(distinct.counts()), document[distinct.order])
    entity, kind = np.divmod(distinct.index[1], len(Naming))
    return Namings(keys[distinct.index[0]], entity, kind.astype(np.int8), stated.index)


def _unambiguous(namings: Items, titles: np.ndarray) -> np.ndarray:
    """[n] False for a part of two people's names or one that is a title, and an acronym of two meanings."""
    key, kind, meaning = namings["key"], namings["kind"], namings["meaning"]

    def disputed(own: np.ndarray) -> np.ndarray:
        keys, slot = number(key[own])
        some_meaning = np.empty(len(keys), np.int64)
        some_meaning[slot] = meaning[own]
        return keys[np.bincount(slot, meaning[own] != some_meaning[slot], len(keys)) > 0]

    part = (kind == Naming.PART) | (kind == Naming.GUESS)
    acronym, expansion = kind == Naming.ACRONYM, kind == Naming.EXPANSION
    clear, acronyms = np.ones(len(key), bool), disputed(acronym)
    clear[part] = ~np.isin(key[part], np.concatenate([disputed(part), titles]))
    clear[acronym] = ~np.isin(key[acronym], acronyms)
    clear[expansion] = ~np.isin(meaning[expansion], acronyms)
    return clear


def _wrong_guesses(namings: Items, words: Items) -> np.ndarray:
    """[n] True for both parts of a name such as "Capitol Records", of which one is an everyday word."""
    guess = namings["kind"] == Naming.GUESS
    keys, slot = number(namings["key"][guess])
    found = pc.index_in(words["key"][~words["capital"]], pa.array(keys)).drop_null().to_numpy()
    everyday, meaning = (
        np.bincount(found, minlength=len(keys))[slot] > _LOWER_CASE_USES,
        namings["meaning"][guess],
    )
    guess[guess] = np.isin(meaning, meaning[everyday])
    return guess


class Words(NamedTuple):
    """[n] each word's `key`, whether it has a `capital`, and its `sentence`, which ascends."""

    key: np.ndarray
    capital: np.ndarray
    sentence: np.ndarray

    def beside(self, place: np.ndarray, step: int) -> tuple[np.ndarray, np.ndarray]:
        """The place of the word `step` further on, and whether the sentence has one there."""
        other = (place + step).clip(0, len(self.key) - 1)
        return other, (other == place + step) & (self.sentence[other] == self.sentence[place])

    def may_be_person(self, place: np.ndarray) -> np.ndarray:
        """Whether the word at each `place` follows no word, such as "the" or "in", that marks a thing."""
        before, has_before = self.beside(place, -1)
        return ~(has_before & (self.key[before, None] == _NOT_BEFORE_A_PERSON).any(1))

    def stand_alone(self, place: np.ndarray) -> np.ndarray:
        """Whether the word at each `place` has no capitalised neighbour, with which it would make a name."""
        (before, _), (after, has_after) = self.beside(place, -1), self.beside(place, 1)
        honoured = (self.key[before, None] == _HONORIFICS).any(1)
        continues = self.beside(place, -2)[1] & self.capital[before] & ~honoured
        return ~(continues | (has_after & self.capital[after]))

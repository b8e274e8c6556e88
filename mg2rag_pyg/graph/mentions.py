"""Which entities each sentence holds: the parser's, and those that the corpus's namings find."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..extraction.roles import CONCEPT as CONCEPT_LABEL
from ..extraction.schema import Naming
from .arrays import Pairs
from .columns import Items
from .names import NameMatcher, outermost
from .namings import Namings, Words, gather_namings
from .schema import Role

_RARE = 8  # documents. A title that more of them have in lower case is an everyday phrase there
_EVERYDAY = 2  # and so is a first name or an acronym that this many have in lower case
_PLACE = 3  # and a word is a place where the parser says so, if it says so in this many
_PLACES = ["GPE", "LOC", "NORP", "LANGUAGE"]


class Mentions(NamedTuple):
    """[n] each. `parsed` is False where only a naming found it. `tables` go into the graph as they are."""

    sentence: np.ndarray
    entity: np.ndarray
    role: np.ndarray
    parsed: np.ndarray
    tables: dict[str, np.ndarray]


class _Parsed:
    """The parser's mentions, to be looked up."""

    def __init__(self, rows: pa.RecordBatch, node: np.ndarray, entity_key: np.ndarray) -> None:
        sentences, entities, mentions = (Items.of(rows, n) for n in ("sentences", "entities", "mentions"))
        own, label = mentions.refers("entity", entities), entities.values.field("label")
        concept = np.asarray(pc.equal(label, CONCEPT_LABEL))[own]
        self.sentence, self.entity, self.keys = mentions.refers("sentence", sentences), node[own], entity_key
        self.role = np.where(concept, np.int8(Role.CONCEPT), np.int8(Role.NAME))
        pairs = self.sentence << 32 | self.entity
        order = pairs.argsort(kind="stable")
        self._pairs = np.append(pairs[order], np.iinfo(np.int64).max)
        self._roles = np.append(self.role[order], np.int8(-1))
        place = np.asarray(pc.is_in(label, pa.array(_PLACES, label.type)))
        place &= np.bincount(node[place], minlength=len(entity_key))[node] >= _PLACE
        self.is_place = np.append(place[own[order]], False)

    def find(self, sentence: np.ndarray, entity: np.ndarray) -> np.ndarray:
        """The position of each pair, or -1."""
        slot = self._pairs.searchsorted(pair := sentence << 32 | entity)
        return np.where(self._pairs[slot] == pair, slot, -1)

    def find_spelled(self, sentence: np.ndarray, key: np.ndarray) -> np.ndarray:
        """The same for the entities of these names."""
        entity = self.keys.searchsorted(key).clip(max=len(self.keys) - 1)
        return np.where(self.keys[entity] == key, self.find(sentence, entity), -1)

    def role_at(self, position: np.ndarray) -> np.ndarray:
        return self._roles[position]


def find_mentions(rows: pa.RecordBatch, node: np.ndarray, entity_key: np.ndarray) -> Mentions:
    """`node` gives each of the rows' entities its node, and `entity_key` each node its name's key."""
    sentences, items = Items.of(rows, "sentences"), Items.of(rows, "words")
    words = Words(items["key"], items["capital"], items.refers("sentence", sentences))
    parsed, namings = _Parsed(rows, node, entity_key), gather_namings(rows, node)
    sentence, naming, everyday = _match(
        namings, words, parsed, sentences.document, Items.of(rows, "capitals")
    )
    role = parsed.role_at(parsed.find(sentence, namings.entity[naming]))
    learned = role < Role.NAME
    sentence, naming = sentence[learned], naming[learned]
    return Mentions(
        sentence=np.concatenate([parsed.sentence, sentence]),
        entity=np.concatenate([parsed.entity, namings.entity[naming]]),
        role=np.concatenate([parsed.role, np.full(len(naming), Role.NAME, np.int8)]),
        parsed=np.arange(len(parsed.role) + len(naming)) < len(parsed.role),
        tables={
            "naming_key": namings.key,
            "naming_entity": namings.entity,
            "naming_kind": namings.kind,
            "naming_everyday": everyday,
            "stated_naming": namings.stated[0],
            "stated_document": namings.stated[1],
            "learned_sentence": sentence,
            "learned_naming": naming,
            "learned_parsed": role[learned] >= 0,
        },
    )


def _match(
    namings: Namings, words: Words, parsed: _Parsed, sentence_document: np.ndarray, capitals: Items
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(sentence, naming) wherever a naming is meant, and [A] whether its words are everyday ones too.

    Other documents count only against a match, so that none that is found is owed to them.
    """
    start, length, naming = NameMatcher(namings.key).find(words.key, words.sentence)
    kind, sentence, capital = namings.kind[naming], words.sentence[start], words.capital[start]
    cased = np.zeros(len(sentence_document), bool)  # where the writer uses capitals at all
    cased[words.sentence[words.capital]] = True
    plain = ~capital & cased[sentence] & (kind != Naming.TOPIC)
    uses = Pairs.of(naming[plain], sentence_document[sentence[plain]]).index[0]
    limit = np.where(namings.kind == Naming.RARE, _RARE + 1, _EVERYDAY)
    everyday = np.bincount(uses, minlength=len(limit)) >= limit

    meant = np.select(
        [kind == Naming.TOPIC, kind == Naming.RARE],
        [capital | (length > 2), ~capital & ~everyday[naming]],
        True,
    )
    short = np.flatnonzero((kind == Naming.PART) | (kind == Naming.ACRONYM))
    place, unusual = start[short], ~everyday[naming[short]]
    mention = parsed.find_spelled(sentence[short], namings.key[naming[short]])
    named = parsed.role_at(mention) == Role.NAME
    # Any word has a capital at the start of a sentence, and none has where the writer uses none.
    written_as_name = np.where(
        capital[short], named | unusual | words.beside(place, -1)[1], unusual & ~cased[sentence[short]]
    )
    person = words.may_be_person(place) & (named | words.stand_alone(place)) & ~parsed.is_place[mention]
    # Keys are hashes, so a key plus a document's number stands for the pair.
    in_document = namings.key[naming[short]] + sentence_document[sentence[short]]
    acronym = np.where(
        capital[short], np.isin(in_document, capitals["key"] + capitals.document), written_as_name
    )
    meant[short] = np.where(kind[short] == Naming.ACRONYM, acronym, written_as_name & person)

    kept = np.flatnonzero(meant)[outermost(start[meant], length[meant])]
    return sentence[kept], naming[kept], everyday

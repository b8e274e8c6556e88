"""Which entities each sentence and chunk holds: the parser's, and topics wherever they are named."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..extraction.roles import CONCEPT as CONCEPT_LABEL
from .columns import Items
from .names import NameMatcher, outermost
from .schema import Role


class Mentions(NamedTuple):
    """[n] each. `parsed` is False where the name is known only because some document has it as a topic."""

    sentence: np.ndarray
    entity: np.ndarray
    role: np.ndarray
    parsed: np.ndarray


def find_mentions(rows: pa.RecordBatch, node: np.ndarray, entity_key: np.ndarray) -> Mentions:
    """`node` gives each of the rows' entities its node, and `entity_key` each node its name's key."""
    sentences, entities, mentions, topics, words = (
        Items.of(rows, name) for name in ("sentences", "entities", "mentions", "topics", "words")
    )
    word_sentence = words.refers("sentence", sentences)
    known = np.unique(node[topics.refers("entity", entities)])
    start, length, slot = NameMatcher(entity_key[known]).find(words["key"], word_sentence)
    plausible = np.flatnonzero((length > 2) | words["capital"][start])
    matched = plausible[outermost(start[plausible], length[plausible])]

    parsed = mentions.refers("entity", entities)
    concept = pc.equal(entities.values.field("label"), CONCEPT_LABEL).to_numpy(zero_copy_only=False)
    role = np.full(len(parsed) + len(matched), Role.NAME, np.int8)
    role[: len(parsed)][concept[parsed]] = Role.CONCEPT
    return Mentions(
        sentence=np.concatenate([mentions.refers("sentence", sentences), word_sentence[start[matched]]]),
        entity=np.concatenate([node[parsed], known[slot[matched]]]),
        role=role,
        parsed=np.arange(len(role)) < len(parsed),
    )

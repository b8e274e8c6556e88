"""The graph of all documents' extractions: deterministic, vectorised, and with no model."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch

from ..extraction.roles import CONCEPT as CONCEPT_LABEL
from .columns import LEVELS, Items, vector_tables
from .graph import ALIAS, CONCEPT, NAME, SENTENCE_BITS, TITLE, Graph
from .names import NameMatcher, outermost

_K1, _B = 1.2, 0.75  # BM25

Arrays = dict[str, np.ndarray]


def assemble(rows: pa.RecordBatch, joint: bool) -> Graph:
    """`rows` follow `extraction.schema.SCHEMA`, sorted by id. `joint`: whether to use their joint vectors."""
    chunks, sentences, entities, images, regions = (Items.of(rows, level) for level in LEVELS)
    words, placements, groundings = (Items.of(rows, name) for name in ("words", "placements", "groundings"))
    sentence_chunk = sentences.refers("chunk", chunks)
    position = np.arange(len(sentences)) - np.flatnonzero(np.diff(sentence_chunk, prepend=-1))[sentence_chunk]
    sentence_bit = (1 << position % SENTENCE_BITS).astype(np.int32)
    word_sentence = words.refers("sentence", sentences)

    # Entities with the same name are one node, shown under the first spelling.
    entity_key, node = _number(entities["key"])
    entity_row = np.empty(len(entity_key), np.int64)
    entity_row[node[::-1]] = np.arange(len(node))[::-1]
    grounded = groundings.refers("region", regions), node[groundings.refers("entity", entities)]
    grounding_index, order, first = _pairs(*grounded)
    placed = placements.refers("chunk", chunks), placements.refers("image", images)
    arrays = {
        "chunk_document": chunks.document,
        "sentence_chunk": sentence_chunk,
        "image_document": images.document,
        "region_image": regions.refers("image", images),
        "entity_key": entity_key,
        "entity_row": entity_row,
        "placement_index": _pairs(*placed)[0],
        "grounding_index": grounding_index,
        "grounding_confidence": groundings["confidence"][order[first]],
        **_relations(rows, node),
        **_contexts(rows, node, entity_key, word_sentence, sentence_chunk, sentence_bit),
        **_postings(rows, sentence_chunk[word_sentence], sentence_bit[word_sentence]),
    }
    return Graph(**{name: torch.from_numpy(a) for name, a in arrays.items()}, **vector_tables(rows, joint))


def _number(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct keys, ascending, and each key's position among them. Hashing is faster than sorting."""
    encoded = pa.array(keys).dictionary_encode()
    distinct, rank = np.unique(encoded.dictionary.to_numpy(), return_inverse=True)
    return distinct, rank[encoded.indices.to_numpy()]


def _pairs(row: np.ndarray, column: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct pairs [2, n], ascending; the order that sorts the input; where each pair starts in it."""
    key = row.astype(np.int64) << 32 | column
    order = key.argsort()
    key = key[order]
    new = np.ones(len(key), bool)
    np.not_equal(key[1:], key[:-1], out=new[1:])
    pairs = key[new] >> np.array([[32], [0]])
    pairs &= 0xFFFFFFFF
    return pairs, order, np.flatnonzero(new)


def _relations(rows: pa.RecordBatch, node: np.ndarray) -> Arrays:
    relations, entities = Items.of(rows, "relations"), Items.of(rows, "entities")
    head, tail = (node[relations.refers(end, entities)] for end in ("head", "tail"))
    index, _, first = _pairs(np.minimum(head, tail), np.maximum(head, tail))
    return {"relation_index": index, "relation_count": np.diff(first, append=len(head)).astype(np.float32)}


def _contexts(
    rows: pa.RecordBatch,
    node: np.ndarray,
    entity_key: np.ndarray,
    word_sentence: np.ndarray,
    sentence_chunk: np.ndarray,
    sentence_bit: np.ndarray,
) -> Arrays:
    """Which entities each sentence and chunk holds: the parser's, and topics wherever they are named."""
    chunks, sentences, entities, mentions, topics, words = (
        Items.of(rows, name) for name in ("chunks", "sentences", "entities", "mentions", "topics", "words")
    )
    topic = node[topics.refers("entity", entities)]
    known = np.unique(topic)
    start, length, slot = NameMatcher(entity_key[known]).find(words["key"], word_sentence)
    capital = words["capital"]
    plausible = np.flatnonzero((length > 2) | capital[start])
    matched = plausible[outermost(start[plausible], length[plausible])]

    parsed = mentions.refers("entity", entities)
    concept = pc.equal(entities.values.field("label"), CONCEPT_LABEL).to_numpy(zero_copy_only=False)
    sentence = np.concatenate([mentions.refers("sentence", sentences), word_sentence[start[matched]]])
    entity = np.concatenate([node[parsed], known[slot[matched]]])
    role = np.concatenate([np.where(concept[parsed], CONCEPT, NAME), np.full(len(matched), NAME)])

    # Every chunk of a document is about its topics.
    count = topics.per_item(np.diff(chunks.first))
    about = np.arange(count.sum()) + (topics.per_item(chunks.first[1:]) - count.cumsum()).repeat(count)
    index, order, first = _pairs(
        np.concatenate([sentence_chunk[sentence], about]), np.concatenate([entity, topic.repeat(count)])
    )
    role = np.concatenate([role, np.maximum(TITLE - topics["kind"], ALIAS).repeat(count)]).astype(np.int8)
    bit = np.concatenate([sentence_bit[sentence], np.zeros(len(about), np.int32)])
    context_role = np.maximum.reduceat(role[order], first)
    entity_role = np.zeros(len(entity_key), np.int8)
    np.maximum.at(entity_role, index[1], context_role)
    return {
        "mention_index": _pairs(sentence, entity)[0],
        "context_index": index,
        "context_role": context_role,
        "context_sentences": np.bitwise_or.reduceat(bit[order], first),
        "entity_role": entity_role,
    }


def _postings(rows: pa.RecordBatch, word_chunk: np.ndarray, word_bit: np.ndarray) -> Arrays:
    """BM25 over each chunk's title, heading and text."""
    chunks, words, context = (Items.of(rows, name) for name in ("chunks", "words", "context"))
    kept = np.flatnonzero(words["term"])
    term_key, term = _number(np.concatenate([words["term"][kept], context["term"]]))
    chunk = np.concatenate([word_chunk[kept], context.refers("chunk", chunks)])
    bit = np.concatenate([word_bit[kept], np.zeros(len(context), np.int32)])
    index, order, first = _pairs(term, chunk)
    count = np.diff(first, append=len(order))
    length = np.bincount(chunk, minlength=len(chunks)) * (len(chunks) / max(len(chunk), 1))
    return {
        "term_key": term_key,
        "term_ptr": index[0].searchsorted(np.arange(len(term_key) + 1)),
        "posting_key": index[0] * len(chunks) + index[1],
        "posting_weight": (count / (count + _K1 * (1 - _B + _B * length[index[1]]))).astype(np.float32),
        "posting_sentences": np.bitwise_or.reduceat(bit[order], first),
    }

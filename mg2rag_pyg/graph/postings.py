"""BM25's postings, over each chunk's title, heading and text."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from .arrays import Pairs, number
from .columns import Items, sentence_places
from .schema import SENTENCE_BITS, posting_stride

_K1, _B = 1.2, 0.75
_BLOCK = 8192  # documents whose words are counted at a time


class _Counts(NamedTuple):
    """The postings of a block of documents, by term and then by chunk, which are numbered within it."""

    term_key: np.ndarray  # [terms] ascending
    frequency: np.ndarray  # [terms] the number of postings
    chunk: np.ndarray  # [postings]
    times: np.ndarray  # [postings] how often the chunk has the term
    sentences: np.ndarray  # [postings]
    length: np.ndarray  # [chunks] in terms


def postings(rows: pa.RecordBatch) -> dict[str, np.ndarray]:
    """The graph's `term_*` and `posting_*`. A last, empty posting is what a term that is absent reads.

    `posting_weight` is BM25's saturated term frequency, and `posting_sentences` has a bit for each of the
    chunk's sentences that holds the term. Literals add terms to a chunk, and nothing to its length.
    """
    blocks = [_count(rows[first : first + _BLOCK]) for first in range(0, max(len(rows), 1), _BLOCK)]
    term_key, terms = number(np.concatenate([block.term_key for block in blocks]))
    frequency = np.bincount(terms, np.concatenate([block.frequency for block in blocks]))
    term_ptr = np.append(0, frequency.cumsum()).astype(np.int64)
    length = np.concatenate([block.length for block in blocks])
    relative_length = length * (len(length) / max(length.sum(), 1))

    size = term_ptr[-1] + 1
    key, weight, sentences = np.empty(size, np.int64), np.zeros(size, np.float32), np.zeros(size, np.int32)
    key[-1] = np.iinfo(np.int64).max
    unfilled, first_chunk = term_ptr[:-1].copy(), 0  # each term's next free posting
    for block in blocks:
        term, chunk = term_key.searchsorted(block.term_key), first_chunk + block.chunk
        shift = unfilled[term] - (block.frequency.cumsum() - block.frequency)
        place = np.arange(len(chunk)) + shift.repeat(block.frequency)
        key[place] = term.repeat(block.frequency) * posting_stride(len(length)) + chunk
        weight[place] = block.times / (block.times + _K1 * (1 - _B + _B * relative_length[chunk]))
        sentences[place] = block.sentences
        unfilled[term] += block.frequency
        first_chunk += len(block.length)
    return {
        "term_key": term_key,
        "term_literals": np.array([not rows["literals"].null_count]),
        "term_ptr": term_ptr,
        "posting_key": key,
        "posting_weight": weight,
        "posting_sentences": sentences,
    }


def _count(rows: pa.RecordBatch) -> _Counts:
    chunks, sentences, words, context, literals = (
        Items.of(rows, name) for name in ("chunks", "sentences", "words", "context", "literals")
    )
    sentence_chunk, sentence_bit = sentence_places(rows)
    kept, place = np.flatnonzero(words["term"]), literals["place"]
    sentence = words.refers("sentence", sentences)[kept]
    term_key, term = number(np.concatenate([words["term"][kept], context["term"], literals["term"]]))
    chunk = np.concatenate(
        [sentence_chunk[sentence], context.refers("chunk", chunks), literals.refers("chunk", chunks)]
    )
    literal_bit = ((place >= 0) << place % SENTENCE_BITS).astype(np.int32)
    bit = np.concatenate([sentence_bit[sentence], np.zeros(len(context), np.int32), literal_bit])
    pairs = Pairs.of(term, chunk)
    return _Counts(
        term_key=term_key,
        frequency=np.bincount(pairs.index[0], minlength=len(term_key)),
        chunk=pairs.index[1].astype(np.int32),
        times=pairs.counts().astype(np.int32),
        sentences=pairs.reduce(np.bitwise_or, bit),
        length=np.bincount(chunk[: len(chunk) - len(literals)], minlength=len(chunks)),
    )

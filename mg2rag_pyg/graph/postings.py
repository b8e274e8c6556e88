"""BM25's postings, over each chunk's title, heading and text."""

import numpy as np
import pyarrow as pa

from .arrays import Pairs, number
from .columns import Items
from .schema import SENTENCE_BITS, posting_stride

_K1, _B = 1.2, 0.75


def postings(
    rows: pa.RecordBatch, sentence_chunk: np.ndarray, sentence_bit: np.ndarray
) -> dict[str, np.ndarray]:
    """The graph's `term_*` and `posting_*`. A last, empty posting is what a term that is absent reads.

    `posting_weight` is BM25's saturated term frequency, and `posting_sentences` has a bit for each of the
    chunk's sentences that holds the term. Literals add terms to a chunk, and nothing to its length.
    """
    chunks, sentences, words, context, literals = (
        Items.of(rows, name) for name in ("chunks", "sentences", "words", "context", "literals")
    )
    kept, place = np.flatnonzero(words["term"]), literals["place"]
    sentence = words.refers("sentence", sentences)[kept]
    term_key, term = number(np.concatenate([words["term"][kept], context["term"], literals["term"]]))
    chunk = np.concatenate(
        [sentence_chunk[sentence], context.refers("chunk", chunks), literals.refers("chunk", chunks)]
    )
    literal_bit = ((place >= 0) << place % SENTENCE_BITS).astype(np.int32)
    bit = np.concatenate([sentence_bit[sentence], np.zeros(len(context), np.int32), literal_bit])
    pairs, written = Pairs.of(term, chunk), chunk[: len(chunk) - len(literals)]
    relative_length = np.bincount(written, minlength=len(chunks)) * (len(chunks) / max(len(written), 1))
    (term, chunk), count = pairs.index, pairs.counts()
    weight = count / (count + _K1 * (1 - _B + _B * relative_length[chunk]))
    return {
        "term_key": term_key,
        "term_literals": np.array([not rows["literals"].null_count]),
        "term_ptr": term.searchsorted(np.arange(len(term_key) + 1)),
        "posting_key": np.append(term * posting_stride(len(chunks)) + chunk, np.iinfo(np.int64).max),
        "posting_weight": np.append(weight, 0).astype(np.float32),
        "posting_sentences": np.append(pairs.reduce(np.bitwise_or, bit), np.int32(0)),
    }

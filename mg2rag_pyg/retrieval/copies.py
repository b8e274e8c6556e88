"""Which chunks are copies of one passage."""

from collections import defaultdict

import numpy as np

from ..graph.columns import Items
from ..graph.schema import CHUNK, SHOWS
from ..storage.snapshot import Snapshot

_STANDS_ALONE = 8  # words from which a text means the same under any title


def find_originals(snapshot: Snapshot) -> np.ndarray:
    """[C] for each chunk, the first that is a copy of it, which is usually itself.

    Copies have the same text, but for white space, and the same images. A short text, such as "In stock",
    must also have the same title and heading.
    """
    rows, graph = snapshot.rows, snapshot.graph
    chunks, sentences, words, images = (Items.of(rows, n) for n in ("chunks", "sentences", "words", "images"))
    original = np.arange(len(chunks))

    # Only chunks whose words have the same sum of keys are read.
    word_chunk = sentences.refers("chunk", chunks)[words.refers("sentence", sentences)]
    first_word = word_chunk.searchsorted(np.arange(len(chunks) + 1))
    total = np.diff(np.append(0, words["key"].cumsum())[first_word])
    _, kind, count = np.unique(total, return_inverse=True, return_counts=True)
    suspects = np.flatnonzero(count[kind] > 1)

    shown, (chunk, image) = defaultdict(list), graph[SHOWS].edge_index.numpy()
    placed = np.isin(chunk, suspects)
    for own, digest in zip(chunk[placed].tolist(), images["digest"][image[placed]], strict=True):
        shown[own].append(digest)
    texts, titles = graph[CHUNK].text.read(suspects), graph[CHUNK].title.read(suspects)
    headings = chunks.values.field("heading").take(suspects).to_pylist()
    seen: dict[tuple[object, ...], int] = {}
    for own, text, *context in zip(suspects.tolist(), texts, titles, headings, strict=True):
        short = first_word[own + 1] - first_word[own] < _STANDS_ALONE
        passage = " ".join(text.split()), tuple(sorted(shown[own])), tuple(context) if short else None
        original[own] = seen.setdefault(passage, own)
    return original

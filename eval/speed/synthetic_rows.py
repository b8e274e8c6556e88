"""Synthetic passages, and rows for them as extraction would yield. Words and entities follow Zipf's law."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from torch import Tensor
from torch.nn.functional import normalize

from mg2rag_pyg import Document
from mg2rag_pyg.documents.words import NAME_BASE, word_keys
from mg2rag_pyg.extraction.backends.windows import window_boxes
from mg2rag_pyg.extraction.digest import document_digest
from mg2rag_pyg.extraction.schema import SCHEMA, Role

SENTENCES, WORDS, NAMES = 4, 18, 3  # sentences a document; words and two-word names a sentence
WIDTH, JOINT_WIDTH = 384, 768
COMMON, STOPS, PROPER = 50_000, 50, 2**14  # words of each kind in the vocabulary
CLUSTER, BLOCK = 50, 2_000  # documents on one subject; documents made at a time
BOXES = np.array(window_boxes(14), np.float32)


class _Vocabulary(NamedTuple):
    """Common words by rank, then the words of names."""

    spelling: pa.Array
    length: np.ndarray
    key: np.ndarray
    term: np.ndarray


@cache
def _vocabulary() -> _Vocabulary:
    words = ["the"] * STOPS + [f"w{n}" for n in range(STOPS, COMMON)] + [f"N{n}" for n in range(PROPER)]
    key, term, _ = np.array(list(map(word_keys, words)), np.int64).T
    return _Vocabulary(pa.array(words, pa.large_string()), np.array(list(map(len, words))), key, term)


def passages(numbers: range, documents: int) -> Iterator[Document]:
    """These passages of a corpus of `documents`."""
    for first in range(0, len(numbers), BLOCK):
        number = np.array(numbers[first : first + BLOCK])
        word, name = _words(number, documents)
        texts, titles = _joined(word).to_pylist(), _joined(name[:, 0]).to_pylist()
        for own, text, title in zip(number.tolist(), texts, titles, strict=True):
            yield Document(f"{own:07}", text, title, source="synthetic")


def _uniform(number: np.ndarray, count: int) -> np.ndarray:
    """[documents, count] draws from [0, 1) that depend on each document's number alone (SplitMix64)."""
    x = (number[:, None] * count + np.arange(1, count + 1)).astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        x = (x ^ x >> np.uint64(shift)) * np.uint64(factor)
    return (x >> np.uint64(11)) / 2**53


def _words(number: np.ndarray, documents: int) -> tuple[np.ndarray, np.ndarray]:
    """[n, sentences, words] the text, and [n, names, 2] the names in it.

    Every third entity from the 100th on is a document's title, and its first name.
    """
    draws = _uniform(number, SENTENCES * WORDS).reshape(len(number), SENTENCES * NAMES, -1)
    entity = (3 * (70 * documents) ** draws[..., 0]).astype(np.int64)
    entity[:, 0] = 100 + 3 * number
    repeated = np.tril(entity[:, :, None] == entity[:, None], -1).any(2)
    entity[repeated] = (1 + draws[..., 1][repeated]) * PROPER**2 // 2
    name = COMMON + np.stack([entity % PROPER, (entity // PROPER + 7919 * entity) % PROPER], 2)
    word = np.concatenate([name, (COMMON ** draws[..., 2:]).astype(np.int64)], 2)
    return word.reshape(len(number), SENTENCES, WORDS), name


def rows(window: Sequence[Document], documents: int, images: bool) -> pa.Table:
    """The rows of some passages. With `images`, each has a picture that shows its first two names."""
    number = np.array([int(document.id) for document in window])
    random = torch.Generator().manual_seed(1 + int(number[0]))
    subject = torch.randint(documents // CLUSTER + 1, (len(number),), generator=random)
    chunks = _around(_subjects(documents, WIDTH)[subject], 1, 0.8, random)
    columns = {
        **{name: [getattr(own, name) for own in window] for name in ("id", "title", "text", "source")},
        "digest": list(map(document_digest, window)),
        "metadata": ["{}"] * len(window),
        **_text_columns(*_words(number, documents)),
        "chunks_text": _vectors(chunks),
        "sentences_text": _vectors(_around(chunks[:, 0], SENTENCES, 0.5, random)),
    }
    if images:
        columns |= _picture_columns(number, _subjects(documents, JOINT_WIDTH)[subject], random)
    return pa.table({name: columns.get(name, [[]] * len(window)) for name in SCHEMA.names}, schema=SCHEMA)


def _text_columns(word: np.ndarray, name: np.ndarray) -> dict[str, pa.Array]:
    _, length, key, term = _vocabulary()
    n, names, sentence = len(word), SENTENCES * NAMES, np.arange(SENTENCES)
    size = (length[word] + 1).sum(2)
    end = size.cumsum(1) - 1
    words = {"sentence": sentence[:, None], "key": key[word], "term": term[word], "capital": word >= COMMON}
    entities = {
        "key": key[name[..., 0]] * NAME_BASE + key[name[..., 1]],
        "name": _joined(name.reshape(-1, 2)),
        "label": "PERSON",
    }
    columns = {
        "chunks": ((n,), {"start": 0, "end": end[:, -1], "page": 1, "heading": ""}),
        "sentences": (end.shape, {"chunk": 0, "start": end + 1 - size, "end": end}),
        "words": (word.shape, words),
        "context": ((n, 2), {"chunk": 0, "term": term[name[:, 0]]}),
        "entities": ((n, names), entities),
        "topics": ((n,), {"entity": 0, "role": int(Role.TITLE)}),
        "mentions": ((n, names), {"sentence": sentence.repeat(NAMES), "entity": np.arange(names)}),
        "relations": (end.shape, {"head": NAMES * sentence, "predicate": "of", "tail": NAMES * sentence + 1}),
    }
    return {column: _items(column, shape, **fields) for column, (shape, fields) in columns.items()}


def _picture_columns(number: np.ndarray, subject: Tensor, random: torch.Generator) -> dict[str, pa.Array]:
    n, image = len(number), _around(subject, 1, 0.8, random)
    sides = dict(zip(("left", "top", "right", "bottom"), BOXES.T, strict=True))
    digests = pa.array([f"{own:064x}" for own in number.tolist()])
    found = (len(BOXES) * _uniform(number, 2)).astype(np.int32)
    return {
        "images": _items("images", (n,), digest=digests, name="image 1"),
        "placements": _items("placements", (n,), image=0, chunk=0),
        "regions": _items("regions", (n, len(BOXES)), image=0, **sides),
        "groundings": _items("groundings", (n, 2), region=found, entity=np.arange(2), confidence=0.75),
        "names": _items("names", (n, 2), entity=np.arange(2)),
        "images_joint": _vectors(image),
        "regions_joint": _vectors(_around(image[:, 0], len(BOXES), 1, random)),
        "chunks_joint": _vectors(_around(subject, 1, 2, random)),
        "names_joint": _vectors(_around(subject, 2, 2, random)),
    }


@cache
def _subjects(documents: int, width: int) -> Tensor:
    """Around one direction, as an encoder's are. A subject's documents lie closer, their parts closest."""
    random = torch.Generator().manual_seed(0)
    centre = 2 * torch.randn(1, width, generator=random)
    return _around(centre, documents // CLUSTER + 1, 0.6, random)[0]


def _around(centres: Tensor, count: int, spread: float, random: torch.Generator) -> Tensor:
    """[n, count, width] points around each of the `centres` [n, width]."""
    noise = torch.randn(len(centres), count, centres.size(1), generator=random)
    return torch.add(centres[:, None], noise, alpha=spread, out=noise)


def _vectors(points: Tensor) -> pa.Array:
    return _lists(normalize(points, dim=2).half().numpy().ravel(), len(points))


def _items(column: str, shape: tuple[int, ...], **fields: Any) -> pa.Array:
    """A column of `shape[0]` lists. Each field is an Arrow array, or is broadcast to `shape`."""
    kind, arrays = SCHEMA.field(column).type.value_type, []
    for field in kind:
        values = fields[field.name]
        if isinstance(values, str):
            values = pa.repeat(values, np.prod(shape))
        elif not isinstance(values, pa.Array):
            values = pa.array(np.broadcast_to(values, shape).ravel())
        arrays.append(values.cast(field.type))
    return _lists(pa.StructArray.from_arrays(arrays, fields=list(kind)), shape[0])


def _joined(words: np.ndarray) -> pa.Array:
    """Each row's words as a string."""
    lists = _lists(_vocabulary().spelling.take(words.ravel()), len(words))
    return pc.binary_join(lists, pa.scalar(" ", pa.large_string()))


def _lists(values: pa.Array | np.ndarray, count: int) -> pa.Array:
    return pa.LargeListArray.from_arrays(np.arange(count + 1) * (len(values) // count), values)

"""Synthetic indexes: rows as extraction yields them, committed by the real writer, with no model."""

from functools import cache
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from torch import Tensor
from torch.nn.functional import normalize

from mg2rag_pyg import Index, Query
from mg2rag_pyg.documents.words import NAME_BASE, word_keys
from mg2rag_pyg.extraction import ModelConfig
from mg2rag_pyg.extraction.schema import SCHEMA, Role
from mg2rag_pyg.retrieval.queries import QueryBatch
from mg2rag_pyg.storage.manifest import Manifest
from mg2rag_pyg.storage.writer import open_writer

SENTENCES, WORDS, NAMES, WIDTH = 4, 18, 3, 384  # sentences a document; words and two-word names a sentence
COMMON, STOPS, PROPER = 50_000, 50, 2**14  # words of each kind in the vocabulary
CLUSTER, BLOCK = 50, 5_000  # documents on one subject; documents made at a time


def build(documents: int, scratch: Path) -> Path:
    """The folder of an index of this size, which is made at the first call."""
    folder = scratch / f"synthetic-{documents}"
    if not folder.exists():
        blocks = [np.arange(start, min(start + BLOCK, documents)) for start in range(0, documents, BLOCK)]
        with open_writer(folder) as writer:
            table = pa.concat_tables(_rows(numbers, documents) for numbers in blocks)
            writer.commit(table, Manifest(config=ModelConfig()))
    return folder


def questions(index: Index, count: int) -> QueryBatch:
    """Each is the first 12 words of a document, with a vector near that of its first sentence."""
    random = torch.Generator().manual_seed(1)
    document = torch.randint(len(index), (count,), generator=random)
    graph = index.retriever().graph
    texts = [graph["chunk"].text[own] for own in document.tolist()]
    near = graph.sentence_x[SENTENCES * document].float()
    vectors = normalize(near + 0.02 * torch.randn(near.shape, generator=random))
    return QueryBatch([Query(" ".join(text.split()[:12])) for text in texts], vectors)


@cache
def _vocabulary() -> tuple[pa.Array, np.ndarray, np.ndarray, np.ndarray]:
    """Each word's spelling, length, key and term: common words by rank, then the words of names."""
    words = ["the"] * STOPS + [f"w{n}" for n in range(STOPS, COMMON)] + [f"N{n}" for n in range(PROPER)]
    key, term, _ = np.array(list(map(word_keys, words)), np.int64).T
    return pa.array(words, pa.large_string()), np.array(list(map(len, words))), key, term


def _rows(number: np.ndarray, documents: int) -> pa.Table:
    """Words and entities follow Zipf's law. Every third entity from the 100th on is a document's title."""
    n, random = len(number), np.random.default_rng(number[0])
    spelling, length, key, term = _vocabulary()
    entity = (3 * (70 * documents) ** random.random((n, SENTENCES * NAMES))).astype(np.int64)
    entity[:, 0] = 100 + 3 * number
    repeated = np.tril(entity[:, :, None] == entity[:, None], -1).any(2)
    entity[repeated] = random.integers(PROPER**2 // 2, PROPER**2, repeated.sum())
    name = COMMON + np.stack([entity % PROPER, (entity // PROPER + 7919 * entity) % PROPER], 2)

    word = (COMMON ** random.random((n, SENTENCES, NAMES, WORDS // NAMES))).astype(np.int64)
    word[..., :2] = name.reshape(n, SENTENCES, NAMES, 2)
    word = word.reshape(n, SENTENCES, WORDS)
    size = (length[word] + 1).sum(2)
    end, sentence = size.cumsum(1) - 1, np.arange(SENTENCES)

    def joined(words: np.ndarray) -> pa.Array:
        lists = _lists(spelling.take(words.ravel()), len(words))
        return pc.binary_join(lists, pa.scalar(" ", pa.large_string()))

    def items(column: str, *shape: int, **fields: object) -> pa.Array:
        kind = SCHEMA.field(column).type.value_type
        arrays = [
            value
            if isinstance(value := fields[field.name], pa.Array)
            else pa.array(np.broadcast_to(value, (n, *shape)).ravel()).cast(field.type)
            for field in kind
        ]
        return _lists(pa.StructArray.from_arrays(arrays, fields=list(kind)), n)

    chunks, sentences = _vectors(number, documents)
    ids, count = [f"{d:07}" for d in number], SENTENCES * NAMES
    columns = {
        "id": ids,
        "digest": ids,
        "title": joined(name[:, 0]),
        "text": joined(word),
        "source": ["synthetic"] * n,
        "metadata": ["{}"] * n,
        "chunks": items("chunks", start=0, end=end[:, -1], page=1, heading=""),
        "sentences": items("sentences", SENTENCES, chunk=0, start=end + 1 - size, end=end),
        "words": items(
            "words",
            *word.shape[1:],
            sentence=sentence[:, None],
            key=key[word],
            term=term[word],
            capital=word >= COMMON,
        ),
        "context": items("context", 2, chunk=0, term=term[name[:, 0]]),
        "entities": items(
            "entities",
            count,
            key=key[name[..., 0]] * NAME_BASE + key[name[..., 1]],
            name=joined(name.reshape(-1, 2)),
            label=pa.repeat(pa.scalar("PERSON", pa.large_string()), n * count),
        ),
        "topics": items("topics", entity=0, role=int(Role.TITLE)),
        "mentions": items("mentions", count, sentence=sentence.repeat(NAMES), entity=np.arange(count)),
        "relations": items(
            "relations", SENTENCES, head=NAMES * sentence, predicate="of", tail=NAMES * sentence + 1
        ),
        "chunks_text": _lists(chunks.half().numpy().ravel(), n),
        "sentences_text": _lists(sentences.half().numpy().ravel(), n),
    }
    return pa.table({name: columns.get(name, [[]] * n) for name in SCHEMA.names}, schema=SCHEMA)


def _vectors(number: np.ndarray, documents: int) -> tuple[Tensor, Tensor]:
    """As a text encoder's: around one direction, closer within a subject, closest within a document."""
    random = torch.Generator().manual_seed(0)
    centre = 2 * torch.randn(WIDTH, generator=random)
    subjects = centre + 0.6 * torch.randn(documents // CLUSTER + 1, WIDTH, generator=random)
    random.manual_seed(1 + int(number[0]))
    subject = torch.randint(len(subjects), (len(number),), generator=random)
    chunks = subjects[subject] + 0.8 * torch.randn(len(number), WIDTH, generator=random)
    sentences = chunks[:, None] + 0.5 * torch.randn(len(number), SENTENCES, WIDTH, generator=random)
    return normalize(chunks), normalize(sentences, dim=2)


def _lists(values: pa.Array | np.ndarray, count: int) -> pa.Array:
    return pa.LargeListArray.from_arrays(np.arange(count + 1) * (len(values) // count), values)

"""Synthetic indexes. `Index.build` makes them from a stream, with an engine that invents the models' rows."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from unittest.mock import patch

import synthetic_rows
import torch
from synthetic_rows import SENTENCES
from torch import Tensor
from torch.nn.functional import normalize

from mg2rag_pyg import Index, Query
from mg2rag_pyg.extraction.engines.work import Job, Record, Window
from mg2rag_pyg.extraction.models import Models
from mg2rag_pyg.retrieval.queries import QueryBatch
from mg2rag_pyg.storage.manifest import MANIFEST, read_manifest


def folder_of(documents: int, scratch: Path, images: bool = False) -> Path:
    return scratch / f"synthetic-{documents}{'-images' * images}"


def build(documents: int, scratch: Path, images: bool = False) -> Path:
    """The folder of an index of this size, which is made unless it is there already.

    With `images`, each passage has a picture with its windows, as vectors: there are no image files.
    """
    folder = folder_of(documents, scratch, images)
    if not ((folder / MANIFEST).exists() and read_manifest(folder).documents):
        with patch("mg2rag_pyg.index.load_engine", lambda *_: partial(_invent, documents, images)):
            passages = synthetic_rows.passages(range(documents), documents)
            Index.build(passages, folder, device="cpu", progress=False).close()
    return folder


def _invent(
    documents: int, images: bool, job: Job, windows: Sequence[Window], models: Models, record: Record
) -> Iterator[tuple[int, Path]]:
    for number, window in enumerate(windows):
        rows = synthetic_rows.rows(window.read(), documents, images)
        yield number, record(rows, models.config, models.identities)


def questions(index: Index, count: int) -> QueryBatch:
    """Each is the first 12 words of a document, with a vector near that of its first sentence."""
    random = torch.Generator().manual_seed(1)
    document = torch.randint(len(index), (count,), generator=random)
    graph = index.retriever().graph
    texts = [graph["chunk"].text[own] for own in document.tolist()]
    vectors = _near(graph.sentence_x[SENTENCES * document], random)
    return QueryBatch([Query(" ".join(text.split()[:12])) for text in texts], vectors)


def photos(index: Index, count: int) -> QueryBatch:
    """Each is a photo with no question, whose vector is near that of one of the index's images."""
    random = torch.Generator().manual_seed(1)
    image = torch.randint(len(index), (count,), generator=random)
    vectors = _near(index.retriever().graph["image"].x[image], random)
    return QueryBatch([Query(image=b"never decoded")] * count, photo=vectors)


def _near(vectors: Tensor, random: torch.Generator) -> Tensor:
    return normalize(vectors.float() + 0.02 * torch.randn(vectors.shape, generator=random))

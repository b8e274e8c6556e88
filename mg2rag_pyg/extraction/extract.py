"""Documents in, rows of `schema.SCHEMA` out. No row depends on any other document."""

import json
from collections.abc import Sequence
from itertools import chain, islice
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor
from torch.nn.functional import normalize

from ..documents import Document
from ..documents.chunking import Chunk, paragraphs, split_chunks
from .digest import document_digest
from .models import Models
from .pictures import add_image_columns
from .roles import Parse
from .schema import JPEGS, SCHEMA
from .spellings import add_spellings
from .structure import join_parses, text_columns

_NAME_PROMPT = "a photo of a {}."


def paragraph_texts(documents: Sequence[Document]) -> list[str]:
    """What the parser reads."""
    return [document.text[a:b] for document in documents for a, b in paragraphs(document)]


def extract(documents: Sequence[Document], models: Models, parsed: Sequence[Parse] | None = None) -> pa.Table:
    """Rows with the `JPEGS` column and, as yet, no text in the joint space.

    `parsed` holds the parses of `paragraph_texts`, if they are at hand.
    """
    config, encoder = models.config, models.text
    spans = [paragraphs(document) for document in documents]
    parses = iter(parsed or models.parser.parse(paragraph_texts(documents)))
    limit = encoder.max_tokens if config.text else max(encoder.max_tokens, 512)
    rows, passages = [], []
    for document, own in zip(documents, spans, strict=True):
        parse = join_parses(document.text, own, list(islice(parses, len(own))))
        chunks = split_chunks(document, parse.sentences, encoder.count_tokens, limit, config.chunk_tokens)
        passages += [_passage(document.text, chunk) for chunk in chunks]
        rows.append(
            {
                "id": document.id,
                "digest": document_digest(document),
                "title": document.title,
                "text": document.text,
                "source": document.source,
                "metadata": json.dumps(dict(document.metadata)),
                **text_columns(document, chunks, parse, topics=config.parser.rules == "extended"),
            }
        )
    ids = [row["id"] for row in rows for _ in row["chunks"]]
    embedded = encoder.embed_chunks(ids, [text for text, _ in passages], [marks for _, marks in passages])
    for level, vectors in zip(("chunks", "sentences"), embedded, strict=True):
        for row, own_vectors in zip(rows, vectors.split([len(row[level]) for row in rows]), strict=True):
            row[f"{level}_text"] = [own_vectors]
    add_image_columns(documents, rows, models)
    schema = SCHEMA.append(JPEGS)
    table = pa.table(
        [_column(field, [row.get(field.name) for row in rows]) for field in schema], schema=schema
    )
    return add_spellings(table, config.parser)


def embed_joint(table: pa.Table, models: Models) -> pa.Table:
    """The rows with their sentences, entity names and chunks in the joint space, where photos can find them.

    That space reads about one sentence at a time, so a chunk is the mean of its sentences plus its title.
    """
    rows = table.select(["title", "text", "sentences", "entities"]).to_pylist()
    groups = [
        group
        for row in rows
        for group in (
            [row["text"][s["start"] : s["end"]] or row["title"] for s in row["sentences"]],
            [_NAME_PROMPT.format(entity["name"]) for entity in row["entities"]],
            [_NAME_PROMPT.format(row["title"])] if row["title"] else [],
        )
    ]
    vectors = models.joint.embed(list(chain(*groups))).split(list(map(len, groups)))
    chunks = []
    for row, sentences, title in zip(rows, vectors[::3], vectors[2::3], strict=True):
        owner = torch.tensor([sentence["chunk"] for sentence in row["sentences"]])
        total = torch.zeros(int(owner[-1]) + 1, sentences.size(1)).index_add_(0, owner, sentences)
        chunks.append(normalize(normalize(total, dim=1) + title.sum(0), dim=1))
    for level, own in (("sentences", vectors[::3]), ("entities", vectors[1::3]), ("chunks", chunks)):
        field = SCHEMA.field(f"{level}_joint")
        table = table.set_column(
            SCHEMA.get_field_index(field.name), field, _column(field, [[v] for v in own])
        )
    return table


def _passage(text: str, chunk: Chunk) -> tuple[str, list[tuple[int, int]]]:
    """What the text encoder reads for a chunk, and where its sentences are in that."""
    lead = f"{chunk.context}. " if chunk.context else ""
    shift = len(lead) - chunk.start
    return lead + text[chunk.start : chunk.end], [(a + shift, b + shift) for a, b in chunk.sentences]


def _column(field: pa.Field, cells: list[Any]) -> pa.Array:
    """A vector column's cell is a list of [items, width] tensors."""
    if not field.name.endswith(("_text", "_joint")) or cells[0] is None:
        return pa.array(cells, field.type)
    flat: list[Tensor] = [torch.cat([torch.empty(0), *(part.flatten() for part in cell)]) for cell in cells]
    return pa.LargeListArray.from_arrays(np.cumsum([0, *map(len, flat)]), torch.cat(flat).half().numpy())

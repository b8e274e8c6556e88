"""Documents in, rows of `schema.SCHEMA` out. No row depends on any other document."""

import json
from collections.abc import Sequence
from itertools import islice

import pyarrow as pa

from ..documents import Document
from ..documents.chunking import Chunk, paragraphs, split_chunks
from .digest import document_digest
from .models import Models
from .pictures import add_image_columns
from .roles import Parse
from .schema import JPEGS, SCHEMA, column_of
from .spellings import add_spellings
from .structure import join_parses, text_columns


def paragraph_texts(documents: Sequence[Document]) -> list[str]:
    """Every paragraph of the documents, in order: the texts that the parser is given."""
    return [document.text[a:b] for document in documents for a, b in paragraphs(document)]


def extract(documents: Sequence[Document], models: Models, parsed: Sequence[Parse] | None = None) -> pa.Table:
    """Run the models on documents, and give a row of `schema.SCHEMA` for each.

    The rows also have the `JPEGS` column. Their text is not yet in the joint space: `embed_joint` adds that.

    Args:
        parsed: The parses of `paragraph_texts(documents)`, if they are at hand.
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
        [column_of(field, [row.get(field.name) for row in rows]) for field in schema], schema=schema
    )
    return add_spellings(table, config.parser)


def _passage(text: str, chunk: Chunk) -> tuple[str, list[tuple[int, int]]]:
    """What the text encoder reads for a chunk, and where its sentences are in that."""
    lead = f"{chunk.context}. " if chunk.context else ""
    shift = len(lead) - chunk.start
    return lead + text[chunk.start : chunk.end], [(a + shift, b + shift) for a, b in chunk.sentences]

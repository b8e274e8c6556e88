"""MultimodalQA (Talmor et al. 2021): `MMQA_SPLIT.jsonl.gz`, with its texts, tables and images."""

from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path

from ...documents import Document, Query
from ...documents.records import Record
from ..dataset import Dataset, Question
from .common import need, parse, split_file


def read(folder: Path, split: str) -> Dataset:
    """Every text, table and image is a document. An answer that is a list is joined by commas."""

    def text(record: Record) -> Document:
        return Document(record["id"], record["text"], record["title"], source="texts")

    def image(record: Record) -> Document:
        file = folder / "final_dataset_images" / record["path"]
        return Document(record["id"], title=record["title"], images=[file], source="images")

    def documents() -> Iterator[Document]:
        for kind, convert in (("texts", text), ("tables", _table), ("images", image)):
            yield from parse(need(folder, f"MMQA_{kind}.jsonl"), convert)

    return Dataset("mmqa", list(parse(split_file(folder, "MMQA_", split, ".jsonl"), _question)), documents)


def _question(record: Record) -> Question:
    answer = ", ".join(str(part["answer"]) for part in record.get("answers", ()))
    return Question(
        Query(record["question"], id=record["qid"]),
        {context["doc_id"]: 1 for context in record.get("supporting_context", ())},
        (answer,) if answer else (),
        record.get("metadata", {}).get("type", ""),
    )


def _table(record: Record) -> Document:
    """A paragraph for each row, with the headers repeated, so that any chunk can be read alone."""
    table = record["table"]
    header = [column["column_name"] for column in table["header"]]
    rows = (zip_longest(header, [cell["text"] for cell in row]) for row in table["table_rows"])
    lines = ["; ".join(f"{name}: {cell}" if name else cell for name, cell in row if cell) for row in rows]
    text = "\n\n".join(filter(None, [table["table_name"], *lines]))
    return Document(record["id"], text, record["title"], source="tables")

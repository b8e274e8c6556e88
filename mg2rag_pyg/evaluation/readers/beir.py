"""BEIR's layout: `corpus.jsonl`, `queries.jsonl` and `qrels/SPLIT.tsv`."""

from pathlib import Path

from ...documents.files import read_documents
from ...documents.records import read_queries, read_records
from ..dataset import Dataset, Passage, Question


def read(folder: Path, split: str) -> Dataset:
    qrels: dict[str, dict[str, int]] = {}
    for _, row in read_records(folder / "qrels" / f"{split}.tsv"):
        qrels.setdefault(row["query-id"], {})[row["corpus-id"]] = int(row["score"])
    path = folder / "queries.jsonl"
    questions = [
        Question(
            query,
            {id: relevance for id, relevance in qrels[query.id].items() if relevance > 0},
            tuple(record.get("answers", ())),
            record.get("type", ""),
            tuple(Passage(*span) for span in record.get("passages", ())),
        )
        for query, (_, record) in zip(read_queries(path), read_records(path), strict=True)
        if query.id in qrels
    ]
    return Dataset(folder.name, questions, lambda: read_documents([folder / "corpus.jsonl"], strict=True))

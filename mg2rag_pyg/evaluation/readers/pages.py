"""Questions about pages, as in MMLongBench-Doc (Ma et al. 2024): `documents/` and `SPLIT.json`."""

import ast
import re
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any

from ...documents import Document, Query
from ...documents.files import read_documents
from ...documents.opening import suffix
from ...documents.records import READERS, Record
from ...documents.values import clean_id, clean_text
from ...errors import InputError
from ..dataset import Dataset, NoCorpus, Page, Question
from .common import as_list, no_split, page_numbers, parse

_UNSPLIT = ("queries", "questions", "samples")
# The names that a field goes by. MMLongBench-Doc's are last.
_FIELDS = {
    "id": ("_id", "id"),
    "text": ("text", "query", "question"),
    "document": ("document", "file", "doc_id"),
    "pages": ("pages", "page", "evidence_pages"),
    "answers": ("answers", "answer"),
}


def read(folder: Path, split: str) -> Dataset:
    """The corpus is every file under `documents/`, whatever the split, so one index serves all splits.

    A question with no evidence page has no gold document either: it counts only when answers are scored.
    """
    files, numbers = folder / "documents", count(1)

    def question(record: Record) -> Question:
        record = {name.strip().lower(): value for name, value in record.items()}
        given = {
            field: next((record[n] for n in names if n in record), None) for field, names in _FIELDS.items()
        }
        if missing := [
            field for field in ("text", "document", "pages") if not record.keys() & _FIELDS[field]
        ]:
            raise InputError(f"a question about pages needs `{missing[0]}`; found {', '.join(record)}")
        id, number = clean_id(given["id"]).strip(), next(numbers)
        image = folder / record["image"].replace("\\", "/") if record.get("image") else None
        document = _document_id(files, clean_id(given["document"]))
        # MMLongBench-Doc has labels that say 0. They stay, as misses, so that figures compare with others'.
        first = 0 if "evidence_pages" in record else 1
        pages = tuple(Page(document, page) for page in page_numbers(given["pages"], first))
        return Question(
            Query(clean_text(given["text"]), image, id or f"{split}-{number}"),
            {document: 1} if pages else {},
            _answers(given["answers"], record.get("answer_format") == "List"),
            str(record.get("type") or _evidence_type(record.get("evidence_sources"))),
            pages=pages,
        )

    def documents() -> Iterator[Document]:
        if not files.is_dir():
            raise NoCorpus(f"{folder} has no documents/ folder")
        return read_documents(files)

    questions = list(parse(_question_file(folder, split), question))
    return Dataset(folder.name, questions, documents, files=files if files.is_dir() else None)


def _question_file(folder: Path, split: str) -> Path:
    """`SPLIT.json`, or a table by that name. A set that is not split is `test` and `full`."""
    splits = {p.name.partition(".")[0]: p for p in sorted(folder.glob("[!.]*")) if suffix(p) in READERS}
    if whole := next((splits.pop(name) for name in _UNSPLIT if name in splits), None):
        splits = {"test": whole, "full": whole} | splits
    if split not in splits:
        raise no_split(folder, split, splits)
    return splits[split]


def _document_id(files: Path, name: str) -> str:
    """The id that `read_documents(files)` gives the file at the path `name` under it."""
    name = clean_text(name).strip().replace("\\", "/").removeprefix("./")
    if not name:
        raise InputError("the question names no document")
    inside = (path for path in (name, name.removeprefix("documents/")) if (files / path).is_file())
    return f"{files.resolve().name}/{path}" if (path := next(inside, None)) else name


def _answers(value: Any, is_list: bool) -> tuple[str, ...]:
    """An answer that is a list of parts is one answer, joined by commas."""
    return (", ".join(_members(value)),) if is_list else tuple(map(str, as_list(value)))


def _evidence_type(sources: Any) -> str:
    kinds = set(_members(sources))
    return "Several sources" if len(kinds) > 1 else re.sub(r" \(.*", "", "".join(kinds))


def _members(value: Any) -> list[str]:
    """MMLongBench-Doc writes a list as Python prints one."""
    if isinstance(value, str) and value.startswith("["):
        try:
            value = ast.literal_eval(value)
        except (SyntaxError, ValueError):
            return [value]
    return [str(member) for member in as_list(value)]

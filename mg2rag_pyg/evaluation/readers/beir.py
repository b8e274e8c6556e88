"""BEIR's layout (Thakur et al. 2021): `corpus.jsonl`, `queries.jsonl` and `qrels/SPLIT.tsv`."""

import csv
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from ...documents import Document, Query
from ...documents.opening import located, read_lines
from ...documents.readers.delimited import read_delimited
from ...documents.records import Record, record_documents
from ...documents.values import clean_id, clean_text
from ...errors import InputError
from ..dataset import Dataset, NoCorpus, Page, Passage, Question
from .common import as_list, find, need, page_numbers, parse, split_file

_COLUMNS = ["query-id", "corpus-id", "score"]
_HEADER = re.compile(r"(?i)(?=.*[\t,;|]).*\bquery[-_ ]id\b")


def read(folder: Path, split: str) -> Dataset:
    """A query may also have `image`, `answers`, `type`, `pages` of its one gold document, and `passages`:
    [[document id, start, end], ...]. A set with no `qrels` judges answers alone: each query is then of its
    own `split`, which is `train` if it names none.
    """
    judgments = split_file(folder / "qrels", "", split, ".tsv") if (folder / "qrels").exists() else None
    qrels, queries = read_qrels(judgments) if judgments else {}, need(folder, "queries.jsonl")

    def question(record: Record) -> Question | None:
        record = {name.strip().lower(): value for name, value in record.items()}
        id = clean_id(record["id"] if "id" in record and "_id" not in record else record["_id"]).strip()
        if not (id in qrels if judgments else (record.get("split") or "train") == split):
            return None
        image = folder / record["image"].replace("\\", "/") if record.get("image") else None
        query = Query(clean_text(record.get("text") if image else record["text"]), image, id)
        given = (record.get("answers"), record.get("answer"))
        answers: object = next((value for value in given if value not in (None, "", [])), [])
        gold = {document: relevance for document, relevance in qrels.get(id, {}).items() if relevance > 0}
        pages = page_numbers(record.get("pages"))
        if pages and len(gold) != 1:
            raise InputError(f"a query with `pages` must have one gold document, not {len(gold)}")
        return Question(
            query,
            gold,
            tuple(map(str, as_list(answers))),
            str(record.get("type") or ""),
            tuple(_passage(*span) for span in record.get("passages") or ()),
            pages=tuple(Page(document, page) for document in gold for page in pages),
        )

    def documents() -> Iterator[Document]:
        if (path := find(folder, "corpus.jsonl")) is None:
            raise NoCorpus(f"{folder} has no corpus.jsonl")
        source = f"{folder.name}/{path.name}"
        placed = record_documents(path, source, lambda link: folder / link if isinstance(link, str) else link)
        return (document for _, document in placed)

    questions = [question for question in parse(queries, question) if question]
    if not judgments and not any(question.answers for question in questions):
        raise InputError(f"{folder} has no qrels folder, and no query of the split {split!r} has `answers`")
    if absent := sorted(qrels.keys() - {question.query.id for question in questions}):
        raise InputError(
            f"{judgments} judges {len(absent)} queries that {queries} lacks, such as {absent[0]!r}"
        )
    return Dataset(folder.name, questions, documents)


def read_qrels(path: Path) -> dict[str, dict[str, int]]:
    """Query id -> document id -> relevance, from BEIR's three columns, headed or not, or TREC's four."""
    qrels: dict[str, dict[str, int]] = {}
    with located(path):
        headed = any(_HEADER.match(line) for line in islice(read_lines(path), 10))
        for number, (query, document, score) in (_headed if headed else _bare)(path):
            with located(f"{path}, line {number}"):
                if not (query and document):
                    raise InputError("the query-id or the corpus-id is empty")
                if not re.fullmatch(r"-?\d+(\.0*)?", score):
                    raise InputError(f"the score must be a whole number, not {score!r}")
                relevance = int(score.partition(".")[0])
                if qrels.setdefault(query, {}).setdefault(document, relevance) != relevance:
                    raise InputError(f"{document!r} has two different scores for query {query!r}")
    return qrels


def _headed(path: Path) -> Iterator[tuple[int, list[str]]]:
    for number, row in read_delimited(path):
        cells = {re.sub("[_ ]", "-", name): cell for name, cell in row.items()}
        if not cells.keys() >= set(_COLUMNS):
            raise InputError(f"expected the columns {', '.join(_COLUMNS)}; found {', '.join(row)}")
        yield number, [cells[name] for name in _COLUMNS]


def _bare(path: Path) -> Iterator[tuple[int, list[str]]]:
    widths = {3, 4}
    for number, line in enumerate(read_lines(path), 1):
        cells = next(csv.reader([line], delimiter="\t")) if "\t" in line else line.split()
        if (cells := [cell.strip() for cell in cells if cell.strip()]) not in ([], _COLUMNS):
            if not (widths := widths & {len(cells)}):  # a TREC line that lacks its score is not BEIR's
                raise InputError(f"{path}, line {number}: expected {', '.join(_COLUMNS)}, separated by tabs")
            yield number, [cells[0], *cells[-2:]]


def _passage(document: object, start: int, end: int) -> Passage:
    if not 0 <= start < end:
        raise InputError(f"the passage [{start}, {end}) is not a span of text")
    return Passage(clean_id(document), start, end)

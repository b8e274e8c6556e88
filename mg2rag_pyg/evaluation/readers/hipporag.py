"""HippoRAG's files of HotpotQA, 2WikiMultiHopQA and MuSiQue: `NAME.json` and `NAME_corpus.json`."""

from collections.abc import Iterator
from pathlib import Path

from ...documents import Document, Query
from ...documents.records import Record
from ...errors import InputError
from ..dataset import Dataset, Question
from .common import fields, load_json, no_split, parse, passage_id


def read(path: Path, split: str) -> Dataset:
    """`path` is the question file. Without a corpus file, the corpus is all its questions' paragraphs."""
    if path.is_dir():
        files = [file for file in sorted(path.glob("*.json")) if not file.stem.endswith("_corpus")]
        if len(files) != 1:
            raise InputError(f"name one question file in {path}: {', '.join(file.name for file in files)}")
        path = files[0]
    if split not in ("test", "full"):  # two names for the one sample that was published
        raise no_split(path, split, ("test", "full"))

    def documents() -> Iterator[Document]:
        corpus = path.with_name(f"{path.stem}_corpus.json")
        if corpus.exists():
            content = load_json(corpus)
            with fields(corpus):
                if isinstance(content, dict):  # the first release: title -> sentences
                    passages = [(title, _joined(sentences)) for title, sentences in content.items()]
                else:
                    passages = [(record["title"], record["text"]) for record in content]
        else:
            passages = [(title, text) for each in parse(path, _paragraphs) for title, text, _ in each]
        for id, (title, text) in {passage_id(*passage): passage for passage in passages}.items():
            yield Document(id, text, title, source=path.name)

    return Dataset(path.stem, list(parse(path, _question)), documents)


def _question(record: Record) -> Question:
    id = str(record.get("_id") or record["id"])
    return Question(
        Query(record["question"], id=id),
        {passage_id(title, text): 1 for title, text, gold in _paragraphs(record) if gold},
        (record["answer"], *record.get("answer_aliases", ())),
        record.get("type") or (id[:4] if id[1:4] == "hop" else ""),  # MuSiQue's ids begin "2hop", "3hop"...
    )


def _paragraphs(record: Record) -> list[tuple[str, str, bool]]:
    """(title, text, is gold) for each paragraph that comes with a question."""
    if "paragraphs" in record:
        return [(p["title"], p["paragraph_text"], p["is_supporting"]) for p in record["paragraphs"]]
    gold = {title for title, _ in record["supporting_facts"]}
    return [(title, _joined(sentences), title in gold) for title, sentences in record["context"]]


def _joined(sentences: list[str]) -> str:
    return " ".join(sentence.strip() for sentence in sentences)

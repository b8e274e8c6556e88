"""ScienceQA (Lu et al. 2022): `problems.json` and `pid_splits.json`."""

from pathlib import Path

from ...documents import Document, Query
from ...documents.records import Record
from ...errors import InputError
from ..dataset import Dataset, Question
from .common import fields, load_json, need, no_split


def read(folder: Path, split: str) -> Dataset:
    """The corpus is the solved training problems. No question has a gold document."""
    path, splits = need(folder, "problems.json"), load_json(need(folder, "pid_splits.json"))
    problems = load_json(path)
    if split not in splits:
        raise no_split(folder, split, splits)
    with fields(folder / "pid_splits.json"):
        train, asked = splits["train"], splits[split]
    if set(train) & set(asked):
        raise InputError(f"split {split!r} holds training problems, whose answers are the knowledge base")
    pictures = folder / "images" if (folder / "images").is_dir() else folder

    def query(id: str, problem: Record) -> Query:
        image = pictures / problem["split"] / id / problem["image"] if problem["image"] else None
        return Query("\n".join(filter(None, [problem["question"], problem["hint"]])), image, id)

    def question(id: str) -> Question:
        with fields(f"{path}, problem {id}"):
            problem = problems[id]
            answer, extra = problem["choices"][problem["answer"]], {"choices": problem["choices"]}
            return Question(query(id, problem), {}, (answer,), problem["subject"], extra=extra)

    def document(id: str) -> Document:
        solved = question(id)
        explanation = [problems[id].get("solution"), problems[id].get("lecture")]
        answer = f"Choices: {'; '.join(solved.extra['choices'])}\nAnswer: {solved.answers[0]}"
        text = "\n\n".join(filter(None, [f"{solved.query.text}\n{answer}", *explanation]))
        return Document(id, text, images=[solved.query.image] if solved.query.image else [], source=path.name)

    return Dataset("scienceqa", [question(id) for id in asked], lambda: map(document, train), "choice")

"""Answer a benchmark's questions with each retriever's passages, and with none, and score the answers."""

import hashlib
import json
import os
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from PIL import Image
from tqdm import tqdm

from ..errors import InputError, ModelError, StorageError
from ..generation import Generator, answer, check_options, load_generator
from ..generation.generator import GeneratorLike, Truncated, final_answer
from ..index import Index
from ..retrieval.hits import Results
from .answer_metrics import score, summarize
from .batches import batched
from .dataset import Dataset, Question
from .lineup import make_row
from .rows import Row

NO_RETRIEVAL = "no-retrieval"
_PATIENCE = 10


def score_answers(
    index: Index,
    dataset: Dataset,
    retrievers: Mapping[str, Any],
    generator: GeneratorLike,
    out_dir: str | os.PathLike[str],
    k: int = 5,
    **options: Any,
) -> dict[str, dict[str, float]]:
    """Answer each question from each retriever's top k passages, and from none, and score the answers.

    The result maps each label in `retrievers`, and "no-retrieval", to its metrics.

    `retrievers` holds anything that can be a row of `evaluate`. `options` are those of `generation.answer`:
    `chains`, `budget`, `max_images`. A row's means are over its `answered` questions, among which one that
    has no passage scores 0; calls that `failed` are only counted. `out_dir` gets each answer in
    `answers.jsonl`, and each reply in `replies.sqlite` at once, so a second run makes only the missing calls.
    """
    questions = [question for question in dataset.questions if question.answers]
    if not questions:
        raise InputError(f"no question of {dataset.name} has an answer to score against")
    if NO_RETRIEVAL in retrievers:
        raise InputError(f"{NO_RETRIEVAL!r} is the baseline's label: give the retriever another")
    check_options(options)
    rows = {}
    for label, row in retrievers.items():
        if not isinstance(row, Row):
            row = make_row(row, dataset, {})
            row.open(index, dataset)
        rows[label] = row
    folder = Path(out_dir)
    folder.mkdir(parents=True, exist_ok=True)
    model = load_generator(generator)
    if model.name:
        model = _Remembered(model, folder / "replies.sqlite")

    def attempt(job: tuple[str, Question, Results]) -> dict[str, Any]:
        label, question, results = job
        # A tweet to classify is searched as it is, and asked about with the set's instruction.
        text = "\n".join(filter(None, [question.query.text, question.extra.get("instruction")]))
        asked = Results(replace(question.query, text=text), results)
        record = {"retriever": label, "id": question.query.id, "question": text, "gold": question.answers}
        own = options | {"choices": question.extra.get("choices", ())}
        if label == NO_RETRIEVAL:
            own["budget"] = 0
        try:
            reply = answer(asked, model, **own)
        except (ModelError, InputError) as error:
            return record | {"error": str(error)}
        seen = [hit.document_id for hit in reply.passages]
        return record | {
            "answer": reply.text,
            "reply": reply.reply,
            "truncated": reply.truncated,
            "passages": seen,
            "scores": score(reply.text if reply.reply else "", question, dataset.scoring),
        }

    labels = [*retrievers, NO_RETRIEVAL]
    records: list[dict[str, Any]] = []
    total = len(labels) * len(questions)
    pool = ThreadPoolExecutor(model.concurrency)
    try:
        finished = (r for jobs in _jobs(questions, rows, k) for r in pool.map(attempt, jobs))
        for record in tqdm(finished, "Answering", total, unit="answer", disable=None):
            records.append(record)
            if len(records) == min(_PATIENCE, total) and all("error" in r for r in records):
                raise ModelError(f"the first {len(records)} calls all failed: {record['error']}")
    finally:
        pool.shutdown(cancel_futures=True)
    (folder / "answers.jsonl").write_text("".join(json.dumps(r) + "\n" for r in records), encoding="utf-8")

    table = {}
    for label in labels:
        pairs = zip(questions, (r for r in records if r["retriever"] == label), strict=True)
        scored = [(question, record["scores"]) for question, record in pairs if "scores" in record]
        counts = {"answered": len(scored), "failed": len(questions) - len(scored)}
        table[label] = summarize(scored, dataset.scoring) | counts
    return table


def _jobs(
    questions: Sequence[Question], rows: Mapping[str, Row], k: int
) -> Iterator[list[tuple[str, Question, Results]]]:
    """(label, question, its passages), a batch of questions at a time."""
    for batch in batched(questions):
        jobs = [(NO_RETRIEVAL, question, Results(question.query)) for question in batch.questions]
        for label, row in rows.items():
            found = zip(batch.questions, row.passages(batch, k), strict=True)
            jobs += [(label, question, results) for question, results in found]
        yield jobs


class _Remembered(Generator):
    """`generator`, with every reply saved under a hash of its name, the prompt and the images' pixels."""

    def __init__(self, generator: Generator, path: Path) -> None:
        self.generator, self.path = generator, path
        self.name, self.vision, self.concurrency = generator.name, generator.vision, generator.concurrency
        self._execute("CREATE TABLE IF NOT EXISTS replies (key TEXT PRIMARY KEY, reply TEXT)")

    def fits(self, prompt: str, num_images: int) -> bool:
        return self.generator.fits(prompt, num_images)

    def generate(self, prompt: str, images: Sequence[Image.Image]) -> str:
        digest = hashlib.sha256(json.dumps([self.name, prompt, [image.size for image in images]]).encode())
        for image in images:
            digest.update(image.tobytes())
        if saved := self._execute("SELECT reply FROM replies WHERE key = ?", digest.hexdigest()):
            kept = json.loads(saved[0])
            return kept if isinstance(kept, str) else Truncated(kept["truncated"])
        reply = self.generator.generate(prompt, images)
        final_answer(reply)  # a failure is not kept
        kept = {"truncated": reply} if isinstance(reply, Truncated) else reply
        self._execute("INSERT OR REPLACE INTO replies VALUES (?, ?)", digest.hexdigest(), json.dumps(kept))
        return reply

    def _execute(self, statement: str, *values: str) -> Any:
        try:
            with closing(sqlite3.connect(self.path, timeout=60, isolation_level=None)) as connection:
                return connection.execute(statement, values).fetchone()
        except sqlite3.Error as error:
            raise StorageError(f"cannot keep replies in {self.path}: {error}") from error

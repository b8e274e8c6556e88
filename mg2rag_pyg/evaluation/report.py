"""What a comparison found, down to each question's hits."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from ..retrieval.hits import Results
from .dataset import Dataset
from .metrics import METRICS, score_passages, score_ranking
from .significance import bootstrap_interval, paired_p_value

BASELINE = "dense"
FORMAT = "mg2rag-eval/1"


@dataclass(frozen=True)
class Estimate:
    """A mean over `count` questions, and its 95% interval."""

    mean: float
    low: float
    high: float
    count: int
    p: float | None
    """Of the paired test that the mean (for a difference), or its gap to the baseline, is zero."""


@dataclass
class Run:
    """One retriever's hits. The lists follow `Dataset.questions`."""

    settings: dict[str, Any]
    results: list[Results] = field(default_factory=list)
    """The best chunk of each top document."""
    chunks: list[Results] = field(default_factory=list)
    """The top chunks, of whatever documents. Empty unless the dataset marks passages."""
    latency: dict[str, float] = field(default_factory=dict)
    """Milliseconds for a query that is already encoded: `batched`, and the `median` and `p95` alone."""


@dataclass
class Audit:
    """What the dataset names but does not have."""

    absent_gold: list[str] = field(default_factory=list)
    missing_query_images: list[str] = field(default_factory=list)
    missing_document_images: list[str] = field(default_factory=list)
    unasked: list[str] = field(default_factory=list)
    """The ids of questions that were only a photo, which is missing. They score 0."""
    corpus_checked: bool = True


@dataclass
class Report:
    """`runs` maps each retriever's label to its hits; the first is the dense baseline."""

    dataset: Dataset
    runs: dict[str, Run]
    ks: tuple[int, ...]
    seed: int
    audit: Audit
    encoding: dict[str, float]
    """As `Run.latency`, for encoding a query."""
    index: dict[str, Any]
    environment: dict[str, Any]
    answers: dict[str, dict[str, float]] = field(default_factory=dict)
    generator: dict[str, Any] = field(default_factory=dict)

    @cached_property
    def scores(self) -> dict[str, list[dict[str, float]]]:
        """Label -> question -> measure -> value. A question has only the measures that it has labels for."""
        return {label: list(self._score(run)) for label, run in self.runs.items()}

    @cached_property
    def measures(self) -> list[str]:
        present = {measure for scores in self.scores[BASELINE] for measure in scores}
        return [f"{name}@{k}" for name in METRICS for k in self.ks if f"{name}@{k}" in present]

    @cached_property
    def metrics(self) -> dict[str, dict[str, Estimate]]:
        """Label -> measure -> estimate, tested against the baseline."""
        return {label: self._estimate(label, BASELINE, False) for label in self.runs}

    def difference(self, label: str, other: str) -> dict[str, Estimate]:
        """Measure -> `label`'s score less `other`'s, paired by question."""
        return self._estimate(label, other, True)

    @cached_property
    def by_type(self) -> dict[str, dict[str, dict[str, float]]]:
        """Question type -> label -> measure -> mean, with the number of `questions`."""
        rows: dict[str, list[int]] = {}
        for row, question in enumerate(self.dataset.questions):
            if self.scores[BASELINE][row]:
                rows.setdefault(question.type or "untyped", []).append(row)
        return {
            type: {
                label: self._means([scores[row] for row in rows[type]])
                for label, scores in self.scores.items()
            }
            for type in sorted(rows)
            if set(rows) != {"untyped"}
        }

    def recall_curve(self, label: str) -> list[float]:
        """Mean recall at each k from 1 to the largest cut-off."""
        ks = range(1, self.ks[-1] + 1)
        pairs = zip(self.dataset.questions, self.runs[label].results, strict=True)
        scores = [score_ranking(_ids(results), q.gold, ks) for q, results in pairs if q.gold]
        return [float(np.mean([each[f"recall@{k}"] for each in scores])) for k in ks] if scores else []

    def rows(self) -> Iterator[dict[str, Any]]:
        """A JSON-able record for each question and retriever."""
        for row, question in enumerate(self.dataset.questions):
            query = question.query
            for label, run in self.runs.items():
                yield {
                    "id": query.id,
                    "retriever": label,
                    "type": question.type,
                    "question": query.text,
                    "gold": list(question.gold),
                    "hits": _ids(run.results[row]),
                    "titles": [hit.title for hit in run.results[row]],
                    **self.scores[label][row],
                }

    def config(self) -> dict[str, Any]:
        """What it takes to repeat the comparison."""
        dataset = self.dataset
        return {
            "dataset": {"name": dataset.name, "questions": len(dataset.questions), **dataset.source},
            "retrievers": {label: run.settings for label, run in self.runs.items()},
            "ks": list(self.ks),
            "seed": self.seed,
            "index": self.index,
            "generator": self.generator,
            "environment": self.environment,
        }

    def to_json(self) -> dict[str, Any]:
        metrics = {label: {m: asdict(e) for m, e in row.items()} for label, row in self.metrics.items()}
        latency = {label: run.latency for label, run in self.runs.items()}
        return {
            "format": FORMAT,
            "metrics": metrics,
            "by_type": self.by_type,
            "answers": self.answers,
            "latency_ms": {"encoding": self.encoding, "retrieval": latency},
            "audit": asdict(self.audit),
            "config": self.config(),
        }

    def _score(self, run: Run) -> Iterator[dict[str, float]]:
        for row, question in enumerate(self.dataset.questions):
            scores = score_ranking(_ids(run.results[row]), question.gold, self.ks) if question.gold else {}
            if question.passages:
                scores |= score_passages(run.chunks[row], question.passages, self.ks)
            yield scores

    def _means(self, scores: Sequence[dict[str, float]]) -> dict[str, float]:
        columns = {
            measure: [each[measure] for each in scores if measure in each] for measure in self.measures
        }
        return {"questions": len(scores)} | {
            m: float(np.mean(column)) for m, column in columns.items() if column
        }

    def _estimate(self, label: str, other: str, of_difference: bool) -> dict[str, Estimate]:
        estimates = {}
        for passages in (False, True):  # the two kinds of label may be on different questions
            if measures := [m for m in self.measures if m.startswith("passage") == passages]:
                ours, theirs = (
                    np.array(
                        [[each[m] for m in measures] for each in self.scores[name] if measures[0] in each]
                    )
                    for name in (label, other)
                )
                values = ours - theirs if of_difference else ours
                p = (
                    paired_p_value(ours - theirs, self.seed).tolist()
                    if label != other
                    else [None] * len(measures)
                )
                columns = (values.mean(0).tolist(), *bootstrap_interval(values, self.seed).tolist(), p)
                for measure, mean, low, high, p_value in zip(measures, *columns, strict=True):
                    estimates[measure] = Estimate(mean, low, high, len(values), p_value)
        return estimates


def _ids(results: Results) -> list[str]:
    return [hit.document_id for hit in results]

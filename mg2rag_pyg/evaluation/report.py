"""What a comparison found, down to each question's hits."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..retrieval.hits import Hit, Results
from .dataset import Dataset, Page, Question
from .metrics import METRICS, metric_of, page_of, score_pages, score_passages, score_ranking
from .significance import bootstrap_interval, paired_p_value

BASELINE = "dense"
FORMAT = "mg2rag-eval/1"

GoldHits = Callable[[Question], Sequence[Hit]]
"""Gives the passages that a question should have found, for showing beside those that it did."""


@dataclass(frozen=True)
class Estimate:
    """A mean over `count` questions, and its 95% interval."""

    mean: float
    low: float
    high: float
    count: int
    p: float | None
    """Of the paired test that the mean (for a difference), or its gap to the baseline, is zero."""
    p_strongest: float | None = None
    """Of the same test against `Report.strongest`. None for a baseline, and for a difference."""


@dataclass(repr=False)
class Run:
    """One retriever's hits. The lists follow `Dataset.questions`."""

    settings: dict[str, Any]
    results: list[Results] = field(default_factory=list)
    """The best chunk of each top document."""
    chunks: list[Results] = field(default_factory=list)
    """The top chunks, of whatever documents. Empty unless the dataset marks passages."""
    latency: dict[str, float] = field(default_factory=dict)
    """Milliseconds for a query that is already encoded: `batched`, and the `median` and `p95` alone.
    Empty for a run that was read from a file."""
    pages: list[Results] = field(default_factory=list)
    """The best chunk of each top page, of whatever documents. Empty unless the dataset marks pages."""
    pages_within: list[Results] = field(default_factory=list)
    """The same, searching only the question's own document."""
    baseline: bool = False
    notes: list[str] = field(default_factory=list)
    """What was wrong with, or is peculiar to, this row's rankings."""

    def hits(self, metric: str) -> list[Results]:
        """The lists on which a metric of `METRICS` is computed."""
        finer = {"passage": self.chunks, "page": self.pages_within, "corpus_page": self.pages}
        return finer.get(metric, self.results)


@dataclass
class Audit:
    """The gold documents and images that a dataset names, but that are missing or cannot be read."""

    absent_gold: list[str] = field(default_factory=list)
    missing_query_images: list[str] = field(default_factory=list)
    missing_document_images: list[str] = field(default_factory=list)
    unasked: list[str] = field(default_factory=list)
    """The ids of questions that were only a photo, which is missing. They score 0."""
    corpus_checked: bool = True


@dataclass(repr=False)
class Report:
    """The result of `evaluate`: every retriever's hits, and the metrics and tests that follow from them.

    `runs` maps each retriever's label to its hits, dense first. A report prints as its table.
    """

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

    def __repr__(self) -> str:
        from .tables import summary

        return summary(self)

    @property
    def labels(self) -> list[str]:
        """The order of the tables: the retrievers that were asked for, then dense."""
        return sorted(self.runs, key=lambda label: label == BASELINE)

    @property
    def baselines(self) -> list[str]:
        return [label for label, run in self.runs.items() if run.baseline or label == BASELINE]

    @property
    def main_metric(self) -> str:
        """The finest that the dataset has labels for: page, passage or recall."""
        metrics = set(map(metric_of, self.measures))
        return next((metric for metric in ("page", "passage") if metric in metrics), "recall")

    @cached_property
    def scores(self) -> dict[str, list[dict[str, float]]]:
        """Label -> question -> measure -> value. A question has only the measures that it has labels for."""
        return {label: list(self._score(run, self.ks)) for label, run in self.runs.items()}

    @cached_property
    def measures(self) -> list[str]:
        present = {measure for scores in self.scores[BASELINE] for measure in scores}
        return [f"{name}@{k}" for name in METRICS for k in self.ks if f"{name}@{k}" in present]

    @cached_property
    def metrics(self) -> dict[str, dict[str, Estimate]]:
        """Label -> measure -> estimate, tested against dense and against the strongest baseline."""
        return {label: self._estimates(label) for label in self.runs}

    @cached_property
    def strongest(self) -> dict[str, str]:
        """Measure -> the label of the baseline with the highest mean."""
        means = {label: self._means(self.scores[label]) for label in self.baselines}
        return {m: max(means, key=lambda label: means[label].get(m, -1)) for m in self.measures}

    def difference(self, label: str, other: str) -> dict[str, Estimate]:
        """Measure -> `label`'s score less `other`'s, paired by question."""
        estimates: dict[str, Estimate] = {}
        for measures in self._families(label, other):
            gaps = self._table(label, measures) - self._table(other, measures)
            p = paired_p_value(gaps, self.seed).tolist() if label != other else [None] * len(measures)
            estimates |= dict(zip(measures, self._intervals(gaps, p), strict=True))
        return estimates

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

    def recall_curve(self, label: str, metric: str = "recall") -> list[float]:
        """The mean of `metric` at each k from 1 to the largest cut-off. Empty if the row has none."""
        ks = range(1, self.ks[-1] + 1)
        scores = [each for each in self._score(self.runs[label], ks) if f"{metric}@1" in each]
        return [float(np.mean([each[f"{metric}@{k}"] for each in scores])) for k in ks] if scores else []

    @cached_property
    def curves(self) -> tuple[str, dict[str, list[float]]]:
        """What is plotted: page recall where there is any, else recall, and each row's curve of it."""
        metric = "page" if self.main_metric == "page" else "recall"
        return metric, {label: curve for label in self.labels if (curve := self.recall_curve(label, metric))}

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
                    **_page_fields(question, run, row),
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
            "strongest_baseline": self.strongest,
            "row_notes": {label: run.notes for label, run in self.runs.items() if run.notes},
            "by_type": self.by_type,
            "answers": self.answers,
            "latency_ms": {"encoding": self.encoding, "retrieval": latency},
            "audit": asdict(self.audit),
            "config": self.config(),
        }

    def _score(self, run: Run, ks: Sequence[int]) -> Iterator[dict[str, float]]:
        for row, question in enumerate(self.dataset.questions):
            scores = score_ranking(_ids(run.results[row]), question.gold, ks) if question.gold else {}
            if question.passages and run.chunks:
                scores |= score_passages(run.chunks[row], question.passages, ks)
            if question.pages and run.pages:
                for metric in ("page", "corpus_page"):
                    scores |= score_pages(metric, run.hits(metric)[row], question.pages, ks)
            yield scores

    def _means(self, scores: Sequence[dict[str, float]]) -> dict[str, float]:
        columns = {
            measure: [each[measure] for each in scores if measure in each] for measure in self.measures
        }
        return {"questions": len(scores)} | {
            m: float(np.mean(column)) for m, column in columns.items() if column
        }

    def _estimates(self, label: str) -> dict[str, Estimate]:
        estimates: dict[str, Estimate] = {}
        for measures in self._families(label):
            ours = self._table(label, measures)
            p: list[Any] = [None] * len(measures)
            if label != BASELINE:
                p = paired_p_value(ours - self._table(BASELINE, measures), self.seed).tolist()
            found = self._intervals(ours, p)
            if label not in self.baselines:
                best = np.hstack([self._table(self.strongest[m], [m]) for m in measures])
                p = paired_p_value(ours - best, self.seed).tolist()
                found = [replace(estimate, p_strongest=own) for estimate, own in zip(found, p, strict=True)]
            estimates |= dict(zip(measures, found, strict=True))
        return estimates

    def _families(self, *labels: str) -> list[list[str]]:
        """The measures that all these rows have, in groups that are labelled on the same questions."""
        present = [{measure for scores in self.scores[label] for measure in scores} for label in labels]
        families: dict[str, list[str]] = {}
        for measure in self.measures:
            if all(measure in measures for measures in present):
                metric = metric_of(measure).removeprefix("corpus_")
                families.setdefault(metric if metric in ("passage", "page") else "", []).append(measure)
        return list(families.values())

    def _table(self, label: str, measures: Sequence[str]) -> np.ndarray:
        """[questions that have these measures, measures]"""
        return np.array([[each[m] for m in measures] for each in self.scores[label] if measures[0] in each])

    def _intervals(self, values: np.ndarray, p: Sequence[float | None]) -> list[Estimate]:
        columns = zip(
            values.mean(0).tolist(), *bootstrap_interval(values, self.seed).tolist(), p, strict=True
        )
        return [Estimate(mean, low, high, len(values), own) for mean, low, high, own in columns]


def _page_fields(question: Question, run: Run, row: int) -> dict[str, list[str]]:
    def names(pages: Iterable[Page]) -> list[str]:
        return [id if number is None else f"{id}#page={number}" for id, number in pages]

    if not (question.pages and run.pages):
        return {}
    return {
        "gold_pages": names(question.pages),
        "pages": names(map(page_of, run.pages_within[row])),
        "corpus_pages": names(map(page_of, run.pages[row])),
    }


def _ids(results: Results) -> list[str]:
    return [hit.document_id for hit in results]

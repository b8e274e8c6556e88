"""A report as tables: Markdown, aligned so that it also reads in a terminal, and LaTeX."""

import re
from collections.abc import Sequence

from tabulate import tabulate

from .metrics import METRICS, heading, metric_of
from .report import BASELINE, Report

ALPHA = 0.05
MARKS = f"↑ and ↓: above or below {BASELINE} at p < {ALPHA} (paired randomization test, uncorrected)."
_LATEX_MARKS = {"↑": r"\uparrow", "↓": r"\downarrow", "▲": r"\triangle", "▼": r"\bigtriangledown"}


def markdown_table(rows: Sequence[Sequence[object]]) -> str:
    """The first row is the header. The first column is set left, the others right."""
    return _tabulate([[_escaped(str(cell)) for cell in row] for row in rows], "pipe")


def cell(report: Report, label: str, measure: str, *, interval: bool = False) -> str:
    """A percentage, marked if it differs from dense's or the strongest baseline's. Empty if there is none."""
    if (estimate := report.metrics[label].get(measure)) is None:
        return ""
    dense, strongest = (report.metrics[name][measure] for name in (BASELINE, report.strongest[measure]))
    bounds = f" [{100 * estimate.low:.1f}, {100 * estimate.high:.1f}]" if interval else ""
    marks = mark(estimate.mean - dense.mean, estimate.p)
    if len(report.baselines) > 1:
        marks += mark(estimate.mean - strongest.mean, estimate.p_strongest, "▲▼")
    return f"{100 * estimate.mean:.1f}{bounds}{marks}"


def mark(gap: float, p: float | None, signs: str = "↑↓") -> str:
    """The sign of a significant `gap`: the first of `signs` if it is positive, the second if not. Else ""."""
    return "" if p is None or p >= ALPHA else signs[0] if gap > 0 else signs[1]


def summary(report: Report) -> str:
    """The headline figures, the answers' scores, and every caveat."""
    measures = headline(report)
    rows = [["Retriever", *map(heading, measures), "ms/query"]]
    for label in report.labels:
        ms = report.runs[label].latency
        rows.append(
            [label, *(cell(report, label, m) for m in measures), f"{ms['batched']:.1f}" if ms else ""]
        )
    split = report.dataset.source.get("split")
    name = _escaped(report.dataset.name + (f", split {split}" if split else ""))
    encoding = f"Encoding a query takes a further {report.encoding['batched']:.1f} ms."
    parts = [f"{name}: {len(report.dataset.questions):,} questions", markdown_table(rows)]
    parts.append("\n".join([*_legend(report), encoding]))
    if report.answers:
        parts.append(_answers(report))
    return "\n\n".join(parts + [f"Note: {note}" for note in notes(report)])


def notes(report: Report) -> list[str]:
    """What a reader must know before quoting the figures."""
    audit, questions, found = report.audit, report.dataset.questions, []
    themselves = [question.query.id for question in questions if question.excluded]
    page_zero = [q.query.id for q in questions if any(page.number == 0 for page in q.pages)]
    for items, what in (
        (audit.absent_gold, "gold ids that are not in the corpus, and count as missed"),
        (audit.missing_query_images, "query images that are missing or damaged, so only the text was used"),
        (audit.unasked, "questions that were only such an image, and score 0"),
        (audit.missing_document_images, "document images that are missing or damaged, and were left out"),
        (themselves, "questions that are themselves in the corpus, and are not their own hit"),
        (page_zero, "questions whose evidence is on a page 0, which counts as missed"),
    ):
        if items:
            found.append(f"{what}: {len(items):,} (first: {_escaped(items[0])}).")
    if unjudged := sum(not question.gold for question in report.dataset.questions):
        found.append(f"questions with no gold document, which are not in the ranking metrics: {unjudged:,}.")
    if not audit.corpus_checked:
        found.append("the dataset has no corpus of its own, so the index's documents were searched.")
    if report.answers and report.dataset.scoring == "evqa":
        found.append("E-VQA's official score also accepts what the BEM model does; that step is left out.")
    for label, run in report.runs.items():
        found += [_escaped(f"{label}: {note}") for note in run.notes]
    return found


def markdown(report: Report) -> str:
    """The summary, then each metric with its intervals, the question types and latency."""
    parts = ["# Retrieval results", summary(report)]
    if report.measures:
        parts += ["![Recall at k](recall.svg)"] * any(question.gold for question in report.dataset.questions)
        parts += ["## Metrics", "Percentages, with 95% bootstrap intervals over questions."]
    for name in METRICS:
        if measures := [measure for measure in report.measures if metric_of(measure) == name]:
            rows = [
                [label, *(cell(report, label, m, interval=True) for m in measures)] for label in report.labels
            ]
            parts.append(markdown_table([["Retriever", *map(heading, measures)], *rows]))
    if report.by_type:
        parts += ["## By question type", by_type(report)]
    timings = {"(encoding)": report.encoding} | {
        label: ms for label in report.labels if (ms := report.runs[label].latency)
    }
    rows = [
        [label, *(f"{ms[key]:.2f}" for key in ("batched", "median", "p95"))] for label, ms in timings.items()
    ]
    header = ["ms/query", "In a batch", "Alone, median", "Alone, 95th percentile"]
    return "\n\n".join([*parts, "## Latency", markdown_table([header, *rows])]) + "\n"


def latex(report: Report) -> str:
    """The headline figures as a booktabs table."""
    measures = headline(report)
    rows = [[label, *(cell(report, label, measure) for measure in measures)] for label in report.labels]
    text = _tabulate([["Retriever", *map(heading, measures)], *rows], "latex_booktabs")
    return text.translate({ord(sign): f"$^{command}$" for sign, command in _LATEX_MARKS.items()}) + "\n"


def headline(report: Report) -> list[str]:
    """The few measures that a first table shows."""
    first, last = report.ks[0], report.ks[-1]
    if report.main_metric == "page":
        return [measure for measure in report.measures if metric_of(measure) in ("page", "corpus_page")]
    others = (f"mrr@{last}", f"ndcg@{last}", f"passage@{first}")
    return [measure for measure in report.measures if metric_of(measure) == "recall" or measure in others]


def _legend(report: Report) -> list[str]:
    if not report.measures:
        return []
    lines = [MARKS]
    if 1 < len(report.baselines) < len(report.runs):
        names = _escaped(", ".join(report.baselines))
        lines.append(f"▲ and ▼: the same against the column's strongest baseline, of {names}.")
    if report.main_metric == "page":
        lines.append("Page recall is within the question's document; corpus page recall is across all.")
    return lines


def _tabulate(rows: Sequence[Sequence[str]], format: str) -> str:
    header, *body = rows
    align = ["left", *["right"] * (len(header) - 1)] if body else None
    return tabulate(body, header, format, disable_numparse=True, colalign=align)


def by_type(report: Report) -> str:
    """The headline figures of each type of question."""
    measures = headline(report)
    rows = [["Type", "Questions", "Retriever", *map(heading, measures)]]
    for type, by_label in report.by_type.items():
        for label in report.labels:
            means = by_label[label]
            figures = (f"{100 * means[m]:.1f}" if m in means else "" for m in measures)
            rows.append([type, str(means["questions"]), label, *figures])
    return markdown_table(rows)


def _answers(report: Report) -> str:
    names = list(dict.fromkeys(name for row in report.answers.values() for name in row))
    rows = [["Answers", *names]]
    for label, row in report.answers.items():
        figures = (row.get(name, "") for name in names)
        rows.append([label, *(f"{100 * x:.1f}" if isinstance(x, float) else str(x) for x in figures)])
    return markdown_table(rows)


def _escaped(text: str) -> str:
    """One printable line in which no character starts a cell, a tag, a link or emphasis."""
    text = "".join(character if character.isprintable() else " " for character in text)
    return re.sub(r"[\\|<*`&]|(?<=\])\(|(?<!\w)_|_(?!\w)", r"\\\g<0>", text)

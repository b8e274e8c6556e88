"""A report as tables: Markdown, aligned so that it also reads in a terminal, and LaTeX."""

import re
from collections.abc import Sequence

from .metrics import METRICS, heading
from .report import BASELINE, Report

ALPHA = 0.05
MARKS = f"↑ and ↓: above or below {BASELINE} at p < {ALPHA} (paired randomization test, uncorrected)."
_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}


def markdown_table(rows: Sequence[Sequence[object]]) -> str:
    """The first row is the header. The first column is set left, the others right."""
    cells = [[_escaped(str(cell)) for cell in row] for row in rows]
    first, *widths = (max(3, *map(len, column)) for column in zip(*cells, strict=True))
    lines = [[row[0].ljust(first), *map(str.rjust, row[1:], widths)] for row in cells]
    lines.insert(1, ["-" * first, *("-" * (width - 1) + ":" for width in widths)])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def cell(report: Report, label: str, measure: str, *, interval: bool = False) -> str:
    """A percentage, marked if it differs from the baseline's."""
    estimate, baseline = report.metrics[label][measure], report.metrics[BASELINE][measure]
    bounds = f" [{100 * estimate.low:.1f}, {100 * estimate.high:.1f}]" if interval else ""
    return f"{100 * estimate.mean:.1f}{bounds}{mark(estimate.mean - baseline.mean, estimate.p)}"


def mark(gap: float, p: float | None) -> str:
    return "" if p is None or p >= ALPHA else "↑" if gap > 0 else "↓"


def summary(report: Report) -> str:
    """The headline figures, the answers' scores, and every caveat."""
    measures = _headline(report)
    rows = [["Retriever", *map(heading, measures), "ms/query"]]
    for label, run in report.runs.items():
        rows.append([label, *(cell(report, label, m) for m in measures), f"{run.latency['batched']:.1f}"])
    split = report.dataset.source.get("split")
    name = _escaped(report.dataset.name + (f", split {split}" if split else ""))
    encoding = f"Encoding a query takes a further {report.encoding['batched']:.1f} ms."
    parts = [f"{name}: {len(report.dataset.questions):,} questions", markdown_table(rows)]
    parts.append(f"{MARKS}\n{encoding}" if measures else encoding)
    if report.answers:
        parts.append(_answers(report))
    return "\n\n".join(parts + [f"Note: {note}" for note in notes(report)])


def notes(report: Report) -> list[str]:
    """What a reader must know before quoting the figures."""
    audit, found = report.audit, []
    for items, what in (
        (audit.absent_gold, "gold ids that are not in the corpus, and count as missed"),
        (audit.missing_query_images, "query images that are missing or damaged, so only the text was used"),
        (audit.unasked, "questions that were only such an image, and score 0"),
        (audit.missing_document_images, "document images that are missing or damaged, and were left out"),
    ):
        if items:
            found.append(f"{what}: {len(items):,} (first: {_escaped(items[0])}).")
    if unjudged := sum(not question.gold for question in report.dataset.questions):
        found.append(f"questions with no gold document, which are not in the ranking metrics: {unjudged:,}.")
    if not audit.corpus_checked:
        found.append("the dataset has no corpus of its own, so the index's documents were searched.")
    if report.answers and report.dataset.scoring == "evqa":
        found.append("E-VQA's official score also accepts what the BEM model does; that step is left out.")
    return found


def markdown(report: Report) -> str:
    """The summary, then each metric with its intervals, the question types and latency."""
    parts = ["# Retrieval results", summary(report)]
    if report.measures:
        parts += ["![Recall at k](recall.svg)"] * any(question.gold for question in report.dataset.questions)
        parts += ["## Metrics", "Percentages, with 95% bootstrap intervals over questions."]
    for name in METRICS:
        if measures := [measure for measure in report.measures if measure.startswith(name)]:
            rows = [
                [label, *(cell(report, label, m, interval=True) for m in measures)] for label in report.runs
            ]
            parts.append(markdown_table([["Retriever", *map(heading, measures)], *rows]))
    if report.by_type:
        parts += ["## By question type", _by_type(report)]
    timings = {"(encoding)": report.encoding} | {label: run.latency for label, run in report.runs.items()}
    rows = [
        [label, *(f"{ms[key]:.2f}" for key in ("batched", "median", "p95"))] for label, ms in timings.items()
    ]
    header = ["ms/query", "In a batch", "Alone, median", "Alone, 95th percentile"]
    return "\n\n".join([*parts, "## Latency", markdown_table([header, *rows])]) + "\n"


def latex(report: Report) -> str:
    """The headline figures as a booktabs table."""
    measures = _headline(report)
    rows = [["Retriever", *map(heading, measures)]]
    for label in report.runs:
        name = re.sub(r"[\\~^&%$#_{}]", lambda match: _LATEX.get(match[0], "\\" + match[0]), label)
        rows.append([name, *(cell(report, label, measure) for measure in measures)])
    header, *body = (" & ".join(row) + r" \\" for row in rows)
    lines = [rf"\begin{{tabular}}{{l{'r' * len(measures)}}}", r"\toprule", header, r"\midrule", *body]
    text = "\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""])
    return text.replace("↑", r"$^\uparrow$").replace("↓", r"$^\downarrow$")


def _headline(report: Report) -> list[str]:
    first, last = report.ks[0], report.ks[-1]
    others = (f"mrr@{last}", f"ndcg@{last}", f"passage@{first}")
    return [measure for measure in report.measures if measure.startswith("recall") or measure in others]


def _by_type(report: Report) -> str:
    measures = _headline(report)
    rows = [["Type", "Questions", "Retriever", *map(heading, measures)]]
    for type, by_label in report.by_type.items():
        for label, means in by_label.items():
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

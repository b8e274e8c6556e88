"""A report as one HTML page: the table, the plot, and the questions on which two retrievers disagree."""

import base64
from functools import cache
from typing import Any

from markdown_it import MarkdownIt
from markupsafe import Markup

from ..display.page import Picture, fill, picture
from .metrics import heading
from .plot import recall_plot
from .report import Report
from .tables import summary

_SHOWN = 20


def render(report: Report) -> str:
    """Every retriever is set against the baseline, and against the first one that was named."""
    labels, questions = list(report.runs), report.dataset.questions
    k = max((k for k in report.ks if k <= 5), default=report.ks[0])
    by_passage = f"passage@{k}" in report.measures
    measure = f"passage@{k}" if by_passage else f"recall@{k}"

    @cache
    def photo(row: int) -> Picture | None:
        image = questions[row].query.image
        return None if image is None else picture(image, 160)

    def side(label: str, row: int) -> dict[str, Any]:
        run = report.runs[label]
        hits = (run.chunks if by_passage else run.results)[row][:k]
        return {"label": label, "score": report.scores[label][row][measure], "hits": hits}

    def compare(label: str, other: str) -> dict[str, Any]:
        pairs = enumerate(zip(report.scores[label], report.scores[other], strict=True))
        gaps = {row: ours[measure] - theirs[measure] for row, (ours, theirs) in pairs if measure in ours}
        groups = []
        for winner, sign in (label, 1), (other, -1):
            rows = sorted((row for row in gaps if sign * gaps[row] > 0), key=lambda row: -abs(gaps[row]))
            cases = [
                (questions[row], photo(row), [side(label, row), side(other, row)]) for row in rows[:_SHOWN]
            ]
            groups.append({"winner": winner, "count": len(rows), "cases": cases})
        return {"label": label, "other": other, "ties": list(gaps.values()).count(0), "groups": groups}

    curves = {label: report.recall_curve(label) for label in labels}
    return fill(
        "report.html",
        name=report.dataset.name,
        summary=_from_markdown(summary(report)),
        plot=base64.b64encode(recall_plot(curves).encode()).decode() if all(curves.values()) else None,
        measure=heading(measure),
        by_passage=by_passage,
        comparisons=[
            compare(label, other)
            for first, other in enumerate(labels[:2], 1)
            for label in labels[first:]
            if measure in report.measures
        ],
    )


def _from_markdown(text: str) -> Markup:
    """Paragraphs and tables only: no tag, link or image can come of users' text."""
    parser = MarkdownIt("zero").enable(["table", "escape"])
    tokens = parser.parse(text)
    for token in tokens:
        token.attrs = {}  # alignment, as an inline style that the page's policy forbids
    return Markup(parser.renderer.render(tokens, parser.options, {}))

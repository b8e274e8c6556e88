"""A report as one HTML page: the table, the plot, and the questions on which two retrievers disagree."""

import base64
from collections.abc import Sequence
from functools import cache
from itertools import combinations
from typing import Any, NamedTuple

from markdown_it import MarkdownIt
from markupsafe import Markup

from ..display.page import Picture, fill, picture
from ..retrieval.hits import Hit
from .dataset import Question
from .metrics import covers, heading, page_of
from .plot import recall_plot
from .report import BASELINE, GoldHits, Report
from .tables import by_type, summary

_CASES = 20  # for each winner of a pair
_HITS = range(5, 21)  # for each side of a case
_GOLD = 4


class _Gap(NamedTuple):
    """By how much one retriever leads another on question `row` at the cut-off `k`."""

    size: float
    row: int
    k: int


def render(report: Report, gold: GoldHits = lambda question: ()) -> str:
    """The report as HTML. It compares the first named retriever with every other, and the others with dense.

    Args:
        gold: Gives the passages that a question should have found, to show beside those that it did.
    """
    questions = report.dataset.questions

    @cache
    def photo(row: int) -> Picture | None:
        query = questions[row].query
        return None if query.image is None or query.id in report.audit.unasked else picture(query.image, 160)

    @cache
    def evidence(row: int) -> tuple[Sequence[Hit], Picture | None]:
        """The gold passages, and the first picture among them."""
        hits = gold(questions[row])[:_GOLD]
        return hits, next((picture(hit.images[0].path, 160) for hit in hits if hit.images), None)

    def case(gap: _Gap, pair: Sequence[str], metric: str) -> dict[str, Any]:
        question, measure = questions[gap.row], f"{metric}@{gap.k}"
        shown, sides = min(max(gap.k, _HITS[0]), _HITS[-1]), []
        for label in pair:
            hits = report.runs[label].hits(metric)[gap.row][:shown]
            marked = [(hit, _is_gold(hit, question, metric)) for hit in hits]
            sides.append({"label": label, "score": report.scores[label][gap.row][measure], "hits": marked})
        return {
            "question": question,
            "photo": photo(gap.row),
            "evidence": evidence(gap.row),
            "measure": heading(measure),
            "sides": sides,
        }

    def compare(pair: Sequence[str]) -> dict[str, Any]:
        both = [
            m for m in (report.main_metric, "recall") if all(report.runs[label].hits(m) for label in pair)
        ]
        metric, groups = both[0], []
        for winner, loser in pair, pair[::-1]:
            gaps = _gaps(report, winner, loser, metric)
            # Each question once, at the first cut-off where its gap is widest.
            widest = {gap.row: gap for gap in sorted(gaps, key=lambda gap: (gap.size, -gap.k))}
            cases = sorted(widest.values(), key=lambda gap: (-gap.size, gap.k, gap.row))[:_CASES]
            groups.append(
                {
                    "winner": winner,
                    "wins": [sum(gap.k == k for gap in gaps) for k in report.ks],
                    "count": len(widest),
                    "cases": [case(gap, pair, metric) for gap in cases],
                }
            )
        measures = [heading(f"{metric}@{k}") for k in report.ks]
        return {"pair": pair, "measures": measures, "by_document": metric == "recall", "groups": groups}

    pairs = [
        pair for pair in combinations(report.labels, 2) if pair[0] == report.labels[0] or BASELINE in pair
    ]
    metric, curves = report.curves
    return fill(
        "report.html",
        name=report.dataset.name,
        summary=_from_markdown(summary(report)),
        by_type=_from_markdown(by_type(report)) if len(report.by_type) > 1 else None,
        plot=base64.b64encode(recall_plot(curves, metric).encode()).decode() if curves else None,
        comparisons=[compare(pair) for pair in pairs] if report.measures else [],
    )


def _gaps(report: Report, winner: str, loser: str, metric: str) -> list[_Gap]:
    """Every question and cut-off at which `winner` leads."""
    gaps = []
    for row, (ours, theirs) in enumerate(zip(report.scores[winner], report.scores[loser], strict=True)):
        for k in report.ks:
            if (size := ours.get(f"{metric}@{k}", 0) - theirs.get(f"{metric}@{k}", 0)) > 0:
                gaps.append(_Gap(size, row, k))
    return gaps


def _is_gold(hit: Hit, question: Question, metric: str) -> bool:
    if metric == "page":
        return page_of(hit) in question.pages
    return covers(hit, question.passages) if metric == "passage" else hit.document_id in question.gold


def _from_markdown(text: str) -> Markup:
    """Paragraphs and tables only: no tag, link or image can come of users' text."""
    parser = MarkdownIt("zero").enable(["table", "escape"])
    tokens = parser.parse(text)
    for token in tokens:
        token.attrs = {}  # alignment, as an inline style that the page's policy forbids
    return Markup(parser.renderer.render(tokens, parser.options, {}))

"""Hits and answers as compact text. Nothing in a document can move the cursor or restyle the terminal."""

import shutil
import textwrap
from collections.abc import Sequence

from ..documents import Query
from ..generation import Answer
from ..retrieval.hits import Hit, Results
from .wording import direct_match, one_line, place, printable, shorten, step_labels

_INDENT = "    "


def format_results(results: Sequence[Hit]) -> str:
    """A few lines a hit: title and score, source, the matching sentence, images with regions, the chain."""
    query = results.query if isinstance(results, Results) else None
    return "\n\n".join(_format_hit(rank, hit, query) for rank, hit in enumerate(results, 1)) or "No hits."


def format_answer(answer: Answer) -> str:
    """The answer, then the passages that the model saw."""
    seen = f"{len(answer.passages)} of {len(answer.results)} passages, {len(answer.images)} image(s)"
    return f"{printable(answer.text)}\n\nEvidence ({seen}):\n\n{format_results(answer.passages)}"


def _format_hit(rank: int, hit: Hit, query: Query | None) -> str:
    details = [" · ".join(place(hit)), shorten(hit.text[slice(*hit.sentence)], 400)]
    if hit.copies:
        more = f" and {len(hit.copies) - 3} more" * (len(hit.copies) > 3)
        details.append(f"also in: {', '.join(copy.document_id for copy in hit.copies[:3])}{more}")
    for image in hit.images[:3]:
        regions = ", ".join(dict.fromkeys(region.entity for region in image.regions if region.entity))
        line = f"image: {image.name} ({regions})" if regions else f"image: {image.name}"
        if image.box and image.box != (0, 0, 1, 1):
            line += ", best in the box " + " ".join(f"{side:.2f}" for side in image.box)
        details.append(line)
    if len(hit.images) > 3:
        details.append(f"and {len(hit.images) - 3} more image(s)")
    if len(hit.chain) > 1:
        details.append(f"via: {_format_chain(hit)}")
    elif query is not None:
        details.append(direct_match(query, hit))
    width = max(40, min(shutil.get_terminal_size().columns, 110))
    match = "" if hit.match is None else f", match {hit.match:.2f}"
    head = f"{rank:>2}. {shorten(hit.title or hit.document_id, 200)}  ({hit.score:.4g}{match})"
    wrapper = textwrap.TextWrapper(width, _INDENT, _INDENT, break_long_words=False, break_on_hyphens=False)
    return "\n".join([head, *(line for text in details for line in wrapper.wrap(one_line(text)))])


def _format_chain(hit: Hit) -> str:
    steps = []
    for step, label in zip(hit.chain, step_labels(hit.chain, 100), strict=True):
        relation = f"({step.relation}) " if step.relation else ""
        steps.append(f"{relation}[{step.kind}] {label}")
    return " → ".join(steps)

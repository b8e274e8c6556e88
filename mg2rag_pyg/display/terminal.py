"""Hits and answers as compact text. Nothing in a document can move the cursor or restyle the terminal."""

import re
import shutil
import textwrap
from collections.abc import Sequence

from ..generation import Answer
from ..retrieval.hits import Hit

# Controls but tab and newline, direction overrides, and surrogates, which cannot be encoded.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_INDENT = "    "


def printable(text: str) -> str:
    """`text` with U+FFFD for each character that a terminal or browser would obey and not show."""
    return _UNPRINTABLE.sub("\ufffd", re.sub("\r\n?|[\v\f]", "\n", text))


def place(hit: Hit) -> list[str]:
    """Where to find a hit: its id, file, page and heading, less those that repeat the title or each other."""
    at = hit.position
    parts = [hit.document_id, at.source, "" if at.page is None else f"page {at.page}", at.heading]
    return [part for part in dict.fromkeys(parts) if part and part != (hit.title or hit.document_id)]


def format_results(results: Sequence[Hit]) -> str:
    """A few lines a hit: title and score, source, the matching sentence, images with regions, the chain."""
    return "\n\n".join(_format_hit(rank, hit) for rank, hit in enumerate(results, 1)) or "No hits."


def format_answer(answer: Answer) -> str:
    """The answer, then the passages that the model saw."""
    seen = f"{len(answer.passages)} of {len(answer.results)} passages, {len(answer.images)} image(s)"
    return f"{printable(answer.text)}\n\nEvidence ({seen}):\n\n{format_results(answer.passages)}"


def _format_hit(rank: int, hit: Hit) -> str:
    details = [" · ".join(place(hit)), shorten(hit.text[slice(*hit.sentence)], 400)]
    if hit.copies:
        more = f" and {len(hit.copies) - 3} more" * (len(hit.copies) > 3)
        details.append(f"also in: {', '.join(copy.document_id for copy in hit.copies[:3])}{more}")
    for image in hit.images[:3]:
        regions = ", ".join(dict.fromkeys(region.entity for region in image.regions))
        details.append(f"image: {image.name} ({regions})" if regions else f"image: {image.name}")
    if len(hit.images) > 3:
        details.append(f"and {len(hit.images) - 3} more image(s)")
    if len(hit.chain) > 1:
        details.append("via: " + " → ".join(f"[{s.kind}] {shorten(s.label, 48)}" for s in hit.chain))
    width = max(40, min(shutil.get_terminal_size().columns, 110))
    match = "" if hit.match is None else f", match {hit.match:.2f}"
    head = f"{rank:>2}. {shorten(hit.title or hit.document_id, 200)}  ({hit.score:.4g}{match})"
    wrapper = textwrap.TextWrapper(width, _INDENT, _INDENT, break_long_words=False, break_on_hyphens=False)
    return "\n".join([head, *(line for text in details for line in wrapper.wrap(_line(text)))])


def _line(text: str) -> str:
    return " ".join(printable(text).split())


def shorten(text: str, length: int) -> str:
    """One line of at most `length` characters."""
    text = _line(text)
    return text if len(text) <= length else text[: length - 1].rstrip() + "…"

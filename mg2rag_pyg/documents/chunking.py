"""Cutting a document at sentences into chunks that an encoder reads whole."""

import re
from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TypeAlias

from .document import Document, Section

Span: TypeAlias = tuple[int, int]
TokenCounter: TypeAlias = Callable[[Sequence[str]], list[int]]

_PARAGRAPH_CHARACTERS = 10_000  # bounds the parser's memory
_CONTEXT_CHARACTERS = 300
_BREAKS = [re.compile(pattern) for pattern in (r"[.!?]\s+|[。！？]", r"[\n;]\s*", r"\s+")]


@dataclass(frozen=True)
class Chunk:
    """Consecutive sentences of one section. `context`, its title and heading, is embedded with it."""

    sentences: list[Span]
    section: Section
    context: str

    @property
    def start(self) -> int:
        return self.sentences[0][0]

    @property
    def end(self) -> int:
        return self.sentences[-1][1]


def trim(text: str, start: int, end: int) -> Span:
    """The span less the white space at its ends."""
    part = text[start:end]
    start += len(part) - len(part.lstrip())
    return start, start + len(part.strip())


def fit(text: str, spans: Sequence[Span], count: TokenCounter, limit: int) -> list[tuple[Span, int]]:
    """Split spans of `text` until each has at most `limit` tokens, halving a longer one at a natural break.

    Args:
        spans: (start, end) offsets in `text`.
        count: Gives the number of tokens in each of some texts.

    Returns:
        Each resulting span with its number of tokens, in order.
    """
    pieces = []
    for (start, end), size in zip(spans, count([text[a:b] for a, b in spans]), strict=True):
        if size <= limit or end - start < 2:
            pieces.append(((start, end), size))
            continue
        low, high = start + (end - start) * 2 // 5, end - (end - start) // 5
        breaks = (found.end() for pattern in _BREAKS if (found := pattern.search(text, low, high)))
        cut = min(max(next(breaks, (start + end) // 2), start + 1), end - 1)
        halves = [trim(text, start, cut), trim(text, cut, end)]
        pieces += fit(text, [(a, b) for a, b in halves if a < b], count, limit)
    return pieces


def _sections(document: Document) -> list[tuple[Section, int]]:
    """Each section with its end, covering the whole text."""
    sections = list(document.sections)
    if not sections or sections[0].start > 0:
        sections.insert(0, Section(0))
    return list(zip(sections, [*(s.start for s in sections[1:]), len(document.text)], strict=True))


def paragraphs(document: Document) -> list[Span]:
    """The stretches that the parser reads one at a time: no sentence crosses a section or a blank line."""
    text = document.text
    cuts = {0, len(text), *(s.start for s in document.sections)}
    cuts.update(blank.end() for blank in re.finditer(r"\n[ \t\r]*\n", text))
    spans = [trim(text, a, b) for a, b in pairwise(sorted(cuts))]
    spans = [(a, b) for a, b in spans if a < b]
    return [span for span, _ in fit(text, spans, lambda parts: list(map(len, parts)), _PARAGRAPH_CHARACTERS)]


def context_of(document: Document, heading: str = "") -> str:
    """The title and heading, shortened. They are embedded with a chunk, to say where it stands."""
    return ": ".join(dict.fromkeys(filter(None, (document.title, heading))))[:_CONTEXT_CHARACTERS]


def split_chunks(
    document: Document, sentences: Sequence[Span], count: TokenCounter, limit: int, target: int
) -> list[Chunk]:
    """Chunks of at most `limit` tokens, context included.

    A section that fits stays whole, so that a given passage is ranked as one. A longer one is cut into even
    chunks of about `target` tokens. A section with a figure and no text gets an empty chunk, as does an
    empty document.
    """
    chunks = []
    starts = [start for start, _ in sentences]
    anchors = [figure.offset for figure in document.figures if figure.offset is not None]
    for section, end in _sections(document):
        context = context_of(document, section.heading)
        own = sentences[bisect_left(starts, section.start) : bisect_left(starts, end)]
        if not own:
            if any(section.start <= anchor < end or anchor == section.start for anchor in anchors):
                chunks.append(Chunk([(section.start, section.start)], section, context))
            continue
        room = max(limit - count([context])[0] - 1, limit // 2)
        pieces = fit(document.text, own, count, room)
        total = sum(size for _, size in pieces)
        goal = total if total <= room else total / -(-total // min(target, room))
        used = 0
        for number, (span, size) in enumerate(pieces):
            if number == 0 or used + size > room or used + size / 2 > goal:
                chunks.append(Chunk([], section, context))
                used = 0
            chunks[-1].sentences.append(span)
            used += size
    return chunks or [Chunk([(0, 0)], Section(0), context_of(document))]

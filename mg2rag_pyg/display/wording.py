"""Hits in words, for both the terminal and the page."""

import re
from collections.abc import Sequence

from ..documents import Query
from ..documents.words import split_words, terms
from ..retrieval.hits import Copy, Hit, Step

# Controls but tab and newline, and surrogates, which cannot be encoded.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
_OVERRIDES = re.compile("[\u202d\u202e]")  # they reverse letters, so that a text reads as another
_DIRECTIONS = re.compile("[\u202a-\u202e\u2066-\u2069]")
_NAME = 48  # characters of a step that is not a sentence
_WORDS = 8  # that a direct match lists


def printable(text: str, directions: bool = False) -> str:
    """`text` with U+FFFD for each control character, and without the marks that set its direction.

    With `directions` it keeps those that embed or isolate: a browser confines them to their paragraph.
    """
    text = (_OVERRIDES if directions else _DIRECTIONS).sub("", text)
    return _UNPRINTABLE.sub("\ufffd", re.sub("\r\n?|[\v\f]", "\n", text))


def one_line(text: str) -> str:
    """`printable` text with each run of white space as one space."""
    return " ".join(printable(text).split())


def shorten(text: str, length: int) -> str:
    """One line of at most `length` characters."""
    text = one_line(text)
    return text if len(text) <= length else text[: length - 1].rstrip() + "…"


def place(hit: Hit | Copy) -> list[str]:
    """Where to find a hit: its id, file, page and heading, less those that repeat the title or each other."""
    at = hit.position
    parts = [hit.document_id, at.source, "" if at.page is None else f"page {at.page}", at.heading]
    return [part for part in dict.fromkeys(parts) if part and part != (hit.title or hit.document_id)]


def step_labels(chain: Sequence[Step], length: int) -> list[str]:
    """A line for each step. A sentence keeps about `length` characters, up to the name that it leads to."""
    labels = []
    for step, following in zip(chain, [*chain[1:], None], strict=False):
        if step.kind != "sentence":
            labels.append(shorten(step.label, _NAME))
        elif following is not None and following.kind == "entity":
            labels.append(_around(one_line(step.label), one_line(following.label), length))
        else:
            labels.append(shorten(step.label, length))
    return labels


def _around(sentence: str, name: str, length: int) -> str:
    """The part of a sentence that leads up to `name`, or all of it if it spells the name otherwise."""
    found = re.search(rf"(?<!\w){re.escape(name)}(?!\w)", sentence, re.IGNORECASE)
    if found is None or len(sentence) <= length:
        return sentence
    start = sentence.rfind(" ", 0, max(0, min(found.start(), found.end() - length))) + 1
    end = sentence.find(" ", max(found.end(), start + length))
    return "…" * (start > 0) + (sentence[start:] if end < 0 else f"{sentence[start:end]}…")


def direct_match(query: Query, hit: Hit) -> str:
    """What a hit has in common with the query, or "" if its chain came to it by way of something else."""
    if len(hit.chain) > 2 or any(step.kind == "chunk" for step in hit.chain[:-1]):
        return ""
    held = set(terms(f"{hit.title} {hit.position.heading} {hit.text}"))
    shared = dict.fromkeys(word for word in split_words(query.text) if held.intersection(terms(word)))
    if not shared:
        return "A direct match " + ("in meaning, not in words." if query.image is None else "for the photo.")
    words = ", ".join(f"“{word}”" for word in list(shared)[:_WORDS])
    return f"A direct match, which shares {words} with the query."

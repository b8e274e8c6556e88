"""How formatting that changes the meaning of words is written in plain text."""

import re


def raised(text: str) -> str:
    """A superscript: `10^6`. An ordinal's ending, a mark (®) and a citation ([2]) need no sign."""
    if not text.strip() or re.match(r"\s*(?:(?:st|nd|rd|th|TM|er|e|o|a)\s*$|[^\w(+−–-])", text):
        return text
    return f"^({text.strip()})" if re.search(r"\w[+−/-]\w", text) else "^" + text.lstrip()


def lowered(text: str, before: str) -> str:
    """A subscript. `H2O` is how people search for it, but digits must not join the digits `before` them."""
    return "_" + text if text[:1].isdigit() and before[-1:].isdigit() else text


def struck(text: str) -> str:
    """Struck-out text, as in Markdown: `~~12~~ 15`."""
    return f" ~~{text.strip()}~~ " if text.strip() else text


def formatted(text: str, before: str, shift: str | None, strike: bool) -> str:
    """A run of an Office file, whose `shift` may be "superscript" or "subscript"."""
    if strike:
        return struck(text)
    return raised(text) if shift == "superscript" else lowered(text, before) if shift == "subscript" else text


def check_box(checked: bool) -> str:
    return "☒" if checked else "☐"

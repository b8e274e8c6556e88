"""Inline HTML whose meaning is in its tags and not in its words."""

import re
from typing import Any

from . import inline
from .html_tree import BLOCKS, text_of

_FORMULAS = {"msup": "^", "msub": "_", "mfrac": "/"}


def spell_out(root: Any) -> None:
    """Write superscripts, struck-out words, formulas and the values of a form into the text."""
    for element in reversed(list(root.iterdescendants())):
        tag, style = element.tag, element.get("style", "")
        if tag == "sup" or re.search(r"vertical-align\s*:\s*super", style):
            _rewrite(element, inline.raised("".join(element.itertext())))
        elif tag == "sub":
            before = element.xpath("string(preceding-sibling::node()[1])")
            _rewrite(element, inline.lowered("".join(element.itertext()), before))
        elif tag in ("del", "s", "strike") or "line-through" in style:
            for part in _innermost_blocks(element):
                _rewrite(part, inline.struck(text_of(part)))
        elif tag in _FORMULAS and len(element) == 2:
            parts = (text if text.isalnum() else f"({text})" for text in map(text_of, element))
            _rewrite(element, _FORMULAS[tag].join(parts) + " ")
        elif tag == "msqrt":
            _rewrite(element, f"√({text_of(element)})")
        elif tag == "input" and element.get("type") in ("checkbox", "radio"):
            element.text = f" {inline.check_box(element.get('checked') is not None)} "
        elif tag == "input" and element.get("type", "text") in ("text", "number", "date", "email", "tel"):
            element.text = f" {element.get('value', '')} "
        elif tag == "select":
            element.tail = " ".join(
                ["", *map(text_of, element.xpath(".//option[@selected]")), element.tail or ""]
            )


def _innermost_blocks(element: Any) -> list[Any]:
    blocks = [other for other in element.iterdescendants() if BLOCKS.fullmatch(other.tag)]
    return [b for b in blocks if not any(BLOCKS.fullmatch(child.tag) for child in b)] or [element]


def _rewrite(element: Any, text: str) -> None:
    """Give an element this text in place of its own. Its links and images stay."""
    for child in element.iterdescendants():
        child.text = child.tail = None
    element.text = text

"""Inline HTML whose meaning is in its tags and not in its words."""

import re
from contextlib import suppress
from typing import Any

from cssselect import HTMLTranslator, SelectorError
from lxml import etree

from .. import limits
from . import inline
from .html_tree import BLOCKS, text_of
from .numerals import numeral

_FORMULAS = {"msup": "{}^{}", "msub": "{}_{}", "msubsup": "{}_{}^{}", "mfrac": "{}/{}", "mroot": "{}^(1/{})"}
_STRUCK = re.compile("text-decoration[^;]*line-through")
_STRUCK_CLASSES = {"line-through", "text-decoration-line-through", "strikethrough", "strikeout", "struck"}
_RAISED, _LOWERED = (re.compile(rf"vertical-align\s*:\s*{word}") for word in ("super", "sub"))
_LIST_STYLES = {"a": "lowerLetter", "A": "upperLetter", "i": "lowerRoman", "I": "upperRoman"}
_MAX_STYLE_WORK = 20_000_000  # selectors times tags


def apply_style_sheets(root: Any) -> None:
    """Give each element those rules of the page's <style> that strike, raise or lower it."""
    sheet = re.sub(r"(?s)/\*.*?(?:\*/|$)", "", " ".join(root.xpath("//style/text()")))
    rules = [
        (selector, style)
        for *_, selectors, style in (("{" + rule).split("{") for rule in sheet.split("}") if "{" in rule)
        if any(pattern.search(style.lower()) for pattern in (_STRUCK, _RAISED, _LOWERED))
        for selector in selectors.split(",")
    ]
    limits.check(len(rules) * int(root.xpath("count(//*)")), _MAX_STYLE_WORK, "style rules times tags")
    for selector, style in rules:
        with suppress(
            SelectorError, etree.XPathError
        ):  # such as `::before`, which styles no text of the page
            for element in root.xpath(HTMLTranslator().css_to_xpath(selector)):
                element.set("style", f"{style};{element.get('style', '')}")


def spell_out(root: Any) -> None:
    """Write superscripts, struck-out words, formulas and the values of a form into the text."""
    for element in reversed(list(root.iterdescendants())):
        tag, style, classes = element.tag, element.get("style", "").lower(), element.get("class", "").split()
        kind = element.get("type", "text").lower() if tag == "input" else None
        if tag == "sup" or (_RAISED.search(style) and not BLOCKS.fullmatch(tag)):
            apart = " " * (element.tail or "")[:1].isdigit()
            _rewrite(element, inline.raised("".join(element.itertext())) + apart)
        elif tag == "sub" or (_LOWERED.search(style) and not BLOCKS.fullmatch(tag)):
            before = element.xpath("string(preceding-sibling::node()[1])")
            _rewrite(element, inline.lowered("".join(element.itertext()), before))
        elif tag in ("del", "s", "strike") or _STRUCK.search(style) or _STRUCK_CLASSES.intersection(classes):
            for part in _innermost_blocks(element):
                _rewrite(part, inline.struck(text_of(part).replace("~~", "")))
        elif tag in _FORMULAS and len(element) == _FORMULAS[tag].count("{}"):
            parts = (text if text.isalnum() else f"({text})" for text in map(text_of, element))
            _rewrite(element, _FORMULAS[tag].format(*parts) + " ")
        elif tag == "msqrt":
            _rewrite(element, f"√({text_of(element)})")
        elif "katex-html" in classes:  # draws the formula that is beside it in MathML
            _rewrite(element, "")
        elif kind in ("checkbox", "radio") or element.get("aria-checked"):
            checked = element.get("checked") is not None or element.get("aria-checked") == "true"
            element.text = f" {inline.check_box(checked)} {element.text or ''}"
        elif kind in ("text", "number", "date", "time", "email", "tel", "url"):
            element.text = f" {element.get('value', '')} "
        elif tag == "select":
            chosen = map(text_of, element.xpath(".//option[@selected]"))
            element.tail = " ".join(["", *chosen, element.tail or ""])
        elif re.search(r"display\s*:\s*block", style):
            element.text, element.tail = f" {element.text or ''}", f" {element.tail or ''}"


def number_lists(root: Any) -> None:
    """Write each item's number before its first words, as a browser shows an ordered list."""
    for ordered in reversed(list(root.iter("ol"))):
        items, style = ordered.findall("li"), _LIST_STYLES.get(ordered.get("type"), "decimal")
        step = 1 if ordered.get("reversed") is None else -1
        count = _integer(ordered.get("start"), 1 if step > 0 else len(items))
        for item in items:
            count = _integer(item.get("value"), count)
            for words in item.xpath("descendant::text()[normalize-space()][1]"):
                label = f"{numeral(count, style)}. {words.lstrip()}"
                setattr(words.getparent(), "tail" if words.is_tail else "text", label)
            count += step


def _integer(value: str | None, default: int) -> int:
    return int(value) if value and re.fullmatch(r"\s*-?\d{1,9}\s*", value) else default


def _innermost_blocks(element: Any) -> list[Any]:
    blocks = [other for other in element.iterdescendants() if BLOCKS.fullmatch(other.tag)]
    return [b for b in blocks if not any(BLOCKS.fullmatch(child.tag) for child in b)] or [element]


def _rewrite(element: Any, text: str) -> None:
    """Give an element this text in place of its own. Its links and images stay."""
    for child in element.iterdescendants():
        child.text = child.tail = None
    element.text = text

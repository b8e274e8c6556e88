"""Puts back what LiteParse flattens: raised and lowered numbers, struck words, accents, dashes and quotes."""

import re
import unicodedata
from ctypes import c_double
from itertools import groupby

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from . import inline
from .layout import Box, Line, around
from .pdf_places import paths, place, shown

# Older TeX draws an accent as a character of its own.
_ACCENTS = dict(
    zip(
        "¨´`ˆ˜¸ˇ˘˚˙˝¯",
        "\u0308\u0301\u0300\u0302\u0303\u0327\u030c\u0306\u030a\u0307\u030b\u0304",
        strict=True,
    )
)
_BEFORE_LETTER = re.compile(r"(?!´(?:s|m|re|ll)\b)([¨´ˆ˜¸ˇ˘˚˙˝¯]|(?<=\w)`)([A-Za-zı])")
_FOLDED = str.maketrans("–—−‘’“”", "---''\"\"")  # as LiteParse spells them
_MAY_BE_SHIFTED = re.compile(r"(?<=\S)\s{0,2}([-−–+]?\d)|(?<=\d)([a-zA-Z])\b")
_THICKEST_RULE = 3  # points


class _Characters:
    """A page's characters in the order in which they are drawn, and the parts of lines that hold them."""

    def __init__(self, page: pdfium.PdfPage, parts: list[Line]) -> None:
        self.page, self.parts, self.layer = page, parts, page.get_textpage()
        codes = (raw.FPDFText_GetUnicode(self.layer.raw, i) for i in range(self.layer.count_chars()))
        self.text = "".join(chr(code) if code < 0x110000 else "\ufffd" for code in codes)

    def box(self, index: int, loose: bool = False) -> Box:
        """Around a character's ink, or if `loose`, as high as its font."""
        return shown(self.page, self.layer.get_charbox(index, loose))

    def origin(self, index: int) -> tuple[float, float]:
        x, y = c_double(), c_double()
        raw.FPDFText_GetCharOrigin(self.layer, index, x, y)
        return shown(self.page, (x.value, y.value, x.value, y.value)).middle

    def part(self, index: int) -> Line | None:
        middle = self.box(index).middle
        return next((part for part in self.parts if part.box.holds(*middle)), None)

    def rewrite(self, start: int, end: int, template: str) -> None:
        """Put `template` in place of these characters in their part. `{}` in it stands for them."""
        if (part := self.part(start)) is None:
            return
        before = _bare(self.text[max(start - 12, 0) : start])
        letters = "".join(self.text[start:end].split()).translate(_FOLDED)
        candidates = []  # the same characters may be in the part twice: take those after the longest context
        for found in re.finditer(r"[\s^_]*".join(map(re.escape, letters)), part.text.translate(_FOLDED)):
            ahead = _bare(part.text[: found.start()])[-6:]
            if before.endswith(ahead) and part.text[found.start() : found.end()] != template:
                candidates.append((-len(ahead), *found.span()))
        if candidates:
            _, left, right = min(candidates)
            part.text = part.text[:left] + template.format(part.text[left:right]) + part.text[right:]


def restore(parts: list[Line], page: pdfium.PdfPage, strokes: list[Box]) -> None:
    """Change the text of `parts`. `strokes` are the lines that a reviewer drew through words."""
    characters = _Characters(page, parts)
    for mark in re.finditer("[–—−‘’“”]", characters.text):
        characters.rewrite(*mark.span(), mark[0])
    for mark in _MAY_BE_SHIFTED.finditer(characters.text):
        rise = _rise(characters, mark.end() - 1, mark.start() - 1)
        after_digit = characters.text[mark.start() - 1].isdigit()
        if 0.15 < rise < 0.7 or (after_digit and -0.55 < rise < -0.08):
            characters.rewrite(*mark.span(mark.lastindex or 0), "^{}" if rise > 0 else "_{}")
    rules = [box for path in paths(page) if (box := place(page, path)).height < _THICKEST_RULE < box.width]
    _mark_struck(characters, rules + strokes)
    _place_accents(characters)
    for part in parts:
        text = part.text.replace("c¸", "ç")
        part.text = _BEFORE_LETTER.sub(lambda pair: _accented(pair[2], pair[1]) or pair[0], text)


def _bare(text: str) -> str:
    return re.sub(r"[\s^_~]", "", text).translate(_FOLDED)


def _rise(characters: _Characters, index: int, previous: int) -> float:
    """How far a character is above the one before, in that one's height. 0 unless it is smaller and close."""
    (x0, y0), (x1, y1) = characters.origin(previous), characters.origin(index)
    if y1 == y0:
        return 0
    before, own = (characters.box(i, loose=True).height for i in (previous, index))
    return (y0 - y1) / before if own < 0.92 * before and 0 < x1 - x0 < 1.5 * before else 0


def _mark_struck(characters: _Characters, rules: list[Box]) -> None:
    """Mark the words that a rule runs through and ends with. A chart's grid line runs on past its labels."""
    rules = [rule for rule in rules if any(_is_crossed(part.box, rule) for part in characters.parts)]
    if not rules:
        return
    boxes = {i: characters.box(i) for i, letter in enumerate(characters.text) if not letter.isspace()}
    struck: set[int] = set()
    for rule in rules:
        _, y = rule.middle
        row = [i for i, box in boxes.items() if abs(box.bottom - y) < 30 and rule.holds(box.middle[0], y)]
        crossed = [boxes[i] for i in row if boxes[i].top < y < boxes[i].bottom]
        if not crossed:
            continue
        ink = around(crossed)
        if _is_crossed(ink, rule) and rule.width - ink.width < 1.5 * ink.height + 2:
            struck.update(i for i in row if abs(boxes[i].middle[1] - y) < 0.6 * ink.height)
    for part, run in groupby(boxes, key=lambda index: index in struck and characters.part(index)):
        indices = list(run)
        if part and any(characters.text[index].isalnum() for index in indices):
            characters.rewrite(indices[0], indices[-1] + 1, inline.struck("{}"))


def _is_crossed(text: Box, rule: Box) -> bool:
    return (
        text.shared_width(rule) > 0
        and text.top + 0.25 * text.height < rule.middle[1] < text.bottom - 0.2 * text.height
    )


def _place_accents(characters: _Characters) -> None:
    """Join each accent to the letter, before or after it, that it is drawn over."""
    for mark in reversed(list(re.finditer(f"[{''.join(_ACCENTS)}]", characters.text))):
        at = mark.start()
        x, _ = characters.box(at).middle
        for index in (at + 1, at - 1):
            if index in range(len(characters.text)) and (
                letter := _accented(characters.text[index], mark[0])
            ):
                box = characters.box(index, loose=True)
                if box.left < x < box.right:
                    characters.rewrite(min(at, index), max(at, index) + 1, letter)
                    break


def _accented(letter: str, accent: str) -> str:
    """Empty if there is no such letter."""
    joined = unicodedata.normalize("NFC", letter.replace("ı", "i") + _ACCENTS[accent])
    return joined if len(joined) == 1 else ""

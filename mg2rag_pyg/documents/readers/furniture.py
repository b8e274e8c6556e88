"""What is printed on pages but is not their text: line and page numbers, running heads, watermarks."""

import re
from collections import Counter, defaultdict
from itertools import pairwise

from .layout import Block, Box, Line

_MARGIN = 0.13  # of a page's height or width
_PAGE_NUMBER = re.compile(r"(?i)[-–—\[( ]*(\d{1,4}|(?=[ivx])x{0,3}(?:ix|iv|v?i{0,3}))[-–—\]) ]*")
_NAMED_NUMBER = re.compile(r"(?i)\b(?:page|p\.|slide|seite|página) ?\d{1,4}(?: ?(?:of|/|von|de|sur) ?\d+)?\b")


def without_line_numbers(parts: list[Line], width: float) -> list[Line]:
    """Drop a column of numbers in a side margin that counts lines which wrap, as no list or table does."""
    numbers = [part for part in parts if part.text.isdecimal() and len(part.text) < 6]
    words = [part for part in parts if len(part.text) > 25]
    dropped: set[Line] = set()
    margin = min((part.box.left for part in words), default=0)
    for column in (
        [number for number in numbers if number.box.left < _MARGIN * width or number.box.right < margin],
        [number for number in numbers if number.box.right > (1 - _MARGIN) * width],
    ):
        column.sort(key=lambda number: number.box.top)
        steps = Counter(int(b.text) - int(a.text) for a, b in pairwise(column))
        if len(column) < (2 if steps[5] else 3) or max(steps[1], steps[5]) < 0.75 * (len(column) - 1):
            continue
        counted = [part for part in words if any(part.box.beside(number.box) for number in column)]
        wrapped = sum(part.text[0].islower() and len(part.text.split()) > 4 for part in counted)
        if wrapped and 4 * wrapped >= len(counted):
            dropped.update(column)
    return [part for part in parts if part not in dropped]


def in_margin(box: Box, height: float) -> bool:
    return box.bottom < _MARGIN * height or box.top > (1 - _MARGIN) * height


def drop_page_numbers(pages: list[tuple[list[Line], float]]) -> None:
    """From each page's (lines, height), drop a number in the margin if it counts the pages."""
    found: list[tuple[list[Line], Line, int | None]] = []
    for number, (lines, height) in enumerate(pages, 1):
        for line in lines:
            if not in_margin(line.box, height):
                continue
            if _NAMED_NUMBER.fullmatch(line.text) or re.fullmatch(rf"{number} ?(?:/|of) ?\d+", line.text):
                found.append((lines, line, 0))
            elif bare := _PAGE_NUMBER.fullmatch(line.text):
                row = [other for other in lines if other.box.beside(line.box) and other is not line]
                if len(row) < 3 and not any(0 < line.box.left - o.box.right < 4 * o.size for o in row):
                    found.append((lines, line, int(bare[1]) - number if bare[1].isdecimal() else None))
    shifts = Counter(shift for *_, shift in found)
    for lines, line, shift in found:
        if shift == 0 or (shifts[shift] > 1 and (shift is None or abs(shift) < 1000)):
            lines.remove(line)


def drop_repeats(pages: list[tuple[list[Block], float]], body: float) -> None:
    """From each page's (blocks, height), drop watermarks. Keep a running head once, atop its first page."""
    places: dict[tuple[str, int], list[tuple[list[Block], Block]]] = defaultdict(list)
    marks: dict[str, list[tuple[list[Block], Block]]] = defaultdict(list)
    for blocks, height in pages:
        for block in blocks:
            if block.rows:
                continue
            if in_margin(block.box, height) and block.size < 1.25 * body:
                text = _NAMED_NUMBER.sub("", block.text)
                places[text, round(20 * block.box.top / height)].append((blocks, block))
            elif block.size > 3 * body and block.box.top > height / 4:
                marks[block.text].append((blocks, block))
    for copies in places.values():
        if len(copies) >= (3 if len(pages) > 3 else 2):
            for blocks, block in copies:
                blocks.remove(block)
            copies[0][0].insert(0, copies[0][1])
    for copies in marks.values():
        if len(copies) >= max(2, 0.8 * len(pages)):
            for blocks, block in copies:
                blocks.remove(block)

"""A PDF page's text layer, from what LiteParse found on it: its lines, tables and form fields."""

import re
import unicodedata
from collections import defaultdict
from ctypes import c_double
from itertools import pairwise
from statistics import median
from typing import Any

import pypdfium2 as pdfium
import pypdfium2.raw as raw
from liteparse.types import LayoutBlock, ParsedPage

from . import inline
from .furniture import without_line_numbers
from .layout import Block, Box, Line, around, join_lines
from .tables import is_number

# Older TeX draws an accent as a character of its own, before the letter.
_ACCENTS = dict(
    zip(
        "¨´`ˆ˜¸ˇ˘˚˙˝¯",
        "\u0308\u0301\u0300\u0302\u0303\u0327\u030c\u0306\u030a\u0307\u030b\u0304",
        strict=True,
    )
)
_ACCENTED = re.compile(r"(?!´(?:s|m|re|ll)\b)([¨´ˆ˜¸ˇ˘˚˙˝¯]|(?<=\w)`)([A-Za-zı])")
_FORMULA = re.compile(r"\$([^$\s]*[_^]\{[^$]*)\$")  # LiteParse writes some scripts as $x^{2}$
_UNMAPPED = re.compile("[\x00-\x08\x0e-\x1f\ue000-\uf8ff\ufffd]")
_FOLDED = str.maketrans("–—−‘’“”", "---''\"\"")  # as LiteParse spells them
_NOTABLE = re.compile(r"(?<=\S)\s{0,2}(?:[-−–+]?\d)|[–—‘’“”]")


def box_of(found: Any) -> Box:
    return Box(found.x, found.y, found.x + found.width, found.y + found.height)


def position(page: pdfium.PdfPage, x: float, y: float) -> tuple[float, float]:
    """A point of the PDF's own space on the page as it is shown: cropped, turned, and with y downwards."""
    left, bottom, right, top = page.get_bbox()
    turned = [(x - left, top - y), (y - bottom, x - left), (right - x, y - bottom), (top - y, right - x)]
    return turned[page.get_rotation() // 90]


def read_text(parsed: ParsedPage, page: pdfium.PdfPage) -> tuple[list[Line], list[Block]]:
    """The parts of the page's lines, and its tables. A text layer that is gibberish gives none."""
    if _is_gibberish(parsed):
        return [], []
    parts = [Line(box_of(item), item.text, _size(item)) for item in parsed.text_items]
    _restore_typography(parts, page)
    for part in parts:
        part.text = _cleaned(part.text)
    _mark_struck(parsed, parts)
    parts = without_line_numbers([part for part in parts if part.text], parsed.width)
    parts += _form_fields(parsed, parts)
    tables = [table for block in parsed.blocks or [] if block.rows and (table := _table(block, parts))]
    return parts, tables


def _is_gibberish(parsed: ParsedPage) -> bool:
    """A font with no map to Unicode gives the numbers of its glyphs. A few dingbats do not spoil a page."""
    text, signs = "".join(item.text for item in parsed.text_items), parsed.complexity
    if len(_UNMAPPED.findall(text)) > max(20, 0.1 * len(text)):
        return True
    return signs is not None and signs.is_garbled and signs.text_length < 0.7 * len(text)


def _size(item: Any) -> float:
    """A font's stated size is 1 where the page scales it by a matrix."""
    if round(item.rotation) % 180 == 90:  # an axis label or a stamp in the margin, never a heading
        return max(min(item.width / 1.15, 9), 1)
    stated = item.font_size or 0
    return max(round(stated if 0.55 < stated / (item.height or 1) < 1.4 else item.height / 1.15, 1), 1)


def _cleaned(text: str) -> str:
    def accented(match: re.Match[str]) -> str:
        letter = unicodedata.normalize("NFC", match[2].replace("ı", "i") + _ACCENTS[match[1]])
        return letter if len(letter) == 1 else match[0]

    text = re.sub(r"[\x02\xad]$", "-", text.strip()).replace("c¸", "ç")
    text = _FORMULA.sub(lambda formula: re.sub("[{}]", "", formula[1]), text)
    text = re.sub(r"^[\ue000-\uf8ff](?=\s|$)", "•", text)  # a bullet in a symbol font
    return " ".join(
        re.sub(r"[\x00-\x08\x0e-\x1f\xad\ufffe\uffff]", "", _ACCENTED.sub(accented, text)).split()
    )


def _restore_typography(parts: list[Line], page: pdfium.PdfPage) -> None:
    """Put back what LiteParse flattens: a raised number (`10^6`, not `106`), dashes and quotation marks."""
    text = page.get_textpage()
    codes = (raw.FPDFText_GetUnicode(text.raw, index) for index in range(text.count_chars()))
    characters = "".join(chr(code) if code < 0x110000 else "\ufffd" for code in codes)
    for match in _NOTABLE.finditer(characters):
        mark = match[0].strip()
        start = match.end() - len(mark)
        left, bottom, right, top = text.get_charbox(start)
        if mark[-1].isdigit() and _is_raised(text, match.end() - 1, match.start() - 1):
            printed = "^" + mark
        elif (printed := mark) == mark.translate(_FOLDED):
            continue
        point = position(page, (left + right) / 2, (bottom + top) / 2)
        before = "".join(characters[max(start - 12, 0) : start].split())
        for part in parts:
            if part.box.holds(*point):
                part.text = _replaced(part.text, before, mark.translate(_FOLDED), printed)
                break


def _is_raised(text: pdfium.PdfTextPage, index: int, previous: int) -> bool:
    """Whether a character is smaller and higher than the one before it, and close behind it."""
    (x0, y0), (x1, y1) = _origin(text, previous), _origin(text, index)
    if y1 <= y0:
        return False
    before, own = (box[3] - box[1] for box in (text.get_charbox(i, loose=True) for i in (previous, index)))
    return own < 0.92 * before and 0.15 * before < y1 - y0 < 0.7 * before and 0 < x1 - x0 < 1.5 * before


def _origin(text: pdfium.PdfTextPage, index: int) -> tuple[float, float]:
    x, y = c_double(), c_double()
    raw.FPDFText_GetCharOrigin(text, index, x, y)
    return x.value, y.value


def _replaced(text: str, before: str, old: str, new: str) -> str:
    """Replace the `old` that follows the longest piece of the end of `before`."""
    candidates = []
    for found in re.finditer(re.escape(old), text):
        ahead = "".join(text[: found.start()].replace("^", "").split())[-6:]
        if before.translate(_FOLDED).endswith(ahead.translate(_FOLDED)):
            candidates.append((-len(ahead), found.start(), found.end()))
    if not candidates:
        return text
    _, start, end = min(candidates)
    return text[:start] + new + text[end:]


def _mark_struck(parsed: ParsedPage, parts: list[Line]) -> None:
    """Write struck-out words as `~~12~~`. In a chart, a line through a label means nothing."""
    if parsed.complexity and parsed.complexity.layout and parsed.complexity.layout.figure_count:
        return
    for block in parsed.blocks or []:
        struck = re.findall("~~(.+?)~~", block.text or "")
        for part in (parts[number] for number in block.text_item_indices):
            if part.text in struck:
                part.text = inline.struck(part.text).strip()


def _table(block: LayoutBlock, parts: list[Line]) -> Block | None:
    """Fill the cells that LiteParse found, taking their text out of `parts`. None if they are no table."""
    found = [row for row in (block.header, *(block.rows or [])) if row]
    cells = [
        (box_of(cell.bbox), y, x) for y, row in enumerate(found) for x, cell in enumerate(row) if cell.bbox
    ]
    if not cells:
        return None
    if block.header and (below := [box.top for box, y, _ in cells if y == 1]):  # it may have several lines
        cells = [
            (box if y else box._replace(bottom=max(box.bottom, min(below))), y, x) for box, y, x in cells
        ]
    whole = around(box for box, _, _ in cells)
    used = sorted((part for part in parts if whole.holds(*part.box.middle)), key=lambda part: part.box.top)
    rows: dict[int, dict[int, list[Line]]] = defaultdict(lambda: defaultdict(list))
    for part in used:
        y, x = _cell_of(part.box, cells)
        rows[y][x].append(part)
    grid = [[_cell_text(row[x]) for x in range(max(map(len, found)))] for row in rows.values()]
    if not _is_table(grid):
        return None
    parts[:] = [part for part in parts if not whole.holds(*part.box.middle)]
    header = grid.pop(0) if block.header and not all(map(is_number, grid[0][1:])) else []
    return Block(whole, [], median(part.size for part in used), rows=grid, header=header)


def _cell_of(part: Box, cells: list[tuple[Box, int, int]]) -> tuple[int, int]:
    """The row and column of a part. If LiteParse left out its row, one is added to `cells`."""
    if inside := [(box.area, y, x) for box, y, x in cells if box.holds(*part.middle)]:
        return min(inside)[1:]
    _, _, column = min(cells, key=lambda cell: abs(cell[0].middle[0] - part.middle[0]))
    row = next((y for box, y, _ in cells if box.beside(part)), None)
    if row is None:
        row = len(cells) + round(part.bottom)
        cells.append((part, row, column))
    return row, column


def _cell_text(parts: list[Line]) -> str:
    return " ".join(line.text for line in join_lines(parts))


def _is_table(grid: list[list[str]]) -> bool:
    """Columns of prose, and prose beside a chart, also line up. There, sentences run on from row to row."""
    run_on = sum(
        any(
            a.count(" ") > 1 and a[-1] != "." and b[:1].islower() and " " in b
            for a, b in zip(*pair, strict=False)
        )
        for pair in pairwise(grid)
    )
    filled = sum(sum(map(bool, row)) > 1 for row in grid)
    longest = max((len(cell) for row in grid for cell in row), default=0)
    return len(grid) > 1 and 3 * run_on < len(grid) < 2 * filled and longest < 500


def _form_fields(parsed: ParsedPage, lines: list[Line]) -> list[Line]:
    """Check boxes, and the filled fields that the file leaves to the viewer to draw."""
    fields = []
    for field in parsed.form_fields or []:
        if field.rect is None or field.field_flags & raw.FPDF_FORMFLAG_TEXT_PASSWORD:
            continue
        box = box_of(field.rect)
        drawn = [line for line in lines if box.shared_width(line.box) > 0 and box.beside(line.box)]
        if field.type in ("checkbox", "radio", "radiobutton"):
            fields.append(Line(box, inline.check_box(bool(field.checked)), box.height or 1))
        elif (value := _cleaned(field.value or "")) and not any(line.text in value for line in drawn):
            fields.append(Line(box, value, min(box.height, 10) or 1))
    return fields

"""A PDF page's text layer, from what LiteParse found on it: its lines, tables and form fields."""

import math
import re
from collections import defaultdict
from itertools import pairwise
from statistics import median

import pypdfium2 as pdfium
import pypdfium2.raw as raw
from liteparse.types import LayoutBlock, LayoutCell, ParsedPage, TextItem

from . import inline, pdf_typography
from .furniture import without_line_numbers
from .layout import Block, Box, Line, around, join_lines
from .pdf_gibberish import is_gibberish
from .pdf_places import box_of
from .tables import is_number

_FORMULA = re.compile(r"\$([^$\s]*[_^]\{[^$]*)\$")  # LiteParse writes some scripts as $x^{2}$


def read_text(parsed: ParsedPage, page: pdfium.PdfPage) -> tuple[list[Line], list[Block]]:
    """The parts of the page's lines, and its tables. A text layer that is gibberish gives none."""
    if is_gibberish(parsed, page):
        return [], []
    items = [item for item in parsed.text_items if not _is_watermark(item, parsed.text_items)]
    scale = _text_scale(page)
    parts = [Line(box_of(item), item.text, _size(item, scale)) for item in items]
    struck = [note for note in parsed.annotations or [] if note.subtype == "strikeout"]
    pdf_typography.restore(parts, page, [box_of(rect) for note in struck for rect in note.quadpoint_rects])
    for part in parts:
        part.text = _cleaned(part.text)
    parts = without_line_numbers([part for part in parts if part.text], parsed.width)
    parts = _with_entries(parsed, parts)
    tables = [table for block in parsed.blocks or [] if block.rows and (table := _table(block, parts))]
    return parts, tables


def _is_watermark(item: TextItem, items: list[TextItem]) -> bool:
    """Large words that lie across lines of the text."""
    if _size(item) < 30 or sum(map(str.isalpha, item.text)) < 4:
        return False
    box = box_of(item)
    under = [box_of(other) for other in items if 3 * _size(other) < _size(item)]
    return (
        sum(abs(box.middle[1] - b.middle[1]) < box.height / 3 and box.shared_width(b) > 50 for b in under) > 1
    )


def _text_scale(page: pdfium.PdfPage) -> float:
    """By how much most of the text is shrunk. A browser states its fonts in pixels, which are 3/4 point."""
    text, matrix, scales = page.get_textpage(), raw.FS_MATRIX(), []
    for index in range(0, text.count_chars(), 37):
        raw.FPDFText_GetMatrix(text, index, matrix)
        scales.append(math.hypot(matrix.c, matrix.d))
    return scale if 0.5 < (scale := median(scales or [1])) < 0.9 else 1


def _size(item: TextItem, scale: float = 1) -> float:
    """A font's stated size is wrong where the page scales it by a matrix."""
    if round(item.rotation) % 180 == 90:  # an axis label or a stamp in the margin, never a heading
        return max(min(item.width / 1.15, 9), 1)
    stated = (item.font_size or 0) * scale
    return max(round(stated if 0.55 < stated / (item.height or 1) < 1.4 else item.height / 1.15, 1), 1)


def _cleaned(text: str) -> str:
    text = re.sub(r"[\x02\xad]$", "-", text.strip())
    text = _FORMULA.sub(lambda formula: re.sub("[{}]", "", formula[1]), text)
    text = re.sub(r"^[\ue000-\uf8ff](?=\s|$)", "•", text)  # a bullet in a symbol font
    return " ".join(re.sub(r"[\x00-\x08\x0e-\x1f\xad\ufffe\uffff]", "", text).split())


def _table(block: LayoutBlock, parts: list[Line]) -> Block | None:
    """Fill the cells that LiteParse found, taking their text out of `parts`. None if they are no table."""
    found = [row for row in (block.header, *(block.rows or [])) if row]
    named = bool(block.header)
    while len(found) > 2 and _is_line_of_prose(found[0], found[1], parts):
        found, named = found[1:], False
    cells = [
        (box_of(cell.bbox), y, x) for y, row in enumerate(found) for x, cell in enumerate(row) if cell.bbox
    ]
    if not cells:
        return None
    if named and (below := [box.top for box, y, _ in cells if y == 1]):  # it may have several lines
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
    header = grid.pop(0) if named and not all(map(is_number, grid[0][1:])) else []
    return Block(whole, [], median(part.size for part in used), rows=grid, header=header)


def _is_line_of_prose(row: list[LayoutCell], below: list[LayoutCell], parts: list[Line]) -> bool:
    """Whether a first row is the end of the paragraph above, which LiteParse may take into a table."""
    boxes, columns = ([box_of(cell.bbox) for cell in cells if cell.bbox] for cells in (row, below))
    lines = join_lines(
        [part for part in parts if any(part.box.beside(b) and part.box.shared_width(b) > 0 for b in boxes)]
    )
    if len(lines) != 1:
        return False
    spanned = sum(lines[0].box.shared_width(column) > 0 for column in columns)
    return lines[0].text[0].islower() or (spanned > 1 and lines[0].text.count(" ") > 5)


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


def _with_entries(parsed: ParsedPage, lines: list[Line]) -> list[Line]:
    """Add check boxes, and what was chosen or typed, in a field or over the page, and is not drawn yet."""
    entries = [(note.rect, note.contents) for note in parsed.annotations or [] if note.subtype == "freetext"]
    added = []
    for field in parsed.form_fields or []:
        if field.rect is None or field.field_flags & raw.FPDF_FORMFLAG_TEXT_PASSWORD:
            continue
        box = box_of(field.rect)
        if field.type in ("checkbox", "radio"):
            added.append(Line(box, inline.check_box(bool(field.checked)), box.height or 1))
            continue
        if field.type == "listbox":  # it also draws the options that were not chosen
            lines = [line for line in lines if not box.holds(*line.box.middle)]
        entries.append((field.rect, ", ".join(field.selected_options) or field.value))
    for box, value in ((box_of(rect), _cleaned(value or "")) for rect, value in entries if rect):
        drawn = [line for line in lines if box.shared_width(line.box) > 0 and box.beside(line.box)]
        if value and not any(line.text in value for line in drawn):
            added.append(Line(box, value, min(box.height, 10) or 1))
    return lines + added

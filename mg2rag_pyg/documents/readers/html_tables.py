"""Tables as text that can be searched: each row is a paragraph that carries its column names."""

from collections import Counter
from itertools import zip_longest
from typing import Any

from lxml import etree

from .. import limits
from .html_tree import ROW, text_of
from .tables import row_text, starts_with_header

_MAX_COLUMNS = 200
_KEPT = ("src", "data-src", "alt", "href")  # of the images and links in a row


def flatten_table(table: Any) -> None:
    """Rewrite each row as `Header: cell; Header: cell`, or `cell | cell`. A layout table is left alone."""
    if next(table.iterdescendants("table", "h1", "h2", "h3", "h4"), None) is not None:
        return
    rows = list(table.iter("tr"))
    for block in table.iter("p", "div", "li", "td", "th"):
        block.tail = " " + (block.tail or "")
    grid = _grid(rows)
    if max(map(len, grid), default=0) < 2 or any(len(text_of(cell)) > 2000 for cell in table.iter("td")):
        return
    header: list[str] = []
    header_above = False
    filled = Counter(x for row in grid for x, cell in enumerate(row) if text_of(cell))
    unmarked = table.find(".//th") is None and starts_with_header(
        [list(map(text_of, row)) for row in grid[:20]]
    )
    for row, cells in zip(rows, grid, strict=True):
        texts = [text_of(cell) for cell in cells]
        first, several = row is rows[0], len(set(cells)) > 1
        flat = etree.Element(ROW)
        if row is not rows[-1] and several and ((first and unmarked) or _is_header(row, cells, first)):
            if header_above:  # a header in two tiers
                texts = [
                    a if a == b else f"{a} {b}".strip() for a, b in zip_longest(header, texts, fillvalue="")
                ]
            header, header_above = texts, True
            flat.text = row_text([], [name for x, name in enumerate(header) if filled[x] < 2])
        else:
            once = [text if x == 0 or cells[x] is not cells[x - 1] else "" for x, text in enumerate(texts)]
            flat.text, header_above = row_text(header if several else [], once), False
        for kept in row.iter("img", "a"):
            etree.SubElement(flat, kept.tag, {key: kept.get(key) for key in _KEPT if kept.get(key)})
        row.getparent().replace(row, flat)


def _grid(rows: list[Any]) -> list[list[Any]]:
    """The cell at each position. One that spans rows or columns is at each of them."""
    grid: list[dict[int, Any]] = [{} for _ in rows]
    filled = 0
    for y, row in enumerate(rows):
        x = 0
        for cell in row.iter("td", "th"):
            while x in grid[y]:
                x += 1
            width, height = (_span(cell.get(name, "")) for name in ("colspan", "rowspan"))
            for below in grid[y : y + height]:
                below.update(dict.fromkeys(range(x, x + width), cell))
                filled += width
            limits.check(filled, limits.MAX_ELEMENTS, "table cells")
    limits.check(sum(max(row, default=0) for row in grid), limits.MAX_ELEMENTS, "table cells")
    return [[row.get(x) for x in range(max(row, default=-1) + 1)] for row in grid]


def _span(value: str) -> int:
    return min(int(value[:4]), _MAX_COLUMNS) or 1 if value.isdecimal() else 1


def _is_header(row: Any, cells: list[Any], first: bool) -> bool:
    """A row of <th>, or a first row in bold, as in most Word documents."""
    named = [cell for cell in cells if text_of(cell)]
    if len(named) < 2 and not (named and len(cells) == 2 and not text_of(cells[0])):
        return False
    if row.getparent().tag == "thead" or all(cell.tag == "th" for cell in named):
        return True
    return first and all(text_of(c) == text_of(next(c.iter("b", "strong"), None)) for c in named)

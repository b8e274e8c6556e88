"""Excel workbooks, by openpyxl. A sheet is a section, and a row a paragraph that carries its column names."""

import datetime
import io
import re
import warnings
import zipfile
from collections import defaultdict
from typing import Any

from openpyxl import load_workbook
from openpyxl.utils import range_boundaries

from .. import limits
from ..draft import Draft
from . import office
from .tables import is_number, row_text, starts_with_header

Row = dict[int, str]  # the filled cells, by column

_RANGE = re.compile(rb"<(?:\w+:)?(?:mergeCell|hyperlink)\s[^>]*?\bref=[\"']([^\"']+)")
_UNCALCULATED = re.compile(rb"</f>(?:<v ?/>|<v></v>)?</c>")


def read(data: bytes) -> Draft:
    with office.package(data, "XLSX") as archive, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # of features that it would not save again
        uncalculated = _inspect(archive)
        draft = Draft(title=office.title_of(archive), icons=True)
        book = load_workbook(io.BytesIO(data), data_only=True, keep_links=False)
        formulas = load_workbook(io.BytesIO(data), keep_links=False) if uncalculated else book
        for sheet in book.worksheets:
            rows, bold = _rows(sheet, formulas[sheet.title])
            if rows or sheet._images:
                draft.heading(sheet.title, 1)
                _write_rows(draft, rows, bold)
            for image in sheet._images:
                draft.figure(image._data(), f"figure in {sheet.title}")
    return draft


def _inspect(archive: zipfile.ZipFile) -> bool:
    """Refuse vast merged ranges, which openpyxl fills cell by cell. Tell if a formula lacks its result."""
    cells, uncalculated = 0, False
    for markup in (archive.read(name) for name in archive.namelist() if name.lower().endswith(".xml")):
        uncalculated = uncalculated or bool(_UNCALCULATED.search(markup))
        for span in _RANGE.findall(markup):
            left, top, right, bottom = range_boundaries(span.decode())
            cells += ((right or 16_384) - (left or 1) + 1) * ((bottom or 1_048_576) - (top or 1) + 1)
            limits.check(cells, limits.MAX_ELEMENTS, "merged cells")
    return uncalculated


def _rows(sheet: Any, formulas: Any) -> tuple[dict[int, Row], set[int]]:
    """The filled rows by number, and the numbers of those in bold. A merged cell fills its range."""
    rows: dict[int, Row] = defaultdict(dict)
    plain = set()
    for (y, x), cell in sorted(sheet._cells.items()):  # `iter_rows` would make every empty cell too
        text = _shown(cell)
        if cell.value is None and cell.data_type == "n":  # as a script saves a formula
            text = _shown(formulas.cell(y, x))
        if cell.comment:
            text = f"{text} ({cell.comment.text})"
        if text := " ".join(text.split()):
            rows[y][x] = text
            if y not in plain and not cell.font.b:
                plain.add(y)
    for span in sheet.merged_cells.ranges:
        if merged := rows.get(span.min_row, {}).get(span.min_col):
            # Across columns only above other names, or it would be repeated in its own row.
            across = span.min_row not in plain and len(set(rows[span.min_row].values())) > 1
            for y, x in span.cells:
                if y in rows and (x == span.min_col or across):
                    rows[y][x] = merged
    return dict(rows), set(rows) - plain


def _shown(cell: Any) -> str:
    """A value as the sheet shows it, in what matters to its meaning. Dates are in ISO form."""
    value, style = cell.value, cell.number_format
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ", "seconds").removesuffix(" 00:00:00")
    if not isinstance(value, int | float):
        return "" if value is None else str(getattr(value, "text", value))
    style = style.partition(";")[0]
    if re.fullmatch("0+", style) and value == int(value):
        return str(int(value)).zfill(len(style))
    if "%" in re.sub(r'"[^"]*"|\\.', "", style):
        return f"{100 * value:.12g}%"
    unit = re.search(r'\[\$([^\]-]+)|"([^"]*\S[^"]*)"|([$€£¥])(?!-)', style)
    if unit is None:
        return f"{value:.15g}"
    sign = unit[unit.lastindex or 0].strip()
    return f"{value:.15g} {sign}" if re.search("[0#]", style[: unit.start()]) else f"{sign}{value:.15g}"


def _write_rows(draft: Draft, rows: dict[int, Row], bold: set[int]) -> None:
    """A sheet may hold several tables, each after an empty row, with titles and notes between them."""
    header: Row = {}
    numbers = sorted(rows)
    fresh, tier = True, False  # no row of a table yet since the last gap; the row above was a header
    for place, number in enumerate(numbers):
        row = rows[number]
        fresh = fresh or number - 1 not in rows
        below = [rows[other] for other in numbers[place + 1 : place + 6]]
        if len(row) > 1 and below and tier and number in bold and not any(map(is_number, row.values())):
            names = {x: dict.fromkeys(filter(None, (header.get(x), row.get(x)))) for x in header | row}
            header = {x: " ".join(words) for x, words in names.items()}
        elif len(row) > 1 and below and fresh and _is_header(row, below, number in bold, bool(header)):
            header, fresh, tier = row, False, True
        else:
            if tier and (unused := _unused(header, [rows[other] for other in numbers[place:]])):
                draft.paragraph(unused)
            names_used = header if len(row) > 1 or not fresh else {}
            columns = sorted(row)
            draft.paragraph(row_text([names_used.get(x, "") for x in columns], [row[x] for x in columns]))
            fresh, tier = fresh and len(row) < 2, False


def _unused(header: Row, rows: list[Row]) -> str:
    """The names of the columns that are empty."""
    return row_text([], [name for x, name in header.items() if not any(x in row for row in rows)])


def _is_header(row: Row, below: list[Row], bold: bool, in_table: bool) -> bool:
    """Whether the first row of several cells after a gap names columns. A gap may also be within a table."""
    columns = sorted({x for other in (row, below[0]) for x in other})
    grid = [[other.get(x, "") for x in columns] for other in (row, *below)]
    words = not any(is_number(cell) or cell.endswith(":") for cell in row.values())
    numbers_below = any(is_number(below[0].get(x, "")) for x in row)
    if in_table:
        return words and (bold or numbers_below)
    return (words and (bold or 2 * len(row) > len(columns))) or starts_with_header(grid)

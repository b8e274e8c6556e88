"""Excel workbooks, by openpyxl. A sheet is a section, and a row a paragraph that carries its column names."""

import datetime
import io
import re
import warnings
import zipfile
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from openpyxl import load_workbook
from openpyxl.cell.rich_text import CellRichText
from openpyxl.utils import range_boundaries

from .. import limits
from ..draft import Draft
from . import inline, office
from .tables import is_number, row_text, starts_with_groups, starts_with_header

Row = dict[int, str]  # the filled cells, by column

_RANGE = re.compile(rb"<(?:\w+:)?(?:mergeCell|hyperlink)\s[^>]*?\bref=[\"']([^\"']+)")
_UNCALCULATED = re.compile(rb"</f>(?:<v ?/>|<v></v>)?</c>")


def read(data: bytes) -> Draft:
    with office.package(data, "XLSX") as archive, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # of features that it would not save again
        uncalculated = _inspect(archive)
        draft = Draft(title=office.title_of(archive), icons=True)
        book = load_workbook(io.BytesIO(data), data_only=True, keep_links=False, rich_text=True)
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
        if cell.has_style and cell.font.strike and not isinstance(cell.value, CellRichText):
            text = inline.struck(text)
        if cell.comment:
            text = f"{text} ({cell.comment.text})"
        if text := " ".join(text.split()):
            rows[y][x] = text
            if y not in plain and not cell.font.b:
                plain.add(y)
    for span in sheet.merged_cells.ranges:
        if merged := rows.get(span.min_row, {}).get(span.min_col):
            # Across columns only above other names, or it would be repeated in its own row.
            own = set(rows[span.min_row].values())
            across = len(own) > 1 and not any(map(is_number, own))
            for y, x in span.cells:
                if y in rows and (x == span.min_col or across):
                    rows[y][x] = merged
    return dict(rows), set(rows) - plain


def _shown(cell: Any) -> str:
    """A value as the sheet shows it, in what matters to its meaning. Dates are in ISO form."""
    value, style = cell.value, cell.number_format
    if isinstance(value, CellRichText):
        return _formatted(value)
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
    if scaled := re.search("[0#](,+)(?![,0#?])", style):  # shown in thousands or millions
        value /= 1000 ** len(scaled[1])
    unit = re.search(r'\[\$([^\]-]+)|"([^"]*\S[^"]*)"|([$€£¥])(?!-)', style)
    if unit is None:
        return f"{cell.value:.15g}"
    sign = unit[unit.lastindex or 0].strip()
    return f"{value:.15g} {sign}" if re.search("[0#]", style[: unit.start()]) else f"{sign}{value:.15g}"


def _formatted(runs: CellRichText) -> str:
    text = ""
    for run in runs:
        font = getattr(run, "font", None)
        text += inline.formatted(str(run), text, font.vertAlign, font.strike) if font else str(run)
    return text


def _write_rows(draft: Draft, rows: dict[int, Row], bold: set[int]) -> None:
    """A sheet may hold several tables, each after an empty row, with titles and notes between them."""
    header: Row = {}
    numbers = sorted(rows)
    fresh, named_until = True, 0  # no row of a table yet since the last gap; the header's last row
    for place, number in enumerate(numbers):
        if number <= named_until:
            continue
        row, fresh = rows[number], fresh or number - 1 not in rows
        block = [rows[other] for other in numbers[place : place + 6]]
        if fresh and len(row) > 1 and (tiers := _header_rows(block, number in bold, bool(header))):
            names = {x: [tier[x] for tier in block[:tiers] if x in tier] for x in row | block[tiers - 1]}
            header = {x: " ".join(dict.fromkeys(words)) for x, words in names.items()}
            fresh, named_until = False, numbers[place + tiers - 1]
            draft.paragraph(_unused(header, (rows[other] for other in numbers[place + tiers :])))
            continue
        fresh = fresh and len(row) < 2  # a title or a note, which is in no column
        columns = sorted(row)
        draft.paragraph(
            row_text([] if fresh else [header.get(x, "") for x in columns], [row[x] for x in columns])
        )


def _unused(header: Row, rows: Iterable[Row]) -> str:
    """The names of the columns that are empty."""
    empty = set(header)
    for row in rows:
        if not (empty := empty - row.keys()):
            break
    return row_text([], [header[x] for x in sorted(empty)])


def _header_rows(block: list[Row], bold: bool, in_table: bool) -> int:
    """How many of the rows after a gap name columns: 0, 1 or 2. A gap may also be within a table."""
    if len(block) < 2:
        return 0
    columns = sorted(block[0] | block[1])
    grid = [[row.get(x, "") for x in columns] for row in block]
    if starts_with_groups(grid):
        return 2
    words = not any(is_number(cell) or cell.endswith(":") for cell in grid[0])
    if in_table:
        return int(words and (bold or any(is_number(block[1].get(x, "")) for x in block[0])))
    return int((words and (bold or 2 * len(block[0]) > len(columns))) or starts_with_header(grid))

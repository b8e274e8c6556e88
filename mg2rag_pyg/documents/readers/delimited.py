"""CSV and TSV as spreadsheets and scripts save them."""

import csv
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import Any

from ...errors import InputError
from .. import limits
from ..opening import read_lines, suffix
from .fields import KNOWN
from .tables import is_number, starts_with_groups

_SAMPLE_LINES = 200


def read_delimited(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """(line, row) for each row that is not empty. Keys are the headers in lower case; cells are stripped."""
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_TEXT_BYTES))
    sample = list(islice(read_lines(path), _SAMPLE_LINES))
    separators = "\t,;|" if suffix(path) == ".tsv" else ",;\t|"
    separator = max(separators, key=lambda separator: _layout(sample, separator)[0])
    header_line = _layout(sample, separator)[1]
    header: list[str] = []
    rows = _rows(path, read_lines(path), separator, _quoting(path, separator))
    count = 0
    for (line, row), (_, following) in pairwise(chain(rows, [(0, [""])])):
        if line == header_line:
            header = [cell.lower() for cell in row]
            if _is_data(row, following):
                raise InputError(f"{path}, line {line}: data, where a row of column names is expected")
            if repeated := [name for name, uses in Counter(header).items() if name and uses > 1]:
                raise InputError(f"{path}, line {line}: two columns are named {repeated[0]!r}")
        elif line > header_line and [cell.lower() for cell in row] != header:
            if any(row[len(header) :]) or (len(row) == 1 and any(header[1:])):
                hint = f"; put quotes around a cell that holds {separator!r}" * (len(row) > 1)
                raise InputError(f"{path}, line {line}: expected {len(header)} cells, found {len(row)}{hint}")
            row += [""] * (len(header) - len(row))
            if not header[0] and row[0] in (str(count), str(count + 1)):  # the row numbers of pandas or R
                row[0] = ""
            count += 1
            cells = enumerate(zip(header, row, strict=False), 1)
            yield line, {name or f"column {number}": cell for number, (name, cell) in cells if name or cell}


def _is_data(row: list[str], following: list[str]) -> bool:
    """Whether a would-be header starts with an id, as `d1` above `d2`, or holds a text."""
    shape, next_shape = (re.sub(r"\d+", "0", cells[0]) for cells in (row, following))
    numbered = shape == "0" or (shape == next_shape and row[0] != following[0])
    if numbered or any(cell.lower() in KNOWN for cell in row):
        return numbered
    above_numbers = any(
        is_number(b) and a and not re.search(r"\d", a) for a, b in zip(row, following, strict=False)
    )
    sentence = any(len(cell) > 200 or (cell.endswith(".") and cell.count(" ") > 3) for cell in row)
    return sentence and not above_numbers


def _is_title(row: list[str], below: list[list[str]]) -> bool:
    """Whether a row of several cells, such as `Export,2031-04-03,`, comes before the column names."""

    def known(cells: list[str]) -> int:
        return sum(cell.lower() in KNOWN for cell in cells)

    if known(row) or sum(map(bool, row)) < 2 or not row[0]:
        return False
    if starts_with_groups([row, *below]):
        return True
    filled = list(filter(None, row))
    labelled = any(is_number(cell) or cell.endswith(":") for cell in filled)
    for other in below:
        names = list(filter(None, other))
        if not any(map(is_number, names)):
            wider = len(names) > len(filled)
            if known(other) > 1 or (labelled and wider) or (known(other) and (labelled or wider)):
                return True
    return False


def _rows(
    path: Path | None, lines: Iterable[str], separator: str, quoting: Any = csv.QUOTE_MINIMAL
) -> Iterator[tuple[int, list[str]]]:
    """(first line, cells) of each row that is not empty. Without a `path`, bad quoting is let through."""
    reader = csv.reader(lines, delimiter=separator, quoting=quoting, skipinitialspace=True, strict=bool(path))
    line = 1
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, line {line}: a quote is not closed or not doubled ({error})") from None


def _layout(sample: list[str], separator: str) -> tuple[int, int]:
    """How many rows are as wide as the header, and its line. A title or a `sep=` line may come above it."""
    rows = [(n, row) for n, row in _rows(None, sample, separator) if not re.fullmatch("sep=.?", "".join(row))]
    for above, (line, row) in enumerate(rows[:10]):
        if _is_title(row, [other for _, other in rows[above + 1 : above + 6]]):
            continue
        if sum(map(bool, row)) > 1 or (len(row) == 2 and row[1]):  # pandas leaves its index column unnamed
            fitting = sum(len(other) == len(row) for _, other in rows[above:])
            # A single column of sentences also has commas here and there.
            if not above or (
                fitting > max(1, 0.7 * (len(rows) - above)) and not re.search("[.?!]$", row[-1])
            ):
                return fitting, line
            break
    return 0, rows[0][0] if rows else 0


def _quoting(path: Path, separator: str) -> int:
    """Spreadsheets quote TSV cells as in CSV. Scripts do not, and there a quote is an ordinary character."""
    if separator == "\t":
        try:
            deque(_rows(path, read_lines(path), separator), maxlen=0)
        except InputError:
            return csv.QUOTE_NONE
    return csv.QUOTE_MINIMAL

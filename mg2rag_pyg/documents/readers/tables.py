"""Tables as text that can be searched: each row is a paragraph that carries its column names."""

import re
from collections.abc import Sequence
from itertools import zip_longest

_YEAR = re.compile(r"(?:19|20)\d\d(?:[-/]\d{2,4})?")
_NUMBER = re.compile(r"\W*\d[\d\W]*(?:[A-Za-z]{1,2}\W*)?")


def row_texts(header: Sequence[str], rows: Sequence[Sequence[str]]) -> list[str]:
    """A text for each row. Column names that no row carries, as in a blank form, come first."""
    used = {column for row in rows for column, cell in enumerate(row) if cell}
    unused = [name for column, name in enumerate(header) if column not in used]
    return list(filter(None, [row_text([], unused), *(row_text(header, row) for row in rows)]))


def row_text(header: Sequence[str], cells: Sequence[str]) -> str:
    """`Name: Deutz; Built: 1948`, or `Deutz | 1948` if there is no header. Empty cells are left out."""
    if not any(header):
        return " | ".join(filter(None, cells))
    pairs = zip_longest(header, cells, fillvalue="")
    return "; ".join(f"{name.rstrip(':')}: {cell}" if name else cell for name, cell in pairs if cell)


def is_number(cell: str) -> bool:
    """Whether a cell is a quantity or a date: `1,233`, `18 m`, `5%`, `2031-04-03`."""
    return bool(_NUMBER.fullmatch(cell))


def has_quantity(row: Sequence[str]) -> bool:
    """Whether a row holds a number that is no year, as names of columns seldom do."""
    return any(is_number(cell) and not _YEAR.fullmatch(cell) for cell in row)


def starts_with_header(rows: Sequence[Sequence[str]]) -> bool:
    """Whether the first row names the columns, in a table whose format does not say.

    It must name all columns but the first, with words or with years. Two columns are more often a list of
    `label | value`, so there the values must be numbers.
    """
    if len(rows) < 2 or len(first := rows[0]) < 2 or not all(first[1:]):
        return False
    if any(len(cell) > 80 or cell.endswith(":") for cell in first):
        return False
    if has_quantity(first) or sum(map(is_number, first)) == 1:
        return False
    return len(first) > 2 or all(is_number(row[-1]) for row in rows[1:] if row and row[-1])


def starts_with_groups(rows: Sequence[Sequence[str]]) -> bool:
    """Whether the first row names groups of columns, and the second, above the first numbers, each column."""
    if len(rows) < 3 or any(map(is_number, (*rows[0], *rows[1]))):
        return False
    return len(set(filter(None, rows[0]))) < sum(map(bool, rows[1])) and any(map(is_number, rows[2]))

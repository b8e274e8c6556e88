"""From positioned text, a PDF's or OCR's, to paragraphs and tables in reading order."""

import re
from bisect import bisect
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import groupby, pairwise
from statistics import median
from typing import NamedTuple

import regex

from .plain import BULLET
from .tables import is_number, starts_with_header

UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\u3000-\u303f\uff00-\uffef]")
SENTENCE_END = re.compile(r"[.!?:。！？][\"'”’)\]]*(?=\s|$)")
_RIGHT_TO_LEFT = regex.compile(r"[\p{Arabic}\p{Hebrew}]")
_OPEN_END = re.compile(r"(?:,| (?:a|an|and|as|at|by|for|from|in|of|on|or|since|than|the|to|with))$")
_NEARBY = 200  # how many earlier lines are searched for a neighbour


class Box(NamedTuple):
    """A rectangle on a page, with y downwards."""

    left: float
    top: float
    right: float
    bottom: float

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.bottom - self.top

    @property
    def area(self) -> float:
        return max(self.width, 0) * max(self.height, 0)

    @property
    def middle(self) -> tuple[float, float]:
        return (self.left + self.right) / 2, (self.top + self.bottom) / 2

    def holds(self, x: float, y: float) -> bool:
        return self.left <= x <= self.right and self.top <= y <= self.bottom

    def beside(self, other: "Box") -> bool:
        """Whether the two are on one row."""
        shared = min(self.bottom, other.bottom) - max(self.top, other.top)
        return shared > 0.5 * min(self.height, other.height)

    def shared_width(self, other: "Box") -> float:
        return min(self.right, other.right) - max(self.left, other.left)


def around(boxes: Iterable[Box]) -> Box:
    lefts, tops, rights, bottoms = zip(*boxes, strict=True)
    return Box(min(lefts), min(tops), max(rights), max(bottoms))


@dataclass(eq=False, slots=True)
class Line:
    """A line of text, or a part of one. `size` is its font's, or an estimate if it was `scanned`."""

    box: Box
    text: str
    size: float
    scanned: bool = False


@dataclass(eq=False)
class Block:
    """A paragraph, a heading if it has a `level`, or a table if it has `rows`."""

    box: Box
    lines: list[str]
    size: float
    level: int = 0
    rows: list[list[str]] = field(default_factory=list)
    header: list[str] = field(default_factory=list)
    scanned: bool = False

    @property
    def text(self) -> str:
        return " ".join(self.lines)


def arrange(lines: list[Line], tables: list[Block]) -> list[Block]:
    """The blocks of a page in reading order, given its `tables` and its other `lines`, from the top down."""
    units = [[table] for table in tables]
    for stack in _stacks(_bridged(lines)):
        paragraphs = list(_paragraphs(stack))
        units += [paragraphs] if _is_prose(paragraphs) else [[paragraph] for paragraph in paragraphs]
    return list(_join_rows([block for unit in _ordered(units) for block in unit]))


def join_lines(parts: list[Line]) -> list[Line]:
    """Join the parts that follow each other on a row, but not across a gap as wide as a gutter."""
    lines: list[Line] = []
    bands: dict[int, list[Line]] = defaultdict(list)
    for part in sorted(parts, key=lambda part: part.box.left):
        band = int(part.box.bottom // 12)
        for line in (line for near in (band, band + 1, band - 1) for line in bands[near][:-9:-1]):
            gap = (part.box.left - line.box.right) / max(line.size, part.size)
            bullet = re.fullmatch(BULLET, line.text + " ")
            numbered = re.fullmatch(r"\d{1,2}(?:\.\d+)*", line.text) and part.text[0].isupper()
            alike = line.box.height < 2 * part.box.height < 4 * line.box.height
            if (
                line.box.beside(part.box)
                and alike
                and -0.5 < gap < (3 if bullet else 1.6 if numbered else 0.95)
            ):
                space = " " * (gap > 0.12 or line.scanned or bool(bullet))
                backwards = _RIGHT_TO_LEFT.search(line.text) and _RIGHT_TO_LEFT.search(part.text)
                line.size = part.size if len(part.text) > len(line.text) else line.size
                line.text = part.text + space + line.text if backwards else line.text + space + part.text
                line.box = around([line.box, part.box])
                break
        else:
            lines.append(Line(part.box, part.text, part.size, part.scanned))
            bands[band].append(lines[-1])
    return sorted(lines, key=lambda line: line.box.top)


def _bridged(lines: list[Line]) -> list[Line]:
    """Join the halves of a justified line with a wide space, which the line above or below it spans whole."""
    joined: set[Line] = set()
    for number, left in enumerate(lines):
        near = lines[max(number - 8, 0) : number + 9]
        for right in near:
            if not 0 < right.box.left - left.box.right < 2.5 * left.size or not left.box.beside(right.box):
                continue
            box = around([left.box, right.box])
            if not joined & {left, right} and any(_is_next_line(other, box) for other in near):
                left.box, left.text = box, f"{left.text} {right.text}"
                joined.add(right)
    return [line for line in lines if line not in joined]


def _is_next_line(line: Line, box: Box) -> bool:
    aligned = (
        abs(line.box.left - box.left) < 1.5 * line.size and abs(line.box.right - box.right) < line.size / 2
    )
    return aligned and 0.5 * line.size < abs(line.box.bottom - box.bottom) < 1.6 * line.size


def _stacks(lines: list[Line]) -> list[list[Line]]:
    """Runs of lines of one size, each directly under the one before: columns, or pieces of columns."""
    stacks: list[list[Line]] = []
    ending_in: dict[Line, list[Line]] = {}
    for number, line in enumerate(lines):
        above = [
            other
            for other in lines[max(number - _NEARBY, 0) : number]
            if line.box.top - other.box.bottom < 1.5 * line.size
            and line.box.shared_width(other.box) > 0
            and not line.box.beside(other.box)
        ]
        nearest = [other for other in above if other.box.beside(above[-1].box)]
        fitting = [other for other in nearest if other in ending_in and _same_size(line, other)]
        if fitting and (len(nearest) == 1 or line.text[0].islower()):
            stack = ending_in.pop(min(fitting, key=lambda other: abs(other.box.left - line.box.left)))
        else:
            stacks.append(stack := [])
        stack.append(line)
        ending_in[line] = stack
    return stacks


def _same_size(a: Line, b: Line) -> bool:
    return max(a.size, b.size) < (1.45 if a.scanned else 1.13) * min(a.size, b.size)


def _paragraphs(stack: list[Line]) -> Iterator[Block]:
    """Cut a stack at wider spacing, bullets, indents and lines that end early."""
    steps = sorted(b.box.bottom - a.box.bottom for a, b in pairwise(stack))
    leading = steps[len(steps) // 4] if len(steps) > 1 else 1.4 * stack[0].size
    start = 0
    for number, line in enumerate(stack, 1):
        edge = max(other.box.right for other in stack[max(number - 3, 0) : number + 2])
        if number == len(stack) or not _continues(line, stack[number], leading, edge):
            lines, start = stack[start:number], number
            box, size = around(line.box for line in lines), median(line.size for line in lines)
            yield Block(box, [line.text for line in lines], size, scanned=line.scanned)


def _continues(line: Line, following: Line, leading: float, edge: float) -> bool:
    """Whether `following` belongs to the paragraph of `line`, in a column that ends at `edge`."""
    ended = any(end.end() == len(line.text) for end in SENTENCE_END.finditer(line.text))
    word = 1 if UNSPACED.match(following.text) else len(following.text.split()[0])
    full = edge - line.box.right < (word + 3) * 0.55 * line.size and line.box.width > 10 * line.size
    if re.match(BULLET, following.text) and (ended or not full or not following.text[0].isdigit()):
        return False
    step = following.box.bottom - line.box.bottom
    if not ended and following.text[0].islower() and (full or (" " in line.text and step < 1.6 * line.size)):
        return True
    full = full or bool(not ended and _OPEN_END.search(line.text))
    if step > (1.4 if line.scanned else 1.2) * leading:
        return False
    return full and not (ended and following.box.left > line.box.left + 0.8 * line.size)


def _is_prose(blocks: list[Block]) -> bool:
    """Whether the blocks are running text, and not labels or the cells of a table."""
    lines = [line for block in blocks for line in block.lines]
    wrapped = any(len(block.lines) > 1 for block in blocks)
    return len(lines) > 1 and median(map(len, lines)) >= (18 if wrapped else 40)


def _ordered(units: list[list[Block]], depth: int = 0) -> list[list[Block]]:
    """Recursive XY-cut: part columns of prose if there are any, and else part at the widest level gaps."""
    if len(units) < 2:
        return units
    boxes = [around(block.box for block in unit) for unit in units]
    prose = [box for box, unit in zip(boxes, units, strict=True) if unit[0].rows or _is_prose(unit)]
    gutters = [
        (width, x)
        for width, x in _gaps([(box.left, box.right) for box in boxes])
        if any(box.right <= x for box in prose) and any(box.left >= x for box in prose)
    ]
    if gutters:
        sides = [int(box.left >= max(gutters)[1]) for box in boxes]
    else:
        gaps = _gaps([(box.top + 0.2, box.bottom - 0.2) for box in boxes])
        widest = max(gaps, default=(0, 0))[0]
        cuts = [y for width, y in gaps if width > 0.8 * widest or depth > 20]
        sides = [sum(box.bottom > y for y in cuts) for box in boxes]
    if len(set(sides)) == 1 or depth > 40:
        return _by_rows(units, boxes)
    parts: dict[int, list[list[Block]]] = defaultdict(list)
    for side, unit in zip(sides, units, strict=True):
        parts[side].append(unit)
    return [unit for side in sorted(parts) for unit in _ordered(parts[side], depth + 1)]


def _gaps(spans: list[tuple[float, float]]) -> list[tuple[float, float]]:
    """The width and the middle of each stretch between the spans that none of them covers."""
    gaps, reach = [], min(spans)[1]
    for start, end in sorted(spans):
        if start > reach:
            gaps.append((start - reach, (start + reach) / 2))
        reach = max(reach, end)
    return gaps


def _by_rows(units: list[list[Block]], boxes: list[Box]) -> list[list[Block]]:
    """From the top down, and from the left among those that start at about one height."""
    keys, row = {}, float("-inf")
    for number in sorted(range(len(units)), key=lambda number: boxes[number].top):
        if boxes[number].top - row > 0.6 * units[number][0].size:
            row = boxes[number].top
        keys[number] = row, boxes[number].left
    return [units[number] for number in sorted(keys, key=keys.__getitem__)]


def _join_rows(blocks: list[Block]) -> Iterator[Block]:
    """Short blocks side by side become one. Rows whose cells line up under a row of names become a table."""
    rows: list[list[Block]] = []
    for block in blocks:
        last = rows[-1][-1] if rows else None
        if last and _is_cell(last) and _is_cell(block) and _follows(last, block):
            rows[-1].append(block)
        else:
            rows.append([block])
    in_table = [len(row) > 1 for row in rows]
    for number, (above, row, below) in enumerate(zip(rows, rows[1:], rows[2:], strict=False), 1):
        in_table[number] |= _is_between(above, row[0], below)
    for several, group in groupby(zip(in_table, rows, strict=True), key=lambda pair: pair[0]):
        run = [row for _, row in group]
        if several and (table := _as_table(run)):
            yield table
            continue
        for row in run:
            if len(row) > 1:
                text = " ".join(cell.text + " |" * (cell.text[-1] not in ":☒☐") for cell in row)
                box, size = around(cell.box for cell in row), min(cell.size for cell in row)
                row = [Block(box, [text.removesuffix(" |")], size, scanned=row[0].scanned)]
            yield row[0]


def _is_cell(block: Block) -> bool:
    return not block.rows and len(block.lines) < 3 and len(block.text) < 100


def _is_between(above: list[Block], cell: Block, below: list[Block]) -> bool:
    """Whether a block alone on its row is in a table: in its first column, midway between two rows."""
    if len(above) < 2 or len(below) < 2 or not _is_cell(cell) or cell.scanned:
        return False
    steps = cell.box.top - above[0].box.top, below[0].box.top - cell.box.top
    return abs(steps[0] - steps[1]) < 0.2 * cell.size and cell.box.right < above[1].box.left


def _follows(a: Block, b: Block) -> bool:
    return a.box.beside(b.box) and a.box.right <= b.box.left and a.size < 1.6 * b.size < 2.56 * a.size


def _as_table(rows: list[list[Block]]) -> Block | None:
    """The rows as a table, if each cell is under one name of the first row, and no two are under the same."""
    names = rows[0]
    cuts = _column_cuts(names, [cell for row in rows[1:] for cell in row])
    corner = [""] * (len(cuts) == len(names))
    grid = [corner + [name.text for name in names]]
    for row in rows[1:]:
        grid.append(cells := [""] * len(grid[0]))
        for cell in row:
            shared = [name.box.shared_width(cell.box) for name in names]
            column = bisect(cuts, cell.box.left) if cuts else shared.index(max(shared))
            if cells[column] or (not cuts and shared[column] < -2 * cell.size):
                return None
            cells[column] = cell.text
    if not starts_with_header(grid) or (len(rows) < 3 and not any(map(is_number, grid[1]))):
        return None
    box = around(cell.box for row in rows for cell in row)
    return Block(box, [], names[0].size, rows=grid[1:], header=grid[0])


def _column_cuts(names: list[Block], cells: list[Block]) -> list[float]:
    """Where the columns part, if each has its name, however it is aligned. The first column may have none."""
    gaps = (
        _gaps([(cell.box.left, cell.box.right) for cell in cells])
        if sum(is_number(cell.text) for cell in cells) > 1
        else []
    )
    if len(names) - len(gaps) not in (0, 1) or any(cell.scanned for cell in names):
        return []
    starts = [float("-inf"), *(x - width / 2 for width, x in gaps)]  # the end of the column before
    ends = [*(x + width / 2 for width, x in gaps), float("inf")]
    fits = zip(reversed(names), reversed(starts), reversed(ends), strict=False)
    fitting = all(start < name.box.left and name.box.right < end for name, start, end in fits)
    return [x for _, x in gaps] if fitting else []

"""Which blocks of a paged document are headings: by its bookmarks, or else by the size of the type."""

import re
from collections import Counter
from collections.abc import Iterable

from .layout import Block, Box, around

LEADER = re.compile(r"(?: ?[.·:]){5,} ?")  # the dots between an entry and its page number
_MAX_HEADING = 200  # characters
_MAX_PER_PAGE = 5  # past that, as in a brochure, the smaller ones are labels and stay in the text


def body_size(blocks: Iterable[Block]) -> float:
    """The median size of type, by characters."""
    sizes: Counter[float] = Counter()
    for block in blocks:
        sizes[block.size] += len(block.text) + sum(len(cell) for row in block.rows for cell in row)
    below, half = 0, sizes.total() / 2
    for size in sorted(sizes):
        below += sizes[size]
        if below >= half:
            return size
    return 0


def _may_head(block: Block) -> bool:
    return len(block.text) <= _MAX_HEADING and bool(re.search(r"[^\W\d]{2}", block.text))


def largest_text(blocks: list[Block], body: float) -> str:
    """The title on a first page, if any text there stands out."""
    blocks = [block for block in blocks if _may_head(block) and len(block.text) > 3]
    size = max((block.size for block in blocks), default=0)
    largest = [block for block in blocks if block.size >= (0.85 if block.scanned else 0.99) * size]
    title = " ".join(block.text for block in largest)
    stands_out = size > (1.4 if largest and largest[0].scanned else 1.15) * body
    return title if stands_out and len(title) <= _MAX_HEADING else ""


def mark_by_size(pages: list[list[Block]], body: float) -> None:
    """Blocks in large type are the headings, and the largest rank highest. OCR's sizes tell no ranks."""
    blocks = [block for page in pages for block in page if _may_head(block)]
    sizes = sorted({round(block.size) for block in blocks if not block.scanned}, reverse=True)
    for block in blocks:
        if block.size > (1.45 if block.scanned else 1.15) * body:
            block.level = 1 if block.scanned else sizes.index(round(block.size)) + 1
    for page in pages:
        for number in range(len(page) - 1, 0, -1):
            if page[number].level == page[number - 1].level > 0 and _wraps(page[number - 1], page[number]):
                _merge(page, number - 1)
        levels = sorted(block.level for block in page if block.level)
        if len(levels) > _MAX_PER_PAGE:
            for block in page:
                block.level *= block.level < levels[_MAX_PER_PAGE]


def mark_slide_title(blocks: list[Block], height: float) -> None:
    """A slide has one heading, which comes first: the largest text near its top."""
    high = [block for block in blocks if _may_head(block) and block.box.top < height / 4]
    largest = max((block.size for block in high), default=0)
    if not high or largest < body_size(blocks):
        return
    title = max((block for block in high if block.size > 0.8 * largest), key=lambda block: block.box.width)
    number = blocks.index(title)
    if number and _wraps(blocks[number - 1], title):
        _merge(blocks, number := number - 1)
    elif number + 1 < len(blocks) and _wraps(title, blocks[number + 1]):
        _merge(blocks, number)
    blocks.insert(0, blocks.pop(number))
    blocks[0].level = 1


def _wraps(above: Block, below: Block) -> bool:
    """Whether two blocks are the lines of one heading."""
    close = -above.size < below.box.top - above.box.bottom < 0.5 * above.size
    alike = 0.85 < below.size / above.size < 1.18 and len(above.text + below.text) < _MAX_HEADING
    return close and alike and not (above.rows or below.rows) and above.box.shared_width(below.box) > 0


def _merge(blocks: list[Block], number: int) -> None:
    below = blocks.pop(number + 1)
    blocks[number].lines += below.lines
    blocks[number].box = around([blocks[number].box, below.box])


def _letters(text: str) -> str:
    """A heading as both the outline and the page spell it: no number, case or punctuation."""
    number = r"(?i)^(?:(?:chapter|appendix|part) )?(?:\d+|[a-z](?=\.?\d|\.? ))(?:\.\d+)*\.?(?: |$)"
    return re.sub(r"[\W_]", "", re.sub(number, "", text.strip())).casefold()


def mark_by_bookmarks(blocks: list[Block], bookmarks: list[tuple[int, str]]) -> None:
    """Find each (level, title) on its page. One that is not printed there follows the one before."""
    position = 0
    for level, title in bookmarks:
        key, keys = _letters(title), [_letters(block.text) for block in blocks]
        spans = [
            (start, end)
            for start in range(len(blocks))
            for end in range(start + 1, min(start + 3, len(blocks)) + 1)
            if keys[start] and keys[end - 1] and "".join(keys[start:end]) == key and not blocks[start].level
        ]
        start, end = max(spans, key=lambda span: blocks[span[0]].size, default=(position, position))
        if not spans:  # it may have been taken for the first line of its paragraph
            for number, block in enumerate(blocks):
                if len(block.lines) > 1 and _letters(block.lines[0]) == key:
                    start = end = number
                    del block.lines[0]
                    break
        blocks[start:end] = [Block(Box(0, 0, 0, 0), [title], 1, level)]
        position = start + 1


def drop_contents(pages: list[list[Block]]) -> None:
    """Remove the entries of a printed table of contents, which would match every question on the document."""
    headings = {_letters(block.text) for page in pages for block in page if block.level}
    for page in pages:
        entries = [line for block in page for line in block.lines if LEADER.search(line)]
        listed = sum(_letters(LEADER.split(entry)[0]) in headings for entry in entries)
        if len(entries) > 2 and 2 * listed > len(entries):
            for block in page:
                block.lines = [line for line in block.lines if block.level or not LEADER.search(line)]
            page[:] = [block for block in page if block.lines or block.rows]

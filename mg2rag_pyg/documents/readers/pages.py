"""Pages, of a PDF or a scan, as a draft: their text under its headings, and their pictures."""

import io
import re
from collections import Counter
from dataclasses import dataclass, field
from itertools import pairwise, zip_longest

from PIL import Image

from ..draft import Draft
from . import furniture, headings
from .layout import SENTENCE_END, UNSPACED, Block, Box, Line, arrange, join_lines
from .tables import has_quantity, is_number, row_texts, starts_with_groups, starts_with_header

_PICTURE_SIDE = 1280  # pixels: enough for an answering model to read a chart's labels
_SLIDE_CHARACTERS = 1500  # a landscape page with more is set like a book's


@dataclass
class Page:
    width: float
    height: float
    lines: list[Line]
    tables: list[Block] = field(default_factory=list)
    bookmarks: list[tuple[int, str]] = field(default_factory=list)  # level, title
    picture: bytes | None = None  # the whole page, if it shows more than its text says
    photos: list[tuple[bytes, Box]] = field(default_factory=list)


def as_jpeg(image: Image.Image) -> bytes:
    image, data = image.convert("RGB"), io.BytesIO()
    image.thumbnail((_PICTURE_SIDE, _PICTURE_SIDE))
    image.save(data, "JPEG", quality=80)
    return data.getvalue()


def write_pages(pages: list[Page], title: str = "", *, plain: bool = False) -> Draft:
    """Without a `title`, the largest text of the first page is one. If `plain`, headings stay in the text."""
    lines = [join_lines(page.lines) for page in pages]
    heights = [page.height for page in pages]
    furniture.drop_page_numbers(list(zip(lines, heights, strict=True)))
    blocks = [arrange(own, page.tables) for own, page in zip(lines, pages, strict=True)]
    body = headings.body_size(block for own in blocks for block in own)
    furniture.drop_repeats(list(zip(blocks, heights, strict=True)), body)
    draft = Draft(title=title or headings.largest_text(blocks[0] if blocks else [], body))
    draft.scanned = True
    slides = 2 * sum(map(_is_slide, pages)) > len(pages)
    if not plain:
        _mark_headings(pages, blocks, body, slides)
    for before, after in pairwise([[], *blocks]):
        _name_columns(before, after)
        if not slides:
            _finish_sentence(before, after)
    join = Joiner([line.text for own in lines for line in own])
    for number, (page, own) in enumerate(zip(pages, blocks, strict=True), 1):
        draft.page(number, slide=slides)
        _write_page(draft, page, own, number, join)
    return draft


def _mark_headings(pages: list[Page], blocks: list[list[Block]], body: float, slides: bool) -> None:
    if slides:
        for own, page in zip(blocks, pages, strict=True):
            headings.mark_slide_title(own, page.height)
    elif any(page.bookmarks for page in pages):
        for own, page in zip(blocks, pages, strict=True):
            headings.mark_by_bookmarks(own, page.bookmarks)
    else:
        headings.mark_by_size(blocks, body)
    headings.drop_contents(blocks)


def _is_slide(page: Page) -> bool:
    return page.width > 1.2 * page.height and sum(len(line.text) for line in page.lines) < _SLIDE_CHARACTERS


def _write_page(draft: Draft, page: Page, blocks: list[Block], number: int, join: "Joiner") -> None:
    if page.picture:
        draft.page_picture(page.picture)
    if all(block.level for block in blocks) and (blocks or page.picture or page.photos):
        words = " ".join(block.text for block in blocks) or f"Page {number}"
        blocks = [*blocks, Block(Box(0, 0, 0, 0), [words], 1)]  # or nothing would be found on this page
    texts = [block for block in blocks if not block.level]
    captions = [min(texts, key=lambda block: _distance(box, block.box)) for _, box in page.photos]
    labels = False
    for block in blocks:
        for (photo, _), caption in zip(page.photos, captions, strict=True):
            if caption is block:
                draft.figure(photo, f"figure on page {number}", before=True)
        text = headings.LEADER.sub(" ", join(block.lines))
        follows_labels, labels = labels, not block.level and block not in captions and _is_label(text)
        if block.level:
            draft.heading(text, block.level)
        else:
            draft.paragraph(text, attach=labels and follows_labels)
        for row in row_texts(block.header, block.rows):
            draft.paragraph(row)


def _is_label(text: str) -> bool:
    """A few words or numbers, as on a chart. They say nothing alone, so a run of them is one paragraph."""
    return bool(text) and len(re.findall(r"[^\W\d]{2,}", text)) < 4 and not SENTENCE_END.search(text)


def _distance(photo: Box, text: Box) -> float:
    """From a photo to a paragraph. The one under it is preferred, as that is its caption."""
    aside = max(-photo.shared_width(text), 0)
    return aside + (
        text.top - photo.bottom if text.top > photo.bottom - 2 else 100 + abs(photo.top - text.top)
    )


def _name_columns(before: list[Block], blocks: list[Block]) -> None:
    """Give each table its header: its first row, or that of the table it continues from the page before."""
    earlier = [block for block in before[-2:] if block.rows]
    for number, table in enumerate(blocks):
        carried = earlier[-1].header if earlier and number < 2 else []
        if len(carried) == len(table.header) and table.header != carried and has_quantity(table.header):
            table.header, table.rows = [], [table.header, *table.rows]  # LiteParse saw this page alone
        if not table.rows or table.header:
            continue
        first, *rest = table.rows
        numbers = [sum(map(is_number, row)) for row in table.rows[:3]]
        stands_out = numbers[0] < numbers[-1] and starts_with_header(table.rows)
        if len(carried) == len(first) and _spans_alike(earlier[-1].box, table.box) and not stands_out:
            table.header, table.rows = carried, [row for row in table.rows if row != carried]
        elif starts_with_header(table.rows):
            table.header, table.rows = first, rest
        elif starts_with_groups(table.rows):
            table.header = [f"{a} {b}".strip() for a, b in zip_longest(first, rest[0], fillvalue="")]
            table.rows = rest[1:]


def _spans_alike(a: Box, b: Box) -> bool:
    return a.shared_width(b) > 0.85 * max(a.width, b.width)


def _finish_sentence(before: list[Block], after: list[Block]) -> None:
    """Keep a sentence that runs over a page break whole, on the page where it starts."""
    if not (before and after):
        return
    last, rest = before[-1], after[0]
    if last.level or rest.level or len(last.lines) < 2 or rest.rows or abs(last.size / rest.size - 1) > 0.1:
        return
    if SENTENCE_END.search(last.text[-3:]) or not rest.text[0].islower():
        return
    for count, line in enumerate(rest.lines[:6]):
        if end := SENTENCE_END.search(line):
            last.lines += [*rest.lines[:count], line[: end.end()]]
            rest.lines = list(filter(None, [line[end.end() :].strip(), *rest.lines[count + 1 :]]))
            if not rest.lines:
                del after[0]
            return


class Joiner:
    """Joins lines. A hyphen at a line's end stays if the document spells the word with one elsewhere."""

    def __init__(self, lines: list[str]) -> None:
        self.words: Counter[str] = Counter()
        for line in map(str.lower, lines):
            words = re.findall(r"\w+(?:-\w+)*", line)
            self.words.update(words[1 : len(words) - line.endswith("-")])  # the first may be a word's tail

    def __call__(self, lines: list[str]) -> str:
        parts = []
        for text, following in pairwise([*lines, ""]):
            head, tail = re.search(r"\b(\w+)-$", text), re.match(r"\w+", following)
            if head and tail:
                parts.append(text if self._is_compound(head[1], tail[0]) else text[:-1])
            elif re.search(r"://(?:\S*[-_/=])?$", text) and re.match(r"\S*[/=.]\S", following):  # a URL
                parts.append(text)
            else:
                parts.append(text if UNSPACED.match(text[-1]) and UNSPACED.match(following) else text + " ")
        return "".join(parts).strip()

    def _is_compound(self, head: str, tail: str) -> bool:
        hyphened, solid = self.words[f"{head}-{tail}".lower()], self.words[(head + tail).lower()]
        if hyphened or solid:
            return hyphened > solid
        if not (head + tail).isalpha() or (tail[0].isupper() and not head.isupper()):
            return True
        return all(len(part) > 2 and self.words[part.lower()] for part in (head, tail))

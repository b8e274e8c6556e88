"""PDF: text with page numbers, headings from the outline or else the font sizes, and figures."""

import re
import threading
import zlib
from collections import Counter, defaultdict
from contextlib import closing, suppress
from itertools import pairwise

import pypdfium2 as pdfium

from ..errors import InputError
from . import limits
from .draft import Draft
from .opening import located
from .pdf_layout import SENTENCE_END, Joiner, Line, Page, body_size, drop_furniture, paragraphs
from .pdf_pages import read_page

Outline = dict[int, list[tuple[int, str]]]  # page index -> (level, title) of its bookmarks

_PDFIUM = threading.Lock()  # the library is not thread-safe
_NO_TITLE = re.compile(
    r"(?i)\(?(?:untitled|anonymous|unspecified)\b.*|microsoft \w+ - .*|powerpoint presentation|"
    r".*\.(?:docx?|dvi|tex|pdf|ps|indd|odt|html?)"
)
_LEADER = re.compile(r"(?: ?[.·:]){5,} ?")


def read(data: bytes) -> Draft:
    title, pages, outline = _load(data)
    body, join = body_size(pages), Joiner(pages)
    drop_furniture(pages, body)
    draft = Draft(title=title or (_largest_text(pages[0], body) if pages else ""))
    if outline:
        _mark_by_outline(pages, outline)
    else:
        _mark_by_size(pages, body)
    _drop_contents(pages)
    blocks = [list(paragraphs(page.lines)) for page in pages]
    for before, after in pairwise(blocks):
        _finish_sentence(before, after)
    uses = Counter(image for page in pages for image in {image for image, _ in page.figures})
    shown: set[bytes] = set()
    for number, (page, block) in enumerate(zip(pages, blocks, strict=True), 1):
        draft.page(number)
        figures = [(image, y) for image, y in page.figures if uses[image] < 3 or image not in shown]  # a logo
        shown.update(image for image, _ in figures)
        if not any(not lines[0].level for lines in block) and (page.picture or figures):
            block = [*block, [Line(f"Page {number}", 0, 0, page.bottom, body)]]
        texts = [lines for lines in block if not lines[0].level]
        anchors = [min(texts, key=lambda lines: _distance(lines, y)) for _, y in figures]
        for lines in block:
            text = join([line.text for line in lines])
            if lines[0].level:
                draft.heading(text, lines[0].level)
                continue
            for (image, _), anchor in zip(figures, anchors, strict=True):
                if anchor is lines:
                    draft.figure(image, f"figure on page {number}", before=True)
            draft.paragraph(_LEADER.sub(" ", text))
        if page.picture:
            draft.figure(page.picture, f"page {number}")
    return draft


def _check_streams(data: bytes) -> None:
    """PDFium inflates a stream whole, and ends the process if memory runs out. So measure each first."""
    end = 0
    for stream in re.finditer(rb"stream\r?\n(?=[\x48\x58\x68\x78])", data):
        if stream.end() < end:
            continue
        inflater, end, size = zlib.decompressobj(), stream.end(), 0
        with suppress(zlib.error):  # compressed in some other way
            while end < len(data) and not inflater.eof:
                block = data[end : end + 4096]
                size += len(inflater.decompress(block))
                end += len(block) - len(inflater.unused_data)
                limits.check(size, limits.MAX_UNZIPPED_BYTES, "unzipped bytes in a stream")


def _load(data: bytes) -> tuple[str, list[Page], Outline]:
    _check_streams(data)
    try:
        with _PDFIUM, closing(pdfium.PdfDocument(data)) as document:
            limits.check(len(document), limits.MAX_PAGES, "pages")
            pages, characters, image_bytes = [], 0, 0
            for index in range(len(document)):
                with located(f"page {index + 1}"), closing(document[index]) as source:
                    pages.append(page := read_page(source))
                characters += sum(len(line.text) for line in page.lines)
                image_bytes += len(page.picture or b"") + sum(len(image) for image, _ in page.figures)
                limits.check(characters, limits.MAX_TEXT_BYTES, "characters")
                limits.check(image_bytes, limits.MAX_UNZIPPED_BYTES, "bytes of images")
            outline: Outline = defaultdict(list)
            for mark in document.get_toc():
                if (
                    (target := mark.get_dest())
                    and target.get_index() is not None
                    and mark.get_title().strip()
                ):
                    outline[target.get_index()].append((mark.level + 1, mark.get_title()))
            title = " ".join(document.get_metadata_value("Title").split())
    except pdfium.PdfiumError as error:
        locked = "password" in str(error).lower()
        raise InputError("the PDF needs a password" if locked else f"not a readable PDF ({error})") from None
    return "" if _NO_TITLE.fullmatch(title) else title, pages, outline


def _largest_text(page: Page, body: float) -> str:
    lines = [line for line in page.lines if len(line.text) > 3]
    size = max((line.size for line in lines), default=0)
    title = " ".join(line.text for line in lines if line.size == size)
    return title if size > 1.15 * body and len(title) <= 200 else ""


def _letters(text: str) -> str:
    """A heading as both the outline and the page spell it: no number, case or punctuation."""
    text = re.sub(
        r"(?i)^(?:(?:chapter|appendix|part) )?(?:\d+|[a-z](?=\.?\d|\.? ))(?:\.\d+)*\.?(?: |$)",
        "",
        text.strip(),
    )
    return re.sub(r"[\W_]", "", text).casefold()


def _mark_by_outline(pages: list[Page], outline: Outline) -> None:
    """Find each bookmark's heading on its page. One that is not printed there follows the previous one."""
    for index, page in enumerate(pages):
        position = 0
        for level, title in outline.get(index, []):
            keys, key = [_letters(line.text) for line in page.lines], _letters(title)
            found = [
                (start, start + count)
                for start in range(position, len(keys))
                for count in (1, 2, 3)
                if keys[start]
                and keys[start : start + count][-1]
                and "".join(keys[start : start + count]) == key
            ]
            start, end = max(found, key=lambda span: page.lines[span[0]].size, default=(position, position))
            if start > position and re.fullmatch(r"\w+ (?:\d+|[A-Z]|[IVX]+)", page.lines[start - 1].text):
                start -= start == 1  # "Chapter 2", on a line of its own at the top of the page
            y = page.lines[start].y if start < len(page.lines) else page.top
            page.lines[start:end] = [Line(title, 0, 0, y, 1, level)]
            position = start + 1


def _mark_by_size(pages: list[Page], body: float) -> None:
    """With no outline, lines in large type are the headings, and the largest rank highest."""
    large = [line for page in pages for line in page.lines if line.size > 1.15 * body]
    sizes = sorted({line.size for line in large}, reverse=True)
    for line in large:
        if re.search(r"[^\W\d]{2}", line.text):
            line.level = sizes.index(line.size) + 1


def _drop_contents(pages: list[Page]) -> None:
    """Remove the lines of a printed table of contents, which would match every question on the document."""
    headings = {_letters(line.text) for page in pages for line in page.lines if line.level}
    for page in pages:
        entries = {line for line in page.lines if _LEADER.search(line.text) and line.text[-1].isalnum()}
        if len(entries) > 2 and 2 * sum(
            _letters(_LEADER.split(line.text)[0]) in headings for line in entries
        ) > len(entries):
            entries |= {line for line in page.lines if _letters(line.text.rstrip("0123456789")) in headings}
            page.lines = [line for line in page.lines if line.level or line not in entries]


def _finish_sentence(before: list[list[Line]], after: list[list[Line]]) -> None:
    """Keep a sentence that runs over a page break whole, on the page where it starts."""
    if not (before and after):
        return
    last, rest = before[-1][-1], after[0]
    if last.level or rest[0].level or len(before[-1]) < 2 or not last.full or last.size != rest[0].size:
        return
    if SENTENCE_END.search(last.text[-3:]) or not rest[0].text[0].islower():
        return
    for count, line in enumerate(rest[:6]):
        if end := SENTENCE_END.search(line.text):
            before[-1] += [*rest[:count], Line(line.text[: end.end()], 0, 0, last.y, last.size)]
            line.text = line.text[end.end() :].strip()
            del rest[: count + (not line.text)]
            if not rest:
                del after[0]
            return


def _distance(lines: list[Line], y: float) -> float:
    """From a figure's lower edge to a paragraph. The one under it is preferred, as that is its caption."""
    return y - lines[0].y if lines[0].y < y else 100 + abs(lines[-1].y - y)

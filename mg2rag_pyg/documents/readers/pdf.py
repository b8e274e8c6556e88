"""PDF. LiteParse finds the text, tables and drawings; PDFium renders the pages."""

import re
import threading
import zlib
from collections import Counter
from contextlib import closing, suppress

import pypdfium2 as pdfium
from liteparse import LiteParse, ParseError
from liteparse.types import ParsedPage

from ...errors import InputError
from .. import limits
from ..draft import Draft
from ..opening import located
from .pages import Page, write_pages
from .pdf_pictures import add_pictures
from .pdf_text import read_text

_PDFIUM = threading.Lock()  # the library is not thread-safe
_NO_TITLE = re.compile(
    r"(?i)\(?(?:untitled|anonymous|unspecified)\b.*|microsoft \w+ - .*|powerpoint presentation|"
    r".*\.(?:docx?|dvi|tex|pdf|ps|indd|odt|html?)"
)


def read(data: bytes) -> Draft:
    _check_streams(data)
    try:
        with _PDFIUM, closing(pdfium.PdfDocument(data)) as document:
            document.init_forms()
            _check_size(document)
            pages = _read_pages(document, data[data.find(b"%PDF-") :]) if len(document) else []
            for mark in document.get_toc():
                target, title = mark.get_dest(), " ".join(mark.get_title().split())
                if title and target and target.get_index() in range(len(pages)):
                    pages[target.get_index()].bookmarks.append((mark.level + 1, title))
            title = " ".join(document.get_metadata_value("Title").split())
    except (pdfium.PdfiumError, ParseError) as error:
        locked = "password" in str(error).lower()
        raise InputError("the PDF needs a password" if locked else f"not a readable PDF ({error})") from None
    return write_pages(pages, "" if _NO_TITLE.fullmatch(title) else title)


def _parse(data: bytes, turned: dict[int, int]) -> list[ParsedPage]:
    """`turned` gives, by page number, the angle by which a page's text is turned clockwise."""
    parser = LiteParse(
        ocr_enabled=False,  # its own OCR downloads models
        quiet=True,
        max_pages=limits.MAX_PAGES,
        extract_blocks=True,
        extract_form_fields=True,
        extract_annotations=True,
        extract_links=False,
        include_complexity=True,
        keep_headers_footers=True,  # it would drop an invoice's number with them
        skip_diagonal_text=True,  # watermarks
        page_orientation_corrections=list(turned.items()),
    )
    return parser.parse(data).pages


def _angle(page: ParsedPage) -> int:
    """The right angle by which most of a page's text is turned."""
    angles = Counter({0: 0})
    for item in page.text_items:
        angles[90 * round(item.rotation / 90) % 360] += len(item.text)
    return angles.most_common(1)[0][0]


def _read_pages(document: pdfium.PdfDocument, data: bytes) -> list[Page]:
    parsed_pages = _parse(data, {})
    if turned := {parsed.page_num: angle for parsed in parsed_pages if (angle := _angle(parsed))}:
        parsed_pages = _parse(data, turned)
    pages, image_bytes = [], 0
    seen: set[bytes] = set()
    for parsed in parsed_pages:
        with located(f"page {parsed.page_num}"), closing(document[parsed.page_num - 1]) as source:
            source.set_rotation((source.get_rotation() - turned.get(parsed.page_num, 0)) % 360)
            lines, tables = read_text(parsed, source)
            page = Page(source.get_width(), source.get_height(), lines, tables)
            assert parsed.complexity is not None
            add_pictures(page, source, parsed.complexity, seen)
        pages.append(page)
        image_bytes += len(page.picture or b"") + sum(len(photo) for photo, _ in page.photos)
        limits.check(image_bytes, limits.MAX_UNZIPPED_BYTES, "bytes of images")
    return pages


def _check_size(document: pdfium.PdfDocument) -> None:
    """Count pages and characters before any page is laid out or scanned."""
    limits.check(len(document), limits.MAX_PAGES, "pages")
    total = 0
    for index in range(len(document)):
        with located(f"page {index + 1}"), closing(document[index]) as page:
            characters = page.get_textpage().count_chars()
            limits.check(characters, limits.MAX_ELEMENTS, "characters on a page")
        total += characters
        limits.check(total, limits.MAX_TEXT_BYTES, "characters")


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

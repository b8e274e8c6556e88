"""What a PDF page shows besides its text layer: charts, photos, and words that only OCR can read."""

import hashlib
import math
from ctypes import c_int

import pypdfium2 as pdfium
import pypdfium2.raw as raw
from liteparse.types import PageComplexityStats
from PIL import Image

from .. import limits
from . import ocr
from .layout import Box, Line, around
from .pages import Page, as_jpeg
from .pdf_places import paths, place

# As shares of the page's area:
_FIGURE = 0.025  # the least that is more than a logo or an ornament
_LARGE_PHOTO = 0.1  # a photo that is worth keeping besides the picture of its page
_SCAN = 0.2  # bitmaps that may hold the text of a page with few words
_LARGE_SCAN = 0.45  # and of any page

_FEW_WORDS = 500  # characters: a stamp, a title or a caption
_MAX_PHOTOS = 3  # a page with more is a collage, and is taken whole


def add_pictures(page: Page, source: pdfium.PdfPage, signs: PageComplexityStats, seen: set[bytes]) -> None:
    """Give `page` its picture, photos and scanned lines. `seen` holds the bitmaps of the pages before."""
    area = page.width * page.height
    bitmaps = [box for box in _joined(_new_bitmaps(source, seen)) if box.area > _FIGURE * area]
    covered = sum(box.area for box in bitmaps) / area
    known = [line.box for line in page.lines] + [table.box for table in page.tables]
    characters = sum(len(line.text) for line in page.lines) + _FEW_WORDS * len(page.tables)
    outlined = (signs.uncovered_vector_area or 0) > _FIGURE * area
    unread = (
        not characters
        or (characters < _FEW_WORDS and (covered > _SCAN or outlined))
        or (covered > _LARGE_SCAN and signs.text_coverage < 0.1)
    )
    drawn = signs.layout is not None and signs.layout.figure_coverage > _FIGURE
    drawn = drawn or _has_bars(source, page, known)
    if not (unread or drawn or bitmaps):
        return
    scale = min((ocr.SIDE if unread else 1400) / max(page.width, page.height), 4)
    image = source.render(scale=scale).to_pil().convert("RGB")
    if image.getcolors(1):
        return
    scanned = []
    if unread:
        scanned = ocr.read_lines(image, known=[_scaled(box, scale) for box in known])
        page.lines += [Line(_scaled(s.box, 1 / scale), s.text, s.size / scale, True) for s in scanned]
    if known and not scanned and len(bitmaps) <= _MAX_PHOTOS:
        crops = [(image.crop(_scaled(box, scale)), box) for box in bitmaps if box.area < 0.8 * area]
        page.photos = [(as_jpeg(crop), box) for crop, box in crops if _is_photo(crop)]
    if drawn or not known or len(page.photos) < len(bitmaps):
        page.picture = as_jpeg(image)
        page.photos = [(photo, box) for photo, box in page.photos if box.area > _LARGE_PHOTO * area]


def _scaled(box: Box, scale: float) -> Box:
    return Box(*(side * scale for side in box))


def _new_bitmaps(source: pdfium.PdfPage, seen: set[bytes]) -> list[Box]:
    """Where the bitmaps are, less those of earlier pages: a logo or a backdrop is shown once."""
    boxes, digests = [], set()
    for bitmap in source.get_objects(filter=[raw.FPDF_PAGEOBJ_IMAGE]):
        limits.check(math.prod(bitmap.get_px_size()), limits.MAX_PIXELS, "pixels in a figure")
        digests.add(digest := hashlib.sha256(bitmap.get_data()).digest())
        if digest not in seen:
            boxes.append(place(source, bitmap))
    seen |= digests
    return boxes


def _joined(boxes: list[Box]) -> list[Box]:
    """Boxes that touch, as one: printer drivers cut a picture into strips or tiles."""
    joined: list[Box] = []
    for box in sorted(boxes, key=lambda box: box.top):
        touching = [
            other
            for other in joined[-50:]
            if box.shared_width(other) > -1 and box.top < other.bottom + 1 and other.top < box.bottom + 1
        ]
        for other in touching:
            joined.remove(other)
        joined.append(around([box, *touching]))
    return joined


def _has_bars(source: pdfium.PdfPage, page: Page, text: list[Box]) -> bool:
    """Whether filled shapes of several sizes hold no text. LiteParse takes a bare bar chart for shading."""
    sizes, filled, stroked = set(), c_int(), c_int()
    for path in paths(source):
        if raw.FPDFPath_GetDrawMode(path, filled, stroked) and filled.value:
            box = place(source, path)
            if min(box.width, box.height) > 5 and not any(
                box.beside(t) and box.shared_width(t) > 0 for t in text
            ):
                sizes.add((round(box.width), round(box.height)))
    return len(sizes) > 2 and sum(width * height for width, height in sizes) > 0.01 * page.width * page.height


def _is_photo(image: Image.Image) -> bool:
    """A chart, a screenshot or a scan is mostly of a few flat colours. A photo is not."""
    sample = image.resize((48, 48), Image.Resampling.NEAREST)
    counts = sorted(count for count, _ in sample.getcolors(48 * 48) or [])
    return sum(counts[-8:]) < 0.4 * 48 * 48

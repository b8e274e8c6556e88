"""What is on one page of a PDF: its lines of text and its figures."""

import io
import math
import re
import unicodedata
from collections.abc import Iterator
from ctypes import c_double
from statistics import median

import pypdfium2 as pdfium
import pypdfium2.raw as raw
from PIL import Image

from . import limits
from .draft import is_icon
from .pdf_layout import Line, Page

Box = tuple[float, float, float, float]  # left, bottom, right, top

_RENDER_SIDE = 2000  # pixels
_MIN_SIDE = 30  # points
_MAX_FIGURES = 24  # a page with more is a collage or a scan in strips, and is taken whole


def read_page(page: pdfium.PdfPage) -> Page:
    text = page.get_textpage()
    limits.check(text.count_chars(), limits.MAX_ELEMENTS, "characters on a page")
    # Positions are turned so that the page's text runs from left to right.
    angles = [raw.FPDFText_GetCharAngle(text, i) for i in range(0, text.count_chars(), 37)]
    turn = pdfium.PdfMatrix().rotate(90 * round(median(angles or [0]) / (math.pi / 2)), ccw=True)
    _, bottom, _, top = turn.on_rect(*page.get_bbox())
    result = Page(list(_lines(text, turn)), bottom, top)
    boxes = _figure_boxes(page, text)
    whole = len(boxes) > _MAX_FIGURES or not any(re.search(r"[^\W\d]", line.text) for line in result.lines)
    if not (boxes or whole):
        return result
    bitmap = page.render(scale=min(_RENDER_SIDE / max(page.get_size()), 4))
    image, to_pixels = bitmap.to_pil(), bitmap.get_posconv(page).to_bitmap
    if whole:
        if (
            any(part.type != raw.FPDF_PAGEOBJ_TEXT for part in page.get_objects(max_depth=1))
            or not result.lines
        ):
            result.picture = _encoded(image)
        return result
    for box in boxes:
        xs, ys = zip(to_pixels(*box[:2]), to_pixels(*box[2:]), strict=True)
        if data := _encoded(image.crop((min(xs), min(ys), max(xs), max(ys)))):
            result.figures.append((data, turn.on_rect(*box)[1]))
    return result


def _lines(text: pdfium.PdfTextPage, turn: pdfium.PdfMatrix) -> Iterator[Line]:
    codes = (raw.FPDFText_GetUnicode(text.raw, i) for i in range(text.count_chars()))
    characters = "".join(chr(code) if code < 0x110000 else "\ufffd" for code in codes)
    # PDFium gives U+0002 in place of a hyphen and the line break after it.
    for match in re.finditer(r"[^\s\x02](?:[^\r\n\x02]*[^\s\x02])?\x02?", characters):
        words = (
            re.sub(r"[\x02\xad]$", "-", match[0])
            .encode("utf-16", "surrogatepass")
            .decode("utf-16", "replace")
        )
        words = re.sub("[\ufb00-\ufb06]", lambda ligature: unicodedata.normalize("NFKC", ligature[0]), words)
        words = " ".join(re.sub(r"[\x00-\x08\x0e-\x1f\xad\ufffe\uffff]", "", words).split())
        if not words:
            continue
        inked = [i for i in range(*match.span()) if not characters[i].isspace()]
        samples = [_character(text, inked[len(inked) * fifth // 5], turn) for fifth in range(5)]
        edges = [x for i in (inked[0], inked[-1]) for x in turn.on_rect(*text.get_charbox(i))[::2]]
        y, size = map(median, zip(*samples, strict=True))
        yield Line(words, min(edges), max(edges), y, max(round(size, 1), 1))


def _character(text: pdfium.PdfTextPage, index: int, turn: pdfium.PdfMatrix) -> tuple[float, float]:
    """Its baseline and its size on the page."""
    x, y, matrix = c_double(), c_double(), raw.FS_MATRIX()
    raw.FPDFText_GetCharOrigin(text, index, x, y)
    raw.FPDFText_GetMatrix(text, index, matrix)
    size = raw.FPDFText_GetFontSize(text, index) * math.hypot(matrix.c, matrix.d)
    return turn.on_point(x.value, y.value)[1], abs(size)


def _figure_boxes(page: pdfium.PdfPage, text: pdfium.PdfTextPage) -> list[Box]:
    """Where the bitmaps and the included drawings are. A backdrop to the text is not a figure."""
    boxes: list[Box] = []
    left, bottom, right, top = page.get_bbox()
    for part in page.get_objects(filter=[raw.FPDF_PAGEOBJ_IMAGE, raw.FPDF_PAGEOBJ_FORM]):
        if isinstance(part, pdfium.PdfImage):
            limits.check(math.prod(part.get_px_size()), limits.MAX_PIXELS, "pixels in a figure")
            if is_icon(*part.get_px_size()):
                continue
        elif raw.FPDFFormObj_CountObjects(part) < 10:
            continue
        box, outer = part.get_bounds(), part.container
        while outer is not None:
            box, outer = outer.get_matrix().on_rect(*box), outer.container
        box = max(box[0], left), max(box[1], bottom), min(box[2], right), min(box[3], top)
        width, height = box[2] - box[0], box[3] - box[1]
        if min(width, height) < _MIN_SIDE or any(_holds(other, box) for other in boxes):
            continue
        if width * height < 0.6 * (right - left) * (top - bottom) or len(text.get_text_bounded(*box)) < 200:
            boxes.append(box)
    return boxes


def _holds(outer: Box, inner: Box) -> bool:
    return all(outer[i] - 1 <= inner[i] and inner[i + 2] <= outer[i + 2] + 1 for i in (0, 1))


def _encoded(image: Image.Image) -> bytes | None:
    """As JPEG, or None if the image is of one colour."""
    if 0 in image.size or image.getcolors(1):
        return None
    data = io.BytesIO()
    image.convert("RGB").save(data, "JPEG", quality=90)
    return data.getvalue()

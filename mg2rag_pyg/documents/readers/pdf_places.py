"""Where things are on a PDF's page as it is shown: cropped, turned, and with y downwards."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from .layout import Box

_MAX_PATHS = 1000  # that are looked at on a page


def box_of(found: Any) -> Box:
    """The box of something that LiteParse found."""
    return Box(found.x, found.y, found.x + found.width, found.y + found.height)


def shown(page: pdfium.PdfPage, bounds: tuple[float, float, float, float]) -> Box:
    """A rectangle of the PDF's own space."""
    left, bottom, right, top = page.get_bbox()
    x0, y0, x1, y1 = bounds
    return [
        Box(x0 - left, top - y1, x1 - left, top - y0),
        Box(y0 - bottom, x0 - left, y1 - bottom, x1 - left),
        Box(right - x1, y0 - bottom, right - x0, y1 - bottom),
        Box(top - y1, right - x1, top - y0, right - x0),
    ][page.get_rotation() // 90]


def place(page: pdfium.PdfPage, part: pdfium.PdfObject) -> Box:
    """The visible part of a bitmap or a path."""
    bounds, outer = part.get_bounds(), part.container
    while outer is not None:
        bounds, outer = outer.get_matrix().on_rect(*bounds), outer.container
    box, (width, height) = shown(page, bounds), page.get_size()
    return Box(max(box.left, 0), max(box.top, 0), min(box.right, width), min(box.bottom, height))


def paths(page: pdfium.PdfPage) -> Iterator[pdfium.PdfObject]:
    """The lines and shapes that are drawn first."""
    return islice(page.get_objects(filter=[raw.FPDF_PAGEOBJ_PATH]), _MAX_PATHS)

"""Images that hold text: a screenshot, a photographed page, or a TIFF of several scanned pages."""

from .. import limits
from ..document import ImageSource
from ..draft import Draft
from ..images import load_image, tiff_pages
from . import ocr
from .pages import Page, as_jpeg, write_pages

_FEWEST_LETTERS = 12  # fewer are a sign in a photo, or a texture misread


def words_in(image: ImageSource) -> str:
    """The text of an image in reading order, if it is mostly text."""
    if not ocr.is_mostly_text(load_image(image, ocr.GLANCE_SIDE)):
        return ""
    pixels = load_image(image, ocr.SIDE)
    lines = ocr.read_lines(pixels)
    if sum(len(line.text) for line in lines) < _FEWEST_LETTERS:
        return ""
    return write_pages([Page(*pixels.size, lines)], plain=True).text


def read(data: bytes) -> Draft:
    """A TIFF of several pages. Each is kept as a picture, and read if it is mostly text."""
    pages, image_bytes = [], 0
    for number in tiff_pages(data):
        image = load_image(data, ocr.SIDE, frame=number)
        lines = ocr.read_lines(image) if ocr.is_mostly_text(load_image(image, ocr.GLANCE_SIDE)) else []
        picture = None if image.getcolors(1) else as_jpeg(image)
        pages.append(Page(*image.size, lines, picture=picture))
        image_bytes += len(picture or b"")
        limits.check(image_bytes, limits.MAX_UNZIPPED_BYTES, "bytes of images")
    return write_pages(pages)

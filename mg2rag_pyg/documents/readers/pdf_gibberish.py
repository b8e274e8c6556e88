"""Whether a PDF page's text layer says something other than what the page shows."""

import re
from difflib import SequenceMatcher

import pypdfium2 as pdfium
from liteparse.types import ParsedPage

from . import ocr
from .pdf_places import box_of

_UNMAPPED = re.compile("[\x00-\x08\x0e-\x1f\ue000-\uf8ff\ufffd]")
# About half of a text in a European language is these pairs of letters, and a tenth of a scrambled one.
_COMMON_PAIRS = re.compile(
    "(?i)a[lnrst]|c[aho]|d[aei]|e[acdlnrs]|h[ae]|i[cenost]|l[aei]|m[ae]|n[adegit]|o[fnru]|r[aeio]|s[eit]|t[aehio]"
)


def is_gibberish(parsed: ParsedPage, page: pdfium.PdfPage) -> bool:
    """A font with no map to Unicode gives the numbers of its glyphs. A few dingbats do not spoil a page."""
    text, signs = "".join(item.text for item in parsed.text_items), parsed.complexity
    if len(_UNMAPPED.findall(text)) > max(20, 0.1 * len(text)):
        return True
    if signs is not None and signs.is_garbled and signs.text_length < 0.7 * len(text):
        return True
    written = len(re.findall(r"(?![\d.,$%-])[!-~¡-ÿ]", text))
    unusual = written > max(30, 0.3 * len(text)) and 2 * len(_COMMON_PAIRS.findall(text)) < 0.3 * written
    return unusual and _ocr_disagrees(parsed, page)


def _ocr_disagrees(parsed: ParsedPage, page: pdfium.PdfPage) -> bool:
    """Whether the longest line reads as something else. Codes and rare languages are unusual, but agree."""
    item = max(parsed.text_items, key=lambda item: len(item.text))
    box, (width, height) = box_of(item), page.get_size()
    margins = (box.left - 5, height - box.bottom - 5, width - box.right - 5, box.top - 5)
    scale = min(ocr.SIDE / max(width, height), 4)
    if min(box.width, box.height) * scale < 8 or not (
        0 < box.middle[0] < width and 0 < box.middle[1] < height
    ):
        return False
    strip = page.render(scale=scale, crop=[max(margin, 0) for margin in margins]).to_pil().convert("RGB")
    seen = "".join(line.text for line in sorted(ocr.read_lines(strip), key=lambda line: line.box.left))
    seen, stated = ("".join(text.lower().split())[:200] for text in (seen, item.text))
    return 2 * len(seen) > len(stated) and SequenceMatcher(None, seen, stated, autojunk=False).ratio() < 0.5

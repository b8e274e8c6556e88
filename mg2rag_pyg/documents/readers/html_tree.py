"""Small operations on lxml's element trees."""

import re
from typing import Any

ROW = "flat-row"  # a table row that has been written out as text
HEADINGS = {f"h{level}": level for level in range(1, 7)}
BLOCKS = re.compile(
    "address|article|aside|blockquote|body|button|caption|center|details|div|d[ldt]|fieldset|figcaption|figure|"
    f"footer|form|header|hr|legend|li|main|[ou]l|p|pre|section|summary|table|t[rdh]|h[1-6]|{ROW}"
)


def text_of(element: Any) -> str:
    """The text under an element, on one line."""
    return "" if element is None else " ".join("".join(element.itertext()).split())


def drop(elements: list[Any]) -> None:
    """Empty each element. A block still ends the paragraph before it."""
    for element in elements:
        element.clear(keep_tail=True)
        element.tag = "div" if BLOCKS.fullmatch(element.tag) else "span"

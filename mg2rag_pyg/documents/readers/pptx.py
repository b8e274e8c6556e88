"""PowerPoint decks, by python-pptx. A slide is a page, under its title and with its notes."""

import io
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from pptx import Presentation
from pptx.enum.shapes import PP_PLACEHOLDER
from pptx.shapes.group import GroupShape

from .. import limits
from ..draft import Draft
from . import office
from .tables import row_texts, starts_with_header


def read(data: bytes) -> Draft:
    with office.package(data, "PPTX") as archive:
        slides = Presentation(io.BytesIO(data)).slides
        limits.check(len(slides), limits.MAX_PAGES, "slides")
        draft = Draft(title=office.title_of(archive), icons=True)
        seen: set[bytes | str] = set()
        for number, slide in enumerate(slides, 1):
            _write_slide(draft, slide, number, seen)
    return draft


def _write_slide(draft: Draft, slide: Any, number: int, seen: set[bytes | str]) -> None:
    """`seen` holds the pictures and footers of the slides before, which are kept once."""
    title = slide.shapes.title
    heading = "" if title is None else " ".join(office.drawing_texts(title.element))
    texts, pictures = [], []
    for shape in _in_reading_order(slide.shapes):
        role = shape.placeholder_format.type if shape.is_placeholder else None
        if shape == title or role == PP_PLACEHOLDER.SLIDE_NUMBER:
            continue
        own = _texts(shape, slide)
        if role in (PP_PLACEHOLDER.FOOTER, PP_PLACEHOLDER.DATE):
            own = [text for text in own if text not in seen]
            seen.update(own)
        texts += own
        with suppress(AttributeError, KeyError, ValueError):  # no picture, or one that is only linked
            if (picture := shape.image.blob) not in seen:
                seen.add(picture)
                pictures.append(picture)
    for choice in slide.element.iterfind(".//{*}AlternateContent/{*}Choice"):  # a shape with an equation
        texts += office.drawing_texts(choice)
    if slide.has_notes_slide and (notes := slide.notes_slide.notes_placeholder) is not None:
        texts += office.drawing_texts(notes.element)
    if number == 1:
        draft.title = draft.title or heading[:200]
    draft.page(number, slide=True)
    draft.heading(heading, 1)
    for picture in pictures:
        draft.figure(
            picture, f"page {number}" if len(pictures) == 1 else f"figure on page {number}", before=True
        )
    for text in texts or [heading or f"Slide {number}" * bool(pictures)]:
        draft.paragraph(text)


def _in_reading_order(shapes: Any) -> Iterator[Any]:
    """From the top down, then from the left. A file has them in the order in which they were drawn."""
    half_inch = 457_200
    for shape in sorted(shapes, key=lambda shape: (round((shape.top or 0) / half_inch), shape.left or 0)):
        if isinstance(shape, GroupShape):
            yield from _in_reading_order(shape.shapes)
        else:
            yield shape


def _texts(shape: Any, slide: Any) -> list[str]:
    if getattr(shape, "has_table", False):
        return _table_texts(shape.table, shape.element)
    if getattr(shape, "has_chart", False):
        return office.chart_texts(office.parse(shape.chart_part.blob))
    if diagram := office.attribute(shape.element.find(".//{*}relIds"), "dm"):
        return office.drawing_texts(office.parse(slide.part.related_part(diagram).blob))
    described = office.attribute(shape.element.find("{*}nvPicPr/{*}cNvPr"), "descr") or ""
    return [described] if " " in described else office.drawing_texts(shape.element)


def _table_texts(table: Any, element: Any) -> list[str]:
    grid: list[list[str]] = []
    for row in element.iter(office.DRAWING + "tr"):
        cells: list[str] = []
        for column, cell in enumerate(row.iterfind(office.DRAWING + "tc")):
            if cell.get("vMerge") in ("1", "true") and grid:
                cells.append(grid[-1][column])
            else:
                cells.append(" ".join(office.drawing_texts(cell)))
        grid.append(cells)
    if grid and (table.first_row or starts_with_header(grid)):
        return row_texts(grid[0], grid[1:])
    return row_texts([], grid)

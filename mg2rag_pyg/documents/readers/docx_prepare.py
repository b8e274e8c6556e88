"""Rewrites a Word file so that what Mammoth would pass over becomes ordinary text."""

import io
import posixpath
import re
import zipfile
from collections.abc import Iterator
from typing import Any

from lxml import etree

from . import office
from .docx_numbers import Numbering
from .docx_runs import Styles, child, lineage, namespace, new_paragraph, new_run, spell_out_runs
from .office import attribute

_PAGE_NUMBER = re.compile(r"(?i)\W*(?:page ?)?\d{0,3}(?: ?(?:of|/) ?\d*)?\W*")


def prepared(archive: zipfile.ZipFile) -> io.BytesIO:
    """A copy with fields, equations, text boxes, charts, clause numbers and page headers written out."""
    (main,) = _related(archive, "", "officeDocument").values()
    styles = {
        attribute(style, "styleId"): style
        for part in _related(archive, main, "styles").values()
        for style in office.parse(archive.read(part)).iterfind("{*}style")
    }
    notes = [part for kind in ("footnotes", "endnotes") for part in _related(archive, main, kind).values()]
    trees = {part: _rewritten(archive, part, styles) for part in (main, *notes)}
    body = trees[main].find("{*}body")
    _mark_table_headers(body)
    for part in _related(archive, main, "numbering").values():
        _number(body, styles, Numbering(office.parse(archive.read(part))))
    _mark_headings(body, styles)
    body[:0] = [new_paragraph(body, text) for text in _margin_texts(archive, main, styles)]
    with zipfile.ZipFile(data := io.BytesIO(), "w") as copy:
        for name in dict.fromkeys(archive.namelist()):
            copy.writestr(name, etree.tostring(trees[name]) if name in trees else archive.read(name))
    return data


def _related(archive: zipfile.ZipFile, part: str, kind: str) -> dict[str, str]:
    """The parts of a `kind` that `part` refers to, by the id of the reference."""
    folder, name = posixpath.split(part)
    names, listing = set(archive.namelist()), posixpath.join(folder, "_rels", f"{name}.rels")
    targets = {
        link.get("Id"): posixpath.normpath(posixpath.join(folder, link.get("Target"))).lstrip("/")
        for link in (office.parse(archive.read(listing)) if listing in names else ())
        if link.get("Type").endswith(f"/{kind}")
    }
    return {key: target for key, target in targets.items() if target in names}


def _rewritten(archive: zipfile.ZipFile, part: str, styles: Styles) -> Any:
    root = office.parse(archive.read(part))
    word = namespace(root)
    for choices in list(root.iter("{*}AlternateContent")):  # each holds the same, for another reader
        choices[:] = choices[-1:] if choices.find("{*}Fallback//{*}t") is not None else choices[:1]
    wrappers = ("fldSimple", "dir", "bdo", "ruby", "rubyBase")
    etree.strip_tags(
        root, "{*}AlternateContent", "{*}Choice", "{*}Fallback", *(word + name for name in wrappers)
    )
    spell_out_runs(root, styles)
    for name in ("oMathPara", "oMath"):
        for formula in list(root.iter("{*}" + name)):
            formula.getparent().replace(formula, new_run(root, office.equation(formula).strip()))
    for box in reversed(list(root.iter(word + "txbxContent"))):
        _put_after(box, list(box))
    readers = (
        ("chart", "id", "chart", office.chart_texts),
        ("relIds", "dm", "diagramData", office.drawing_texts),
    )
    for tag, key, kind, read in readers:
        targets = _related(archive, part, kind)
        for graphic in list(root.iter("{*}" + tag)):
            if target := targets.pop(attribute(graphic, key) or "", None):
                texts = read(office.parse(archive.read(target)))
                _put_after(graphic, [new_paragraph(root, text) for text in texts])
    return root


def _put_after(element: Any, blocks: list[Any]) -> None:
    """Put `blocks` after the paragraph that `element` is anchored in."""
    for anchor in list(element.iterancestors("{*}p"))[:1]:
        for block in reversed(blocks):
            anchor.addnext(block)


def _property(paragraph: Any, styles: Styles, path: str) -> str | None:
    """A paragraph's own property, or else that of its style."""
    holders = (paragraph, *lineage(styles, attribute(paragraph.find("{*}pPr/{*}pStyle"))))
    return next(filter(None, (attribute(holder.find("{*}pPr/" + path)) for holder in holders)), None)


def _mark_headings(body: Any, styles: Styles) -> None:
    """A house style is a heading if it has a level in the outline."""
    for paragraph in body.iter("{*}p"):
        level = int(_property(paragraph, styles, "{*}outlineLvl") or 9)
        if level < 6 and attribute(paragraph.find("{*}pPr/{*}pStyle")) != "Title":
            child(child(paragraph, "pPr"), "pStyle", val=f"Heading{level + 1}")


def _mark_table_headers(body: Any) -> None:
    """A first row is a header if it alone is shaded, or its table has a style other than the plain grid."""
    for table in body.iter("{*}tbl"):
        style = attribute(table.find("{*}tblPr/{*}tblStyle")) or "TableGrid"
        header = attribute(table.find("{*}tblPr/{*}tblLook"), "firstRow") in ("1", "true")
        rows = table.findall("{*}tr")
        shaded = [all(map(_is_shaded, row.iterfind("{*}tc"))) for row in rows[:2]] == [True, False]
        if rows and (shaded or (header and style not in ("TableGrid", "TableNormal"))):
            child(child(rows[0], "trPr"), "tblHeader")


def _is_shaded(cell: Any) -> bool:
    return (attribute(cell.find("{*}tcPr/{*}shd"), "fill") or "auto").lower() not in ("auto", "ffffff")


def _number(body: Any, styles: Styles, numbering: Numbering) -> None:
    for paragraph in body.iter("{*}p"):
        list_id = _property(paragraph, styles, "{*}numPr/{*}numId")
        if list_id and paragraph.find("{*}pPr/{*}rPr/{*}del") is None:
            label = numbering.label(list_id, int(_property(paragraph, styles, "{*}numPr/{*}ilvl") or 0))
            if label and paragraph.find(".//{*}t") is not None:
                paragraph.insert(0, new_run(paragraph, label + " "))


def _margin_texts(archive: zipfile.ZipFile, main: str, styles: Styles) -> Iterator[str]:
    """Each line of the page headers and footers once, unless it only counts the pages."""
    seen = {""}
    for part in (part for kind in ("header", "footer") for part in _related(archive, main, kind).values()):
        for paragraph in _rewritten(archive, part, styles).iter("{*}p"):
            pieces = (piece.text or " " for piece in paragraph.iter("{*}t", "{*}tab"))
            text = " ".join("".join(pieces).split())
            if text not in seen and not _PAGE_NUMBER.fullmatch(text):
                seen.add(text)
                yield text

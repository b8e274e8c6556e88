"""HTML: the content of a page without its navigation. Markdown and DOCX are read through it too."""

import base64
import binascii
import re
from typing import Any
from urllib.parse import unquote

from lxml import etree
from w3lib.encoding import html_body_declared_encoding, read_bom

from ...errors import InputError
from .. import limits
from ..draft import Draft
from ..opening import decode
from .html_chrome import drop_chrome
from .html_inline import apply_style_sheets, number_lists, spell_out
from .html_tables import flatten_table
from .html_tree import BLOCKS, HEADINGS, ROW, drop, text_of

_PANEL = re.compile(r"(?i)accordion|collaps|\btab-?(?:pane|content)|\bpanel\b|answer|faq")
_OPENER = "self::button or self::summary or @aria-expanded or @onclick or button"
_UNSEEN = {"noscript", "title", "script", "style", "template", "svg", "iframe", "select", "rt", "annotation"}


def read(data: bytes) -> Draft:
    """A declared encoding counts, except Unicode, which a page still declares once saved in another."""
    declared = None if read_bom(data)[0] else html_body_declared_encoding(data)
    root = parse(decode(data, None if (declared or "").startswith("utf") else declared))
    title = " ".join(root.xpath("string(//title[not(ancestor::svg)])").split())
    links = [link for image in root.iter("img") if isinstance(link := _image(image, {}), str)]
    apply_style_sheets(root)
    content = drop_chrome(root)
    heading = text_of(content.find(".//h1"))
    if heading and re.match(rf"{re.escape(heading[:200])} [-–—|·] ", title):  # "Page - Site"
        title = heading
    draft = convert(content, title)
    draft.icons, draft.image_links = True, links
    return draft


def parse(markup: str) -> Any:
    """The element tree of a page or a fragment."""
    limits.check(markup.count("<") - markup.count("</"), limits.MAX_ELEMENTS, "tags")
    parser = etree.HTMLParser(encoding="utf-8", huge_tree=True, remove_comments=True, remove_pis=True)
    markup = re.sub(r"(?i)</(?:body|html)\s*>|[\x00-\x08\x0b\x0e-\x1f\xad]", "", markup)  # browsers read on
    root = etree.fromstring(markup.replace("\f", " ").encode(), parser)
    for error in parser.error_log.filter_from_fatals():
        if "depth" in error.message:
            raise InputError("tags are nested over the limit of 2,048 levels")
    return etree.Element("html") if root is None else root


def convert(root: Any, title: str = "", embedded: dict[str, bytes] | None = None) -> Draft:
    """Write out a tree. Without a `title`, an opening heading is one. `embedded` resolves image links."""
    panels = _panels(root)
    drop([e for e in root.iterdescendants() if _is_hidden(e) and e not in panels])
    spell_out(root)
    drop(list(root.iterdescendants(*_UNSEEN)))
    number_lists(root)
    for element in root.iter("br"):
        element.tail = "\n" + (element.tail or "")
    opening = None if title.strip() else _opening_heading(root)
    title = " ".join(title.split()) or text_of(opening)[:200]
    has_peers = opening is not None and len(root.findall(f".//{opening.tag}")) > 1
    draft = Draft(title="" if has_peers else title)  # one of several chapters still heads its own text
    for table in list(root.iter("table")):
        flatten_table(table)

    words: list[str] = []
    images: list[tuple[str | bytes, str]] = []
    links: list[str] = []
    whole: Any = None  # the heading, <pre> or table row that is being read as one paragraph

    def flush(tag: str = "") -> None:
        text = "".join(words)
        for target in links:
            draft.link(target)
        links.clear()
        if tag in HEADINGS:
            draft.heading(text, HEADINGS[tag])
        elif tag == "pre":
            draft.paragraph("\n".join(line.rstrip() for line in text.splitlines()))
        else:
            draft.paragraph(re.sub(r"(?<=~~) (?=[.,;:!?)])", "", " ".join(text.split())))
        for image, name in images:
            draft.figure(image, name)
        words.clear()
        images.clear()

    for event, element in etree.iterwalk(root, events=("start", "end")):
        if element is whole:
            flush(whole.tag)
            whole = None
        elif BLOCKS.fullmatch(element.tag):
            if whole is not None:
                words.append(" ")
            else:
                flush()
                if event == "start" and (element.tag in ("pre", ROW) or _is_heading(element)):
                    whole = element
        if event == "start" and element.tag == "a" and element.get("href"):
            links.append(element.get("href"))
        if event == "start" and element.tag == "img":
            alt = " ".join(element.get("alt", "").split())
            if " " in alt and alt not in text_of(_caption(element)):  # one word is a label, not a description
                words.append(f" {alt} ")
            if image := _image(element, embedded or {}):
                images.append((image, alt))
        words.append((element.text if event == "start" else element is not root and element.tail) or "")
    flush()
    draft.title = title
    return draft


def _opening_heading(root: Any) -> Any:
    """The first heading if it heads the whole: no sentence comes before it, and no heading outranks it."""
    headings = list(filter(text_of, root.iter(*HEADINGS)))
    if not headings:
        return None
    first, *others = headings
    before = " ".join(first.xpath("preceding::text()[normalize-space()]"))
    top = all(first.tag < other.tag for other in others)
    if not before:
        return first if top or first.tag == "h1" else None
    is_prose = len(before) >= 300 or re.search(r"\w \w+[.!?:](?!\S)", before)
    return first if top and first.tag == "h1" and not is_prose else None


def _panels(root: Any) -> set[Any]:
    """The elements that a reader opens with a click: tabs, and the answers of an accordion."""
    controls = root.xpath(".//@aria-controls | .//@data-target | .//@data-bs-target | .//a/@href")
    names = {name.lstrip("#") for value in controls for name in value.split()}
    return {
        element
        for element in root.xpath(".//*[@hidden or @style]")
        if element.get("id") in names
        or element.get("role") in ("tabpanel", "region")
        or _PANEL.search(element.get("class", ""))
        or element.xpath(f"self::dd | @x-show | preceding-sibling::*[1][{_OPENER}]")
        or text_of(element.getprevious()).endswith("?")
    }


def _is_heading(element: Any) -> bool:
    return element.tag in HEADINGS and next(element.iter("p", "div", "table"), None) is None


def _caption(image: Any) -> Any:
    figures = image.xpath("ancestor::*[self::figure or @class='figure'][1]")
    return figures[0] if figures else None


def _is_hidden(element: Any) -> bool:
    return element.get("hidden") in ("", "hidden") or bool(
        re.search(r"(?i)display\s*:\s*none", element.get("style", ""))
    )


def _image(element: Any, embedded: dict[str, bytes]) -> str | bytes | None:
    """An image's data or its path. None if it is on the web, or is a drawing, which has no pixels."""
    link = (element.get("data-src") or element.get("src") or "").strip()
    if link in embedded:
        return embedded[link]
    if inline := re.match(r"data:image/(?!svg)[^,]*;base64,", link):
        try:
            return base64.b64decode(unquote(link[inline.end() :]) + "==")
        except (binascii.Error, ValueError):
            return link.encode()  # reported as an unreadable image, like any other
    if re.match(r"(?i)(?:https?|ftp|data|cid):|//", link):
        return None
    return unquote(re.split("[?#]", link)[0]).replace("\\", "/") or None

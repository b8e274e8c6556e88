"""HTML: the content of a page without its navigation. Markdown and DOCX are read through it too."""

import base64
import binascii
import re
from typing import Any
from urllib.parse import unquote

from lxml import etree
from w3lib.encoding import html_body_declared_encoding

from ...errors import InputError
from .. import limits
from ..draft import Draft
from .html_chrome import drop_chrome
from .html_tables import flatten_table
from .html_tree import BLOCKS, HEADINGS, ROW, drop, text_of
from .plain import decode

_UNSEEN = {"noscript", "title", "script", "style", "template", "svg", "iframe", "select", "rt", "annotation"}


def read(data: bytes) -> Draft:
    """The page is in UTF-8 unless it declares another encoding."""
    declared = None if data.startswith(b"\xef\xbb\xbf") else html_body_declared_encoding(data)
    root = parse(decode(data, declared or "utf-8-sig"))
    title = " ".join(root.xpath("string(//title[not(ancestor::svg)])").split())
    links = [link for image in root.iter("img") if isinstance(link := _image(image, {}), str)]
    content = drop_chrome(root)
    heading = text_of(content.find(".//h1"))
    if heading and re.match(rf"{re.escape(heading[:200])} [-–—|·] ", title):  # "Page - Site"
        title = heading
    draft = convert(content, title)
    draft.icons, draft.links = True, links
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
    """Write out a tree. Without a `title`, the first heading is one. `embedded` resolves image links."""
    drop([e for e in root.iterdescendants() if e.tag in _UNSEEN or _is_hidden(e)])
    for element in root.iter("br"):
        element.tail = "\n" + (element.tail or "")
    first = next(filter(None, map(text_of, root.iter(*HEADINGS))), "")
    draft = Draft(title=" ".join(title.split()) or first[:200])
    for table in list(root.iter("table")):
        flatten_table(table)

    words: list[str] = []
    images: list[tuple[str | bytes, str]] = []
    whole: Any = None  # the heading, <pre> or table row that is being read as one paragraph

    def flush(tag: str = "") -> None:
        text = "".join(words)
        if tag in HEADINGS:
            draft.heading(text, HEADINGS[tag])
        elif tag == "pre":
            draft.paragraph("\n".join(line.rstrip() for line in text.splitlines()))
        else:
            draft.paragraph(" ".join(text.split()))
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
        if event == "start" and element.tag == "img":
            alt = " ".join(element.get("alt", "").split())
            if " " in alt and alt not in text_of(_caption(element)):  # one word is a label, not a description
                words.append(f" {alt} ")
            if image := _image(element, embedded or {}):
                images.append((image, alt))
        words.append((element.text if event == "start" else element is not root and element.tail) or "")
    flush()
    return draft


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

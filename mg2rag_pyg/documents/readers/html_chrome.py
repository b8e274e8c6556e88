"""What every page of a site repeats: menus, banners, footers and links to the next page."""

import re
from typing import Any

from .html_tree import HEADINGS, drop, text_of

_ROLES = {"navigation", "banner", "contentinfo", "search", "menu", "menubar", "dialog"}
_NAMES = re.compile(  # a whole class or id
    r"(?:(?:site|page|main|top|bottom|doc)[-_]?)?"
    r"(?:nav(?:bar|box|igation|header|footer|[-_]panel)?|breadcrumbs?|toc|footer|pagination)|"
    r"sphinxsidebar|headerlink|mw-editsection|skip[-_]link|cookie[-_](?:banner|consent|notice)",
    re.IGNORECASE,
)
_IN_CONTENT = "ancestor::*[self::article or self::section or self::main or @role='main']"
_SHORT = 400  # characters


def drop_chrome(root: Any) -> Any:
    """The element that holds the page's content, less its chrome."""
    main = root.xpath("//main | //*[@role='main']")
    root = main[0] if len(main) == 1 and text_of(main[0]) else root
    drop([element for element in root.iterdescendants() if _is_chrome(element)])
    steppers = root.xpath(".//p[a[@accesskey][@rel='next' or @rel='prev' or @rel='up']]")
    above = root.xpath("(.//h1 | .//h2)[1]/ancestor-or-self::*/preceding-sibling::*")
    banners = [e for e in above if e.find(".//a") is not None and _linked(e) >= 0.8 * len(text_of(e))]
    drop([element for element in steppers + banners if len(text_of(element)) < _SHORT])
    return root


def _is_chrome(element: Any) -> bool:
    tag = element.tag
    if tag == "button":
        return not _is_label(element)
    if tag == "a" and text_of(element) in ("¶", "#", "§"):  # a permalink
        return True
    if tag == "nav" or element.get("role") in _ROLES:
        return not _names_tabs(element)
    if tag in ("header", "footer", "aside") and not element.xpath(_IN_CONTENT):
        if tag == "aside":
            return 2 * _linked(element) > len(text_of(element))
        return element.find(".//h1") is None
    names = [*element.get("class", "").split(), element.get("id", "")]
    if tag in ("body", "section", *HEADINGS) or not any(map(_NAMES.fullmatch, names)) or _names_tabs(element):
        return False
    # A manual may have a section called "navigation". That one has a heading, and is mostly not links.
    length = len(text_of(element))
    return 2 * _linked(element) > length or (length < _SHORT and next(element.iter(*HEADINGS), None) is None)


def _names_tabs(element: Any) -> bool:
    return bool(element.xpath("descendant-or-self::*[@role='tablist']") and element.xpath(_IN_CONTENT))


def _is_label(button: Any) -> bool:
    """Whether a button names content, as a question or a tab does, and is no command such as "Copy"."""
    text = text_of(button)
    opens = button.get("role") == "tab" or button.get("aria-controls") or button.get("aria-expanded")
    if button.getparent().tag in HEADINGS or text.endswith("?") or text.count(" ") > 2:
        return True
    return bool(opens) or bool(
        button.xpath(_IN_CONTENT) and button.xpath("following-sibling::*[1][self::div or self::p]")
    )


def _linked(element: Any) -> int:
    return sum(len(text_of(link)) for link in element.iter("a"))

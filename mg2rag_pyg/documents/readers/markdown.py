"""Markdown: CommonMark with tables and YAML front matter."""

import re
from html import escape
from pathlib import Path
from typing import Any
from urllib.parse import quote

import yaml
from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline

from ...errors import InputError
from .. import images, limits
from ..draft import WIKI, Draft
from ..opening import decode
from ..values import clean_json
from . import html

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(?=[\w\"'#])(.*?\n)(?:---|\.\.\.)[ \t]*(?:\n|$)", re.DOTALL)
# Written in a sentence and never closed, one of these tags would hide the rest of the file.
_SWALLOWING = ("title", "script", "noscript", "style", "template", "svg", "iframe", "select", "textarea")
_WIKI_LINK = re.compile(r"(!?)\[\[(?![\d\s,.]+\]\])([^\[\]|\n]{1,200})(?:\|([^\[\]\n]{1,200}))?\]\](?!\()")
_DEPTH = 2 * limits.MAX_NESTING  # a list and its item are two levels


class _Loader(yaml.SafeLoader):
    """Keeps a date as it is written, and refuses aliases, which can expand without bound."""

    def compose_node(self, parent: Any, index: Any) -> Any:
        if self.check_event(yaml.AliasEvent):
            raise InputError("the front matter uses a YAML alias (*name); write the value out")
        return super().compose_node(parent, index)


_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)


def read(data: bytes) -> Draft:
    """The front matter's `title` is the title, and its other fields are metadata."""
    metadata, text = _front_matter(decode(data))
    limits.check(text.count("\n"), limits.MAX_MARKDOWN_LINES, "lines")
    parser = MarkdownIt("commonmark", {"maxNesting": _DEPTH}).enable(["table", "strikethrough"])
    parser.inline.ruler.before("link", "wiki", _wiki_link)
    tokens = parser.parse(text)
    if any(token.level >= _DEPTH - 1 for token in tokens):  # the parser drops what is deeper
        raise InputError(f"lists or quotes are nested over the limit of {limits.MAX_NESTING} levels")
    title = next((metadata.pop(key) for key in list(metadata) if key.lower() == "title"), None)
    markup = parser.renderer.render(tokens, parser.options, {})
    for tag in _SWALLOWING:
        if f"</{tag}>" not in markup:
            markup = markup.replace(f"<{tag}>", f"&lt;{tag}&gt;")
    root = html.parse(markup)
    draft = html.convert(root, "" if title is None else str(title))
    draft.metadata = metadata
    aliases = metadata.get("aliases")
    draft.aliases = [name for name in aliases if isinstance(name, str)] if isinstance(aliases, list) else []
    return draft


def _wiki_link(state: StateInline, silent: bool) -> bool:
    """A rule for `[[Name]]`, `[[Name#Heading|shown text]]` and `![[picture.png]]`."""
    match = _WIKI_LINK.match(state.src, state.pos, state.posMax)
    if match is None:
        return False
    embedded, target, shown = match.groups()
    address = escape(WIKI + quote(target.partition("#")[0].strip()))
    if not silent:
        is_image = embedded and Path(target).suffix.lower() in images.SUFFIXES
        label = escape(shown or target.replace("#", " "))
        state.push("html_inline", "", 0).content = (
            f'<img src="{address}">' if is_image else f'<a href="{address}">{label}</a>'
        )
    state.pos = match.end()
    return True


def _front_matter(text: str) -> tuple[dict[str, Any], str]:
    if not (match := _FRONT_MATTER.match(text)):
        return {}, text
    try:
        fields = yaml.load(match[1], _Loader)
    except yaml.YAMLError as error:
        raise InputError(f"the front matter is not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(fields, dict):  # a paragraph between two rules
        return {}, text
    return clean_json(fields, "the front matter"), text[match.end() :]

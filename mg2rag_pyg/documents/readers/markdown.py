"""Markdown: CommonMark with tables and YAML front matter."""

import re
from typing import Any

import yaml
from markdown_it import MarkdownIt

from ...errors import InputError
from .. import limits
from ..draft import Draft
from ..values import clean_json
from . import html
from .plain import decode

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(?=[\w\"'#])(.*?\n)(?:---|\.\.\.)[ \t]*(?:\n|$)", re.DOTALL)
# Written in a sentence and never closed, one of these tags would hide the rest of the file.
_SWALLOWING = ("title", "script", "noscript", "style", "template", "svg", "iframe", "select", "textarea")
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
    return draft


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

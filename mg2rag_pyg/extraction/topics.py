"""What a document is about: the names under which other documents will mention it."""

import regex

from ..documents.words import split_words
from .schema import Role

_NAME = r"[\p{Lu}\p{N}][\w'’.\-]*(?: (?:(?:of|the|de|von|van|der|al|la|and) )*[\p{Lu}\p{N}][\w'’.\-]*)*"
_DEFINES = regex.compile(r"\b(?:is|was|are|were)\b")
_ALSO = regex.compile(
    rf"\b(?:known(?: \w+ly)? as|called|titled|stage name|abbreviated(?: as)?) (?:the )?({_NAME})"
)
_QUOTES = regex.compile(r"[\"“”«»]")


def topic_names(title: str, opening: str) -> list[tuple[str, Role]]:
    """(name, role) from the title, less any bracketed suffix, and the start of the text."""
    names = []
    if title := regex.sub(r"\s*\([^()]*\)\s*$", "", title).strip():
        names.append((title, Role.TITLE))
        if ", " in title:  # "Lyon, France"
            names.append((title.split(", ")[0], Role.ALIAS))
    if verb := _DEFINES.search(opening, endpos=300):
        before = " ".join(_QUOTES.sub(" ", opening[: verb.start()]).split())
        lead = regex.split(r"[(\[,;:]| or ", before)[0].strip()
        words = split_words(lead)
        capitals = [not word.islower() for word in words]
        if 0 < len(words) <= 10 and capitals[0] and capitals[-1] and words[0] not in ("In", "On", "At", "As"):
            names.append((lead, Role.LEAD))
            if 3 <= len(words) <= 5 and all(capitals) and words[0] != "The":  # without middle names
                names.append((f"{words[0]} {words[-1]}", Role.ALIAS))
            names += [(name, Role.ALIAS) for name in _ALSO.findall(before)]
    return [(name, role) for name, role in names if len(name) <= 200]

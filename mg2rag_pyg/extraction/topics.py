"""What a document is about: the names under which other documents will mention it."""

import regex

from ..documents.words import split_words

TITLE, LEAD, ALIAS = range(3)
"""How a name was found: as the title, as the subject of a defining first sentence, or as a variant."""

_NAME = r"[\p{Lu}\p{N}][\w'’.\-]*(?: (?:(?:of|the|de|von|van|der|al|la|and) )*[\p{Lu}\p{N}][\w'’.\-]*)*"
_DEFINES = regex.compile(r"\b(?:is|was|are|were)\b")
_ALSO = regex.compile(
    rf"\b(?:known(?: \w+ly)? as|called|titled|stage name|abbreviated(?: as)?) (?:the )?({_NAME})"
)
_QUOTES = regex.compile(r"[\"“”«»]")


def topic_names(title: str, opening: str) -> list[tuple[str, int]]:
    """(name, kind) from the title, less any bracketed suffix, and the start of the text."""
    names = []
    if title := regex.sub(r"\s*\([^()]*\)\s*$", "", title).strip():
        names.append((title, TITLE))
        if ", " in title:  # "Lyon, France"
            names.append((title.split(", ")[0], ALIAS))
    if verb := _DEFINES.search(opening, endpos=300):
        before = " ".join(_QUOTES.sub(" ", opening[: verb.start()]).split())
        lead = regex.split(r"[(\[,;:]| or ", before)[0].strip()
        words = split_words(lead)
        capitals = [not word.islower() for word in words]
        if 0 < len(words) <= 10 and capitals[0] and capitals[-1] and words[0] not in ("In", "On", "At", "As"):
            names.append((lead, LEAD))
            if 3 <= len(words) <= 5 and all(capitals) and words[0] != "The":  # without middle names
                names.append((f"{words[0]} {words[-1]}", ALIAS))
            names += [(name, ALIAS) for name in _ALSO.findall(before)]
    return [(name, kind) for name, kind in names if len(name) <= 200]

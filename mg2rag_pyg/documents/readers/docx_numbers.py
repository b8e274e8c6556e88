"""The numbers that Word puts before clauses and headings. A file holds only the rules for them."""

import re
from collections import defaultdict
from typing import Any

from .numerals import numeral
from .office import attribute


class Numbering:
    """Counts the paragraphs of each list, in the order of the document."""

    def __init__(self, definitions: Any) -> None:
        schemes = {attribute(s, "abstractNumId"): s for s in definitions.iterfind("{*}abstractNum")}
        self.lists = {
            attribute(entry, "numId"): (entry, schemes[scheme])
            for entry in definitions.iterfind("{*}num")
            if (scheme := attribute(entry.find("{*}abstractNumId"))) in schemes
        }
        self.counts: dict[Any, dict[int, int]] = defaultdict(dict)  # lists of one scheme count together
        self.started: set[tuple[str, int]] = set()

    def label(self, list_id: str, level: int) -> str:
        """The next label of a list at a level, such as `3.2` or `(b)`. Empty for a bullet."""
        if list_id not in self.lists:
            return ""
        entry, scheme = self.lists[list_id]
        rules = {int(attribute(r, "ilvl") or 0): r for r in (*scheme.iter("{*}lvl"), *entry.iter("{*}lvl"))}

        def setting(level: int, name: str, default: str) -> str:
            return (attribute(rules[level].find("{*}" + name)) if level in rules else None) or default

        counts = self.counts[scheme]
        counts[level] = counts[level] + 1 if level in counts else int(setting(level, "start", "1"))
        for override in entry.iterfind("{*}lvlOverride/{*}startOverride"):
            if attribute(override.getparent(), "ilvl") == str(level) and (list_id, level) not in self.started:
                counts[level] = int(attribute(override) or 1)
        self.started.add((list_id, level))
        for deeper in [other for other in counts if other > level]:
            del counts[deeper]
        if setting(level, "numFmt", "bullet") == "bullet":
            return ""

        def spelled(place: re.Match[str]) -> str:
            at = int(place[1]) - 1
            legal = rules[level].find("{*}isLgl") is not None
            count = counts.setdefault(at, int(setting(at, "start", "1")))
            return numeral(count, "decimal" if legal else setting(at, "numFmt", "decimal"))

        return re.sub(r"%(\d)", spelled, setting(level, "lvlText", ""))

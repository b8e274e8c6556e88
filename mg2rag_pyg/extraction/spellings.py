"""The other ways in which a document's names, dates, numbers and codes may be written.

All of it follows from a row's text and entities, with no model, so stored rows can be given it too.
"""

from bisect import bisect_right
from collections.abc import Iterator, Mapping
from typing import Any

import pyarrow as pa
import regex

from ..documents.literals import CODE, literal_terms, runs
from ..documents.words import name_key, split_words
from .acronyms import defined_acronyms, written_acronyms
from .config import ParserConfig
from .schema import SCHEMA, Naming, Role

IDENTIFIER_LABEL, TERM_LABEL = "IDENTIFIER", "TERM"

Row = Mapping[str, Any]

_PART = r"[\p{Latin}\d]{1,24}+"
_TECHNICAL = r"(?:[b-df-hj-np-tv-xz]{2,5}|api|app|prod|dev|staging|svc|service|server|cluster|worker|repo)"
_IDENTIFIER = regex.compile(
    rf"""`(?P<name>\p{{L}}[\w.\-/]{{2,60}})`
    | (?<![\w.@/\-]) (?P<name>
        (?=\p{{Latin}}){_PART}(?:_{_PART}){{1,6}}  # snake_case
      | \p{{Ll}}{{2,24}}+(?:\p{{Lu}}\p{{Ll}}{{1,24}}+){{1,6}}  # camelCase
      | (?=(?:\p{{Ll}}++-){{0,4}}{_TECHNICAL}\b) \p{{Ll}}{{2,24}}+(?:-\p{{Ll}}{{2,24}}+){{1,4}}  # pg-main
    ) (?![\w@\-])""",
    regex.VERBOSE,
)
_NO_CODE = regex.compile(r"(?i)(?:mid|pre|post|early|late|top|under|over|sub|the|and|a[dt]|bce?|in|of)\W")
_LOWER_CASE_SUBJECT = regex.compile(r"(\p{Ll}[\w.\-]{2,40}) is (?:an?|the|our) ")
_LOWER_CASE_LABEL = regex.compile(r"(\p{Ll}[\w.\-]{2,40})(?::| [-–—|]) ")

_HONORIFIC = r"(?:(?:Mr|Mrs|Ms|Miss|Mx|Dr|Prof|Professor|Sir|Dame)\.? )?"
_GIVEN = r"(?:[OD]['’])?\p{Lu}[\p{Ll}\p{M}][\p{L}\p{M}]*(?:-\p{L}+)?"
_FULL_NAME = regex.compile(
    rf"{_HONORIFIC}+(?P<first>{_GIVEN})(?P<middle> {_GIVEN}){{0,2}}(?: \p{{Lu}}\.?){{0,2}}"
    rf"(?: (?:de|del|della|di|da|du|van|von|der|den|al|el|bin|la|le)){{0,2}} (?P<last>{_GIVEN})"
)
# The labels that a person may have, and how many middle names are then believed. The parser takes many
# people for organisations, and a topic's label does not say what it is.
_MIDDLE_NAMES = {"PERSON": 2, "TOPIC": 1, "NAME": 0, "ORG": 0}
_NO_NAMES = regex.compile(
    r"""(?x) Corp|Corporation|Inc|Ltd|Limited|Company|Co|Group|Team|Project|Department|Office|Board|Committee
    |Meeting|Notes|Report|Plan|Policy|Guide|Review|Street|Road|Room|North|South|East|West|New|Saint|St
    |January|February|March|July|September|October|November|December|(?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day"""
)


def add_spellings(table: pa.Table, parser: ParserConfig) -> pa.Table:
    """The rows with their `SPELLINGS`, and with the entities and topics that those bring.

    The paper's rules add literals alone, and leave the entities as the parser found them.
    """
    names = parser.rules == "extended"
    read = ["title", "text", "chunks", "sentences", "entities", "topics", "mentions"]
    cells = [
        {
            "literals": list(_literals(row)),
            "namings": [],
            "capitals": [],
            **(_Names(row).columns() if names else {}),
        }
        for row in table.select(read).to_pylist()
    ]
    for name in cells[0] if cells else ():
        field = SCHEMA.field(name)
        column = pa.array([own[name] for own in cells], field.type)
        table = table.set_column(table.schema.get_field_index(name), field, column)
    return table


def _literals(row: Row) -> Iterator[tuple[int, int, int]]:
    starts = [sentence["start"] for sentence in row["sentences"]]
    for number, chunk in enumerate(row["chunks"]):
        for label in dict.fromkeys((row["title"], chunk["heading"])):
            yield from ((number, -1, term) for _, term in literal_terms(label))
        first = bisect_right(starts, chunk["start"])
        for offset, term in literal_terms(row["text"][chunk["start"] : chunk["end"]]):
            yield number, bisect_right(starts, chunk["start"] + offset) - first, term


def identifiers(text: str) -> list[str]:
    """The names in `text` that no dictionary has: HW-377, pg-main, max_retries, and `any` in backticks."""
    codes = [
        code
        for code in CODE.findall(text)
        if code[0].isalpha() and len("".join(runs(code))) > 3 and not _NO_CODE.match(code)
    ]
    return list(dict.fromkeys(codes + _IDENTIFIER.findall(text)))


class _Names:
    """One row's entities, topics, mentions and namings, as they grow."""

    def __init__(self, row: Row) -> None:
        self.row = row
        self.entities = [(own["key"], own["name"], own["label"]) for own in row["entities"]]
        self.number = {key: number for number, (key, _, _) in enumerate(self.entities)}
        self.topics = {own["entity"]: own["role"] for own in row["topics"]}
        self.mentions = [(own["sentence"], own["entity"]) for own in row["mentions"]]
        self.namings: list[tuple[int, int, Naming, int]] = []

    def columns(self) -> dict[str, list[Any]]:
        self._add_short_names()
        self._add_lower_case_topics()
        self._add_identifiers()
        self._add_acronyms()
        return {
            "entities": self.entities,
            "topics": list(self.topics.items()),
            "mentions": list(dict.fromkeys(self.mentions)),
            "namings": list(dict.fromkeys(self.namings)),
            "capitals": [(name_key(word),) for word in written_acronyms(self.row["text"])],
        }

    def _entity(self, name: str, label: str) -> int:
        """The number of the entity of this name, which must have a key. It is added if it is new."""
        if (key := name_key(name)) not in self.number:
            self.number[key] = len(self.entities)
            self.entities.append((key, name, label))
        return self.number[key]

    def _call(self, entity: int, spelling: str, kind: Naming, meaning: str = "") -> None:
        if key := name_key(spelling):
            self.namings.append((key, entity, kind, name_key(meaning)))

    def _add_short_names(self) -> None:
        for entity, (_, name, label) in enumerate(self.entities):
            found = label in _MIDDLE_NAMES and _FULL_NAME.fullmatch(name)
            if not found or len(found.captures("middle")) > _MIDDLE_NAMES[label]:
                continue
            first, last = found["first"], found["last"]
            if all(map(name_key, (first, *found.captures("middle"), last))):  # none is a stop word
                for part in (first, last):
                    if not _NO_NAMES.fullmatch(part):
                        self._call(
                            entity,
                            part,
                            Naming.PART if label == "PERSON" else Naming.GUESS,
                            f"{first} {last}",
                        )

    def _add_lower_case_topics(self) -> None:
        title, text = self.row["title"].strip(), self.row["text"]
        for found in (_LOWER_CASE_LABEL.match(title), _LOWER_CASE_SUBJECT.match(text)):
            if found and name_key(found[1]):
                self.topics.setdefault(entity := self._entity(found[1], IDENTIFIER_LABEL), Role.LEAD)
                self._call(entity, found[1], Naming.EXACT)
        for entity, role in self.topics.items():
            name = self.entities[entity][1]
            if role == Role.TITLE and name[0].islower():
                self._call(entity, name, Naming.EXACT)
            elif role == Role.TITLE and name == title and len(split_words(name)) <= 2:
                self._call(entity, name, Naming.RARE)

    def _add_identifiers(self) -> None:
        row = self.row
        for name in identifiers(row["title"]):
            if (entity := self._identifier(name)) is not None:
                self.topics.setdefault(entity, Role.ALIAS)
        for name in identifiers(row["text"]):
            self._identifier(name)
        # A heading is in no sentence, so each chunk's first stands in for it.
        first = {
            sentence["chunk"]: number for number, sentence in reversed(list(enumerate(row["sentences"])))
        }
        for number, chunk in enumerate(row["chunks"]):
            for name in identifiers(chunk["heading"]):
                if (entity := self._identifier(name)) is not None:
                    self.mentions.append((first[number], entity))

    def _identifier(self, name: str) -> int | None:
        if not name_key(name):
            return None
        entity = self._entity(name, IDENTIFIER_LABEL)
        self._call(entity, name, Naming.RARE if name.isalpha() and name.islower() else Naming.EXACT)
        if CODE.fullmatch(name):
            self._call(entity, "".join(runs(name)), Naming.EXACT)
            self._call(entity, " ".join(runs(name)), Naming.EXACT)
        return entity

    def _add_acronyms(self) -> None:
        for short, long in dict.fromkeys(defined_acronyms(f"{self.row['title']}.\n\n{self.row['text']}")):
            if not (name_key(short) and name_key(long)):
                continue
            entity, singular = self._entity(long, TERM_LABEL), long.removesuffix("s")
            for spelling in (long, singular):
                self._call(entity, spelling, Naming.EXACT)
                self._call(entity, spelling, Naming.EXPANSION, short)
            for spelling in (short, f"{short}s", " ".join(short)) if len(short) > 2 else (short,):
                self._call(entity, spelling, Naming.ACRONYM, singular)

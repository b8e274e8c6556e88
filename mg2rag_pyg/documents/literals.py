"""Dates, times, numbers and codes in one spelling each, so that a search finds them however they are written.

Stored indexes hold these spellings as terms: a change here is a change of index format.

>>> [literal.forms[0] for literal in find_literals("On 3 April 2031, HRB-2208 cost 1,200.")]
['2031-04-03', '1200', 'hrb2208']
"""

import re
import unicodedata
from collections.abc import Callable, Iterator
from decimal import Decimal
from typing import NamedTuple

import regex

from .words import split_words, terms, word_keys


class Literal(NamedTuple):
    """A span of text, and the `forms` under which it is found.

    It is `whole` if its words mean nothing apart, as the "04" of a date or the "200" of "1,200".
    """

    start: int
    end: int
    forms: list[str]
    whole: bool


def _numbered(words: str, start: int, step: int = 1) -> dict[str, int]:
    return {word: start + step * place for place, word in enumerate(words.split())}


_MONTHS = list(
    _numbered("january february march april may june july august september october november december", 1)
)
_CARDINALS = {
    **_numbered("one two three four five six seven eight nine ten eleven twelve thirteen fourteen", 1),
    **_numbered("fifteen sixteen seventeen eighteen nineteen", 15),
    **_numbered("twenty thirty forty fifty sixty seventy eighty ninety", 20, 10),
}
_ORDINALS = {
    **_numbered("first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth", 1),
    **_numbered("thirteenth fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth twentieth", 13),
    "thirtieth": 30,
}
_SCALES = {"hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9}
_SUFFIXES = {"k": 10**3, "m": 10**6, "bn": 10**9}

_START, _END = r"(?<![\p{Latin}\d])", r"(?![\p{Latin}\d])"
_DIGIT = regex.compile(r"\d")
_DASH = r"\-‐‑–"
_CARDINAL, _SCALE = (f"(?:{'|'.join(words)}){_END}" for words in (_CARDINALS, _SCALES))
_ORDINAL = rf"(?:(?:twenty|thirty)[{_DASH}\s])?(?:{'|'.join(_ORDINALS)})"
_YEAR, _SHORT_YEAR = r"(?P<year>[12]\d{3})", r"(?P<year>[12]\d{3}|\d\d)"
_TO_12, _TO_31 = r"1[0-2]|0?[1-9]", r"3[01]|[12]\d|0?[1-9]"
_MONTH = rf"(?P<month>{'|'.join(_MONTHS)}|sept|{'|'.join(month[:3] for month in _MONTHS)})"
_DAY = rf"(?:(?P<day>{_TO_31})(?:st|nd|rd|th)?|(?P<day>{_ORDINAL}))"


def _count(words: str) -> int:
    """The value of digits, or of a number or an ordinal in words."""
    total = group = 0
    for word in split_words(words.casefold()):
        if word == "hundred":
            group = max(group, 1) * 100
        elif word in _SCALES:
            total, group = total + max(group, 1) * _SCALES[word], 0
        else:
            group += int(word) if word.isdecimal() else _CARDINALS.get(word) or _ORDINALS.get(word, 0)
    return total + group


def _date_forms(year: str | None, month: int, day: int | None) -> list[str]:
    """A date is also found by its month and year, and by its day and month."""
    if year and len(year) == 2:
        year = ("20" if int(year) < 70 else "19") + year
    forms = [f"{year}-{month:02}-{day:02}"] if year and day else []
    forms += [f"--{month:02}-{day:02}"] if day else []
    forms += [f"{year}-{month:02}", year] if year else []
    return [*forms, _MONTHS[month - 1]]


def _date(found: regex.Match) -> list[str]:
    month = found["month"].casefold()
    number = int(month) if month.isdecimal() else [name[:3] for name in _MONTHS].index(month[:3]) + 1
    return _date_forms(found["year"], number, found["day"] and _count(found["day"]))


def _either_date(found: regex.Match) -> list[str]:
    """03/04/2031 is in April or in March. It matches both, and best a date with its parts in that order."""
    one, other, year = int(found["day"]), int(found["month"]), found["year"]
    readings = [(month, day) for month, day in ((other, one), (one, other)) if month <= 12]
    forms = [form for month, day in readings for form in _date_forms(year, month, day)]
    return forms if len(readings) == 1 else [f"{one}/{other}/{year[-2:]}", *forms]


def _time(found: regex.Match) -> list[str]:
    hour, minute = int(found["hour"]), found["minute"] or "00"
    if not found["half"]:
        return [f"{hour}:{minute}"]
    return [f"{hour % 12 + 12 * (found['half'] in 'pP')}:{minute}", f"{hour}:{minute}"]


def _plain(value: Decimal) -> str:
    return f"{value.normalize():f}"


def _number(found: regex.Match) -> list[str]:
    units, fraction = regex.sub(r"\D", "", found["units"]), found["fraction"]
    value = Decimal(f"{units}.{fraction or 0}")
    forms = [_plain(value)]
    if fraction:
        forms.append(f"{units}.{fraction}")  # version 2.10 is not version 2.1
        if len(fraction) == 3 and len(units) <= 3 and int(units):  # 1.200 may be 1200
            forms.append(units + fraction)
    if scale := found["scale"]:
        forms.insert(0, _plain(value * (_SCALES | _SUFFIXES)[scale.casefold()]))
    return forms


def _ordinal(found: regex.Match) -> list[str]:
    value = _count(found[0])
    ending = "th" if 10 < value < 14 else {1: "st", 2: "nd", 3: "rd"}.get(value % 10, "th")
    return [f"{value}{ending}"]


def _digit_groups(found: regex.Match) -> list[str]:
    """A telephone or account number is its digits. Short groups, as in a score or a range, keep apart."""
    groups = regex.findall(r"\d+", found[0])
    return [("" if sum(map(len, groups)) >= 7 else "-").join(groups)]


_SCALED = rf"(?:\s(?P<scale>{_SCALE})|(?P<scale>k|bn|(?-i:M)|(?<=[$£€][\d.,]{{1,12}})m))"
_FRACTION = r"(?P<fraction>\d{1,12})"

# (pattern, its forms, whether it is whole). Where several match at one place, the first counts.
_VALUES: list[tuple[str, Callable[[regex.Match], list[str]], bool]] = [
    (rf"{_YEAR}[{_DASH}/._](?P<month>{_TO_12})[{_DASH}/._](?P<day>{_TO_31})(?:T(?=\d)\d\d)?", _date, True),
    (r"(?P<year>(?:19|20)\d\d)(?P<month>0[1-9]|1[0-2])(?P<day>3[01]|[12]\d|0[1-9])", _date, False),
    (rf"{_YEAR}年(?P<month>{_TO_12})月(?P<day>{_TO_31})", _date, False),
    (rf"(?P<day>{_TO_31})\.(?P<month>{_TO_12})\.{_YEAR}", _date, True),
    (rf"(?P<day>{_TO_31})[{_DASH}/](?P<month>{_TO_12})[{_DASH}/]{_SHORT_YEAR}", _either_date, True),
    (rf"(?P<day>{_TO_12})[{_DASH}/](?P<month>{_TO_31})[{_DASH}/]{_SHORT_YEAR}", _either_date, True),
    (rf"{_DAY}[{_DASH}/]?{_MONTH}[{_DASH}/]?{_SHORT_YEAR}", _date, True),
    (rf"{_YEAR}[{_DASH}/]{_MONTH}[{_DASH}/]{_DAY}", _date, True),
    (rf"{_DAY}\.?\s(?:of\s)?{_MONTH}(?:\.?,?\s{_YEAR})?", _date, True),
    (rf"{_MONTH}\.?\s(?:the\s)?{_DAY}(?:(?:,\s?|\s){_YEAR})?", _date, True),
    (rf"{_MONTH}\.?,?\s(?:of\s)?{_YEAR}", _date, True),
    (rf"{_YEAR}-(?P<month>0[1-9]|1[0-2])(?!-\d)", _date, False),
    (rf"(?P<hour>{_TO_12})(?:[:.](?P<minute>[0-5]\d))?\s?(?P<half>[ap])\.?m", _time, True),
    (r"(?P<hour>2[0-3]|[01]?\d):(?P<minute>[0-5]\d)(?::[0-5]\d)?", _time, True),
    (rf"(?P<units>[1-9]\d{{0,2}}(?:\.\d{{3}}){{1,5}}),{_FRACTION}", _number, True),
    (r"(?P<units>[1-9]\d{0,2}(?:\.\d{3}){2,5})(?!\.\d)", lambda found: [*_number(found), found[0]], True),
    (r"v?(?P<units>\d{1,6}(?:\.\d{1,6}){2,5})", lambda found: [found["units"]], True),
    (rf"v(?P<units>\d{{1,6}})\.{_FRACTION}", _number, True),
    (
        rf"(?P<units>[1-9]\d{{0,2}}(?:,\d\d){{0,3}}(?:[,'’]\d{{3}}){{1,5}})(?:\.{_FRACTION})?{_SCALED}?",
        _number,
        True,
    ),
    (rf"(?P<units>[1-9]\d{{0,2}}(?:\s\d{{3}}){{1,5}})(?:[.,]{_FRACTION})?(?!\s\d)", _number, False),
    (rf"(?P<units>\d{{1,15}})(?:\.{_FRACTION}{_SCALED}?|{_SCALED})", _number, True),
    (rf"(?P<units>\d{{1,15}})\.{_FRACTION}\p{{Latin}}{{1,3}}", _number, False),
    (r"(?P<units>\d{1,15}),(?P<fraction>\d\d?)(?!,\d)", _number, False),
    (rf"\d{{1,12}}(?:[{_DASH}/]\d{{1,12}}){{1,5}}", _digit_groups, False),
    (rf"\d{{2,6}}(?:\)?[{_DASH} ]\d{{2,8}}){{1,5}}(?![.,:]\d|\s{_MONTH})", _digit_groups, False),
    (_ORDINAL, _ordinal, True),
    (
        rf"(?:{_CARDINAL}|a(?=\s{_SCALE}))(?:\s{_SCALE}(?:\s(?:and\s)?{_CARDINAL})?"
        rf"|(?<=ty)[{_DASH}\s]{_CARDINAL}){{0,8}}",
        lambda found: [str(_count(found[0]))],
        True,
    ),
    (r"\p{Latin}(?:\+\+|#)", lambda found: [found[0]], True),
]
_VALUE = regex.compile(
    rf"{_START}(?:{'|'.join(f'(?P<kind{n}>{own})' for n, (own, _, _) in enumerate(_VALUES))}){_END}",
    regex.IGNORECASE | regex.V0,
)
_MAY_START = regex.compile(
    rf"{_START}(?:v?\d|\p{{Latin}}[+#]|a\s{_SCALE}|(?:{_MONTH}|{_CARDINAL}|{_ORDINAL}){_END})",
    regex.IGNORECASE,
)

_SIGNS = re.compile(r"[\d+#]")
_VALUE_WORDS = {*_CARDINALS, *_ORDINALS, *_SCALES}
"""Every literal holds one of those signs or one of these words."""

_PIECE = r"[\p{Latin}\d]{1,24}+"
CODE = regex.compile(
    rf"{_START}(?:\p{{Lu}}{{2,6}} #?\d{{2,12}}{_END}(?![.,{_DASH}]\d)"
    rf"|(?=[\p{{Latin}}{_DASH}_/#]{{0,40}}+\d){_PIECE}(?:(?:[{_DASH}_/#]|\.(?=\d)){_PIECE}){{0,7}}{_END})"
)
"""Digits with whatever is joined to them, as in HRB-2208 or 400GB, and capitals before a number: ISO 9001."""

_RUNS = regex.compile(r"\d+|\p{L}+")
_LONGEST_GUESS = 4  # words


def runs(code: str) -> list[str]:
    """A code's runs of letters, and of digits."""
    return _RUNS.findall(code)


def find_literals(text: str) -> Iterator[Literal]:
    """The dates, times and numbers of `text`, then its codes, which may overlap them."""
    end = 0
    for place in _MAY_START.finditer(text):
        if place.start() >= end and (found := _VALUE.match(text, place.start())):
            _, forms, whole = next(own for n, own in enumerate(_VALUES) if found[f"kind{n}"])
            end = found.end()
            if found[0].casefold() != "one":  # more often a pronoun
                yield Literal(found.start(), found.end(), list(dict.fromkeys(forms(found))), whole)
    for found in CODE.finditer(text):
        parts = runs(found[0])
        if found[0][0].isalpha() or any(map(str.isupper, parts)):
            spelled_apart = len(parts) <= 4 and any(part.isdecimal() and len(part) > 2 for part in parts)
            apart = [part for part in parts if spelled_apart and len(part) > 1]
            yield Literal(found.start(), found.end(), ["".join(parts).casefold(), *apart], whole=False)


def literal_terms(text: str) -> Iterator[tuple[int, int]]:
    """(offset, term) for each term under which a literal of `text` is found, besides those of its words."""
    for start, end, forms, _ in find_literals(text):
        written = terms(text[start:end])
        yield from ((start, term) for term in _terms_of(forms) if term not in written)


def question_terms(text: str) -> tuple[list[int], list[int]]:
    """A question's terms, with its literals respelt, and guesses: terms of codes that it may space out."""
    if text.isascii() and not _SIGNS.search(text) and _VALUE_WORDS.isdisjoint(split_words(text.lower())):
        return terms(text), []  # as below, several times as fast
    text = unicodedata.normalize("NFKC", text)
    literals, has_digit = list(find_literals(text)), _DIGIT.search(text)
    if not literals and not has_digit:
        return terms(text), []
    rest = list(text)
    for start, end, _, whole in literals:
        if whole:
            rest[start:end] = " " * (end - start)
    own = terms("".join(rest))
    respelt = _terms_of([form for literal in literals for form in literal.forms])
    words = split_words(text)
    joined = [
        "".join(words[first:last])
        for first in range(len(words) if has_digit else 0)
        for last in range(first + 2, min(first + _LONGEST_GUESS, len(words)) + 1)
        if word_keys(words[first])[1]
    ]
    guesses = _terms_of([code for code in joined if not (code.isalpha() or code.isdecimal())])
    return own + [term for term in respelt if term not in own], guesses


def _terms_of(forms: list[str]) -> list[int]:
    keys = (word_keys(unicodedata.normalize("NFKC", form))[1] for form in forms)
    return list(dict.fromkeys(filter(None, keys)))

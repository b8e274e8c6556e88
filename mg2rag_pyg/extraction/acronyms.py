"""The acronyms that a text defines."""

from collections.abc import Iterator

import regex

from ..documents.words import word_keys

_ACRONYM = regex.compile(
    r"(?<![\w&.])(?:(\p{Lu}[\p{Ll}&]?\p{Lu}[\p{Lu}\d&]{0,6})s?(?![\w&])|((?:\p{Lu}\.){2,6}))"
)
_QUOTE = r"[\"“”'‘’*]{0,2}"
_WORDS = r"\p{L}[\w'’]*(?:(?:,?\s|-|/|\s&\s)\w[\w'’]*){0,11}"
_BEFORE = regex.compile(
    rf"(?r)({_WORDS}){_QUOTE}(?:\s?\((?:the |or |hereafter |hereinafter )?|,? or "
    rf"|,? (?:also )?known as (?:the )?|,? abbreviated (?:as |to )?){_QUOTE}"
)
_AFTER = regex.compile(
    rf"{_QUOTE}(?:\s?[(:=]\s?|\s[-–—|]\s|,? (?:stands for|is short for|short for|means|is|or) |, )"
    rf"(?:[Tt]he |an? |our )?{_QUOTE}({_WORDS})"
)
_WORD = regex.compile(r"\w[\w'’]*")
_REACH = 200  # characters between an acronym and the far end of what it stands for


def written_acronyms(text: str) -> list[str]:
    """The distinct words that are written as acronyms are: "ARM" and "ARMs", but not "Arm"."""
    return list(dict.fromkeys(found[0] for found in _ACRONYM.finditer(text)))


def defined_acronyms(text: str) -> Iterator[tuple[str, str]]:
    """(acronym, what it stands for), from "Long Form (LF)", "LF (long form)", "LF: long form" and the like.

    >>> list(defined_acronyms("The Bureau of Ships and Docks (BSD). An SLA is a service-level agreement."))
    [('BSD', 'Bureau of Ships and Docks'), ('SLA', 'service-level agreement')]
    """
    for found in _ACRONYM.finditer(text):
        acronym, phrases = (found[1] or found[2]).replace(".", ""), []
        if before := _BEFORE.match(text, max(found.start() - _REACH, 0), found.start()):
            phrases += [before[1][word.start() :] for word in _WORD.finditer(before[1])][::-1]
        if after := _AFTER.match(text, found.end(), found.end() + _REACH):
            phrases += [after[1][: word.end()] for word in _WORD.finditer(after[1])]
        letters = acronym.casefold().replace("&", "")
        if phrase := next((phrase for phrase in phrases if _spells(phrase, letters)), None):
            yield acronym, " ".join(phrase.split())


def _spells(phrase: str, letters: str) -> bool:
    """Whether the letters are the initials of the phrase's words. Its stop words may be passed over."""
    words = _WORD.findall(phrase)
    if len(words) < 2 or not (word_keys(words[0])[1] and word_keys(words[-1])[1]):
        return False
    reached = {0}  # how many of the letters the words so far can account for
    for word in words:
        spelled = {count + 1 for count in reached if letters.startswith(word[0].casefold(), count)}
        reached = spelled if word_keys(word)[1] else spelled | reached
    return len(letters) in reached

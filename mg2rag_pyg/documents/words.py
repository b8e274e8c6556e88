"""Words, search terms and names as 64-bit keys, so that matching needs no vocabulary of strings.

Stored indexes hold these keys: a change to any function here is a change of index format.
"""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from hashlib import blake2b

import regex

NAME_BASE = 0x100000001B3
"""A name's key is the polynomial in this base of its words' keys, modulo 2⁶⁴."""

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_WORD = regex.compile(rf"[{_UNSPACED}]\p{{M}}*|[[\p{{L}}\p{{N}}\p{{M}}]--[{_UNSPACED}]]+", regex.V1)
_ASCII_WORD = re.compile("[A-Za-z0-9]+")
_ACCENTS = regex.compile(r"(?<=\p{Latin})\p{Mn}+")
_STOP = frozenset(
    regex.findall(
        r"\w+",
        """a an and are as at be been being but by did do does for from had has have he her him his how if
        in into is it its no not of on or s she such that the their then there these they this to was were
        what when where which who whom whose why will with""",
    )
)


def split_words(text: str) -> list[str]:
    """The words of `text`. In scripts that put no space between words, each character is one."""
    if text.isascii():  # the same words, found several times as fast
        return _ASCII_WORD.findall(text)
    return _WORD.findall(unicodedata.normalize("NFKC", text))


def _hash(text: str) -> int:
    return int.from_bytes(blake2b(text.encode(), digest_size=8).digest(), "little", signed=True)


@lru_cache(maxsize=1 << 17)
def word_keys(word: str) -> tuple[int, int, bool]:
    """The word without case or Latin accents; its stem (0 for a stop word); whether it may start a name."""
    from Stemmer import Stemmer

    folded = _ACCENTS.sub("", unicodedata.normalize("NFD", word.casefold()))
    term = 0 if folded in _STOP else _hash(Stemmer("english", 0).stemWord(folded))
    return _hash(folded), term, not word.islower()


def terms(text: str) -> list[int]:
    """The BM25 terms of `text`, in order."""
    return [term for word in split_words(text) if (term := word_keys(word)[1])]


def name_key(name: str) -> int:
    """The identity of an entity: its words, less a leading "the". 0 if they cannot name anything."""
    words = split_words(name)
    if words and words[0].casefold() == "the":
        del words[0]
    keys = [word_keys(word) for word in words]
    if len(keys) < 3 and not any(term for _, term, _ in keys):
        return 0
    return _polynomial(key for key, _, _ in keys)


def _polynomial(keys: Iterable[int]) -> int:
    value = 0
    for key in keys:
        value = (value * NAME_BASE + key) % 2**64
    return value - 2**64 if value >= 2**63 else value

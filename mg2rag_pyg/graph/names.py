"""Finding known names in running text, for a corpus and for a query alike."""

from functools import cached_property

import numpy as np

from ..documents.words import NAME_BASE

LONGEST_NAME = 14  # words
_TILE = 2**16  # runs hashed at a time, so that they stay in the cache
_FEW_WORDS, _KEYS_A_WORD = 256, 64  # a filter pays for more words than this, and for fewer keys than this
_LENGTHS = np.arange(LONGEST_NAME)
_POWERS = np.triu(np.int64(NAME_BASE) ** abs(_LENGTHS - _LENGTHS[:, None]))  # words @ this: their runs' keys


class NameMatcher:
    """A dictionary of ascending name keys, which may repeat, matched against every run of words at once."""

    def __init__(self, keys: np.ndarray) -> None:
        self.keys = keys

    def find(self, word: np.ndarray, sentence: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """(start, length, position in the dictionary) of each run within a sentence that is a name."""
        tiles = []
        for first in range(0, max(len(word), 1), _TILE):
            span = slice(first, first + _TILE + LONGEST_NAME - 1)
            start, size, slot = self._find(word[span], sentence[span])
            tiles.append(np.stack([first + start, size, slot])[:, start < _TILE])
        start, size, slot = np.concatenate(tiles, axis=1)
        return start, size, slot

    def _find(self, word: np.ndarray, sentence: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        filtered = len(word) > max(_FEW_WORDS, len(self.keys) // _KEYS_A_WORD)
        start, size, key = self._likely_runs(word) if filtered else _all_runs(word)
        kept = np.flatnonzero(sentence[start] == sentence[start + size - 1])
        first = self.keys.searchsorted(key[kept])
        if len(self.keys):
            known = self.keys.take(first, mode="clip") == key[kept]
            kept, first = kept[known], first[known]
        count = self.keys.searchsorted(key[kept], "right") - first
        slot = (first + count - count.cumsum()).repeat(count) + np.arange(count.sum())
        return start[kept].repeat(count), size[kept].repeat(count), slot

    def _likely_runs(self, word: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """`_all_runs`, less nearly all that are no name."""
        seen, mask, likely = self._seen, len(self._seen) - 1, []
        run = np.zeros(len(word) + 1, np.int64)
        for length in range(1, min(LONGEST_NAME, len(word) + 1) + 1):
            run = run[:-1] * NAME_BASE + word[length - 1 :]
            start = np.flatnonzero(seen.take(run & mask))
            likely.append((start, np.full(len(start), length), run[start]))
        start, size, key = map(np.concatenate, zip(*likely, strict=True))
        kept = seen.take(key >> 32 & mask)
        return start[kept], size[kept], key[kept]

    @cached_property
    def _seen(self) -> np.ndarray:
        """A Bloom filter on a key's two halves, which spares a binary search."""
        mask = (1 << (16 * len(self.keys)).bit_length()) - 1
        seen = np.zeros(mask + 1, bool)
        seen[self.keys & mask] = seen[self.keys >> 32 & mask] = True
        return seen


def _all_runs(word: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """(start, length, key) of each run of words that is short enough for a name, the shortest first."""
    place = np.arange(len(word))[:, None] + _LENGTHS
    extra, start = (len(word) > place.T).nonzero()
    return start, extra + 1, (word.take(place, mode="clip") @ _POWERS)[start, extra]


def outermost(start: np.ndarray, length: np.ndarray) -> np.ndarray:
    """The positions of the matches that lie inside no longer one."""
    order = np.argsort(span := start * (LONGEST_NAME + 1) - length)
    end = (start + length)[order]
    reaches_further = end > np.maximum.accumulate(np.concatenate([[0], end]))[:-1]
    first_alike = np.maximum.accumulate(np.arange(len(order)) * (np.diff(span[order], prepend=0) != 0))
    return order[reaches_further[first_alike]]

"""Finding known names in running text, for a corpus and for a query alike."""

import numpy as np

from ..documents.words import NAME_BASE

LONGEST_NAME = 14  # words
_TILE = 2**16  # runs hashed at a time, so that they stay in the cache


class NameMatcher:
    """A dictionary of ascending name keys, which may repeat, matched against every run of words at once."""

    def __init__(self, keys: np.ndarray) -> None:
        self.keys, self.ends = keys, keys.searchsorted(keys, "right")
        # Nearly every run is no name. A Bloom filter on a key's two halves says so without a binary search.
        self.mask = (1 << (16 * len(keys)).bit_length()) - 1
        self.seen = np.zeros(self.mask + 1, bool)
        self.seen[keys & self.mask] = self.seen[keys >> 32 & self.mask] = True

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
        likely = []
        run = np.zeros(len(word) + 1, np.int64)
        for length in range(1, min(LONGEST_NAME, len(word) + 1) + 1):
            run = run[:-1] * NAME_BASE + word[length - 1 :]
            start = np.flatnonzero(self.seen.take(run & self.mask))
            likely.append((start, np.full(len(start), length), run[start]))
        start, size, key = map(np.concatenate, zip(*likely, strict=True))
        kept = self.seen.take(key >> 32 & self.mask) & (sentence[start] == sentence[start + size - 1])
        start, size, key = start[kept], size[kept], key[kept]
        first = self.keys.searchsorted(key).clip(max=len(self.keys) - 1)
        count = (self.ends[first] - first) * (self.keys[first] == key)
        slot = (first + count - count.cumsum()).repeat(count) + np.arange(count.sum())
        return start.repeat(count), size.repeat(count), slot


def outermost(start: np.ndarray, length: np.ndarray) -> np.ndarray:
    """The positions of the matches that lie inside no longer one."""
    order = np.argsort(span := start * (LONGEST_NAME + 1) - length)
    end = (start + length)[order]
    reaches_further = end > np.maximum.accumulate(np.concatenate([[0], end]))[:-1]
    first_alike = np.maximum.accumulate(np.arange(len(order)) * (np.diff(span[order], prepend=0) != 0))
    return order[reaches_further[first_alike]]

"""Questions that are encoded once, however many retrievers search for them."""

import sys
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import cache
from typing import Any

from ..index import Index
from ..retrieval.hits import Hit, Results
from ..retrieval.search import depths
from .dataset import Question

_SIZE = 64


class Batch:
    """Questions that are searched together, and encoded only once for each index.

    Args:
        encode: Gives their vectors for an index, as `encoded(index)`. The default is `index.encode`.
    """

    def __init__(self, questions: Sequence[Question], encode: Callable[[Index], Any] | None = None) -> None:
        self.questions = questions
        self.encoded = cache(encode or (lambda index: index.encode([q.query for q in questions])))

    def one(self, row: int) -> "Batch":
        """A batch of one of the questions, which shares this one's vectors."""
        return Batch([self.questions[row]], lambda index: self.encoded(index)[[row]])

    def singly(self) -> Iterator["Batch"]:
        return map(self.one, range(len(self.questions)))

    def search(
        self, index: Index, k: int, distinct: Callable[[Hit], Hashable] | None = None, **options: Any
    ) -> list[Results]:
        """Each question's best k hits, less those of its `excluded` documents.

        Args:
            distinct: Of hits for which this function gives one value, keep only the first.
            options: For `Index.search`.
        """
        first = (4 * k if distinct else k) + max(len(question.excluded) for question in self.questions)
        for depth in depths(first, sys.maxsize):
            found, enough = index.search(self.encoded(index), depth, fold=False, **options), True
            for question, results in zip(self.questions, found, strict=True):
                hits = [hit for hit in results if hit.document_id not in question.excluded]
                hits = list(first_of_each(hits, distinct).values()) if distinct else hits
                enough &= len(hits) >= k or len(results) < depth
                results[:] = hits[:k]
            if enough:
                break
        return found


def batched(questions: Sequence[Question]) -> list[Batch]:
    """The questions in order, in batches of a size that is encoded and searched at once."""
    return [Batch(questions[start : start + _SIZE]) for start in range(0, len(questions), _SIZE)]


def first_of_each(hits: Iterable[Hit], key: Callable[[Hit], Hashable]) -> dict[Hashable, Hit]:
    """Each value of `key` -> the first hit that has it, in the order of `hits`."""
    firsts: dict[Hashable, Hit] = {}
    for hit in hits:
        firsts.setdefault(key(hit), hit)
    return firsts

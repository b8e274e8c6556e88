"""A benchmark: questions with their gold documents and answers, and the corpus that they are asked of."""

import hashlib
import heapq
import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self, TypeAlias

from ..documents import Document, Query
from ..errors import InputError

MAX_K = 1_000
"""The largest cut-off."""

Scoring: TypeAlias = Literal["squad", "infoseek", "evqa", "choice"]


class NoCorpus(InputError):
    """A dataset has questions but no documents of its own, so an existing index must supply them."""


class Passage(NamedTuple):
    """`Document.text[start:end]` answers the question."""

    document_id: str
    start: int
    end: int


class Page(NamedTuple):
    """A page of a document, counted from 1. With no `number`, the whole document."""

    document_id: str
    number: int | None


@dataclass(frozen=True)
class Question:
    """A query, with an `id`, and what counts as right for it.

    `gold` maps each relevant document's id to its relevance, which is at least 1. It is empty where a set
    judges only answers. `passages` lists every span that answers the question, where a set marks them,
    and `pages` every page that holds evidence. The `excluded` documents are no hits for this question.

    `answers` holds the acceptable answers, any one of which is right; it is empty where a set has none.
    With `extra` (JSON values only), it depends on `Dataset.scoring`:

    - "squad": `answers` are alternative strings. `extra` is not needed.
    - "infoseek": `answers` are the strings of `answer_eval`. `extra["data_split"]` is a name such as
      "val_unseen_question" or "val_unseen_entity". A numerical question, and no other, also has
      `extra["range"]`, the floats `[low, high]`; its `answers` are then only for display.
    - "evqa": `answers` has one string for each annotator. If `extra["multi_answer"]` is true, each of
      them is a set whose members are joined by "&&".
    - "choice": `extra["choices"]` lists the options, which `query.text` does not contain, and
      `answers` is the right option's text alone: `(choices[right],)`. `extra["instruction"]`, if present,
      is the question to ask about a `query` that is not one itself, such as a tweet.
    """

    query: Query
    gold: Mapping[str, int]
    answers: tuple[str, ...] = ()
    type: str = ""
    passages: tuple[Passage, ...] = ()
    extra: Mapping[str, Any] = field(default_factory=dict)
    pages: tuple[Page, ...] = ()
    excluded: tuple[str, ...] = ()


@dataclass(frozen=True)
class Dataset:
    """One split of a benchmark. Each call of `documents` streams the corpus from its start.

    `source` holds the arguments of `load_dataset` that give this dataset again. `files` is set where the
    corpus is `read_documents(files)`, so that an index can be checked against it without reading it.
    """

    name: str
    questions: Sequence[Question]
    documents: Callable[[], Iterator[Document]]
    scoring: Scoring = "squad"
    source: Mapping[str, Any] = field(default_factory=dict)
    files: Path | None = None

    def __post_init__(self) -> None:
        seen: dict[str, Question] = {}
        for question in self.questions:
            if not question.query.id:
                raise InputError(f"{self.name}: the question {question.query.text!r} has no id")
            if seen.setdefault(question.query.id, question) != question:
                raise InputError(f"{self.name}: two different questions have the id {question.query.id!r}")
        object.__setattr__(self, "questions", list(seen.values()))  # an exact repeat would count twice

    def cut(self, size: int, seed: int = 0) -> Self:
        """The same questions over `size` documents: the gold ones, and others drawn at random.

        The draw ranks ids by a seeded hash. So it holds only `size` ids in memory, ignores the order of
        the file, and a small cut lies inside a larger one.
        """
        gold = {id for question in self.questions for id in question.gold}
        if size < max(len(gold), 1):
            raise InputError(f"a knowledge base of {size:,} cannot keep the {len(gold):,} gold documents")

        def rank(id: str) -> bytes:
            return b"" if id in gold else hashlib.sha256(f"{seed}:{id}".encode()).digest()

        @cache
        def kept() -> set[str]:
            return set(heapq.nsmallest(size, (document.id for document in self.documents()), key=rank))

        return replace(self, documents=lambda: (d for d in self.documents() if d.id in kept()), files=None)

    def sample(self, limit: int, seed: int = 0) -> Self:
        """At most `limit` questions, drawn at random and left in order, over the same corpus."""
        if limit < 1:
            raise InputError(f"the limit on questions must be at least 1, not {limit}")
        rows = random.Random(seed).sample(range(len(self.questions)), min(limit, len(self.questions)))
        return replace(self, questions=[self.questions[row] for row in sorted(rows)])

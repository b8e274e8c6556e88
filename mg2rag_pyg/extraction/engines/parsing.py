"""Parsing in worker processes. They are loky's, which never import the caller's main module."""

import gc
import multiprocessing
import os
import signal
import warnings
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future
from contextlib import suppress
from itertools import pairwise
from multiprocessing.connection import Connection
from threading import Thread
from typing import NamedTuple, Self
from unittest.mock import patch

import torch

from ..config import ModelConfig
from ..models import Models
from ..roles import Parse, Parser

_SHARE = 200_000  # characters that a worker parses at a time, and that repay its start
_AHEAD = 32  # shares
_WORKERS = 8  # at most: each takes about 1 GB
# Or a `random.py` among the documents in the working directory would be imported.
_SAFE_PATH = {"PYTHONSAFEPATH": "1"}

_worker_parser: Parser


def worker_count(characters: int, threads: int) -> int:
    """How many workers are worth starting for this much text. They take up to half of the threads."""
    if multiprocessing.current_process().daemon:  # which may have no children
        return 0
    return min(threads // 2, _WORKERS, characters // _SHARE - 1)


class _Share(NamedTuple):
    texts: list[str]
    reply: Future[list[Parse]] | None
    """None if no worker was asked."""


class ParserPool:
    """Workers that each load the parser of `models`. They end with the `with` block, or with this process."""

    def __init__(self, models: Models, workers: int) -> None:
        from loky import ProcessPoolExecutor

        self.parser, self.workers = models.parser, workers
        self._waiting: deque[list[_Share]] = deque()
        self._lifeline = multiprocessing.Pipe(duplex=False)
        with patch.dict(os.environ, _SAFE_PATH):  # for loky's resource trackers, which `env` does not reach
            self._executor = ProcessPoolExecutor(
                workers,
                initializer=_start_worker,
                initargs=(models.config, self._lifeline[0]),
                env={**_SAFE_PATH, "OMP_NUM_THREADS": "1", "PYTHONWARNINGS": "ignore"},
            )
            self._ask([])  # starts them all

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._executor.shutdown(kill_workers=True)
        for end in self._lifeline:
            end.close()

    @property
    def busy_workers(self) -> int:
        replies = [share.reply for window in self._waiting for share in window if share.reply]
        return min(self.workers, sum(not reply.done() for reply in replies))

    def parse(self, windows: Iterable[list[str]]) -> Iterator[list[Parse]]:
        """The parses of each window's paragraphs. The workers go on with later windows in the meantime."""
        for number, texts in enumerate(windows):
            first, *others = _split(texts)
            # This process parses the very first share itself, while the workers start.
            self._waiting.append(
                [self._ask(first) if number else _Share(first, None), *map(self._ask, others)]
            )
            if len(self._waiting) > 1 and sum(map(len, self._waiting)) >= _AHEAD:
                yield self.collect()
        while self._waiting:
            yield self.collect()

    def collect(self) -> list[Parse]:
        """Wait for the oldest window."""
        return [parse for share in self._waiting.popleft() for parse in self._answer(share)]

    def _ask(self, texts: list[str]) -> _Share:
        try:
            return _Share(texts, self._executor.submit(_parse_in_worker, texts))
        except BrokenExecutor:
            return _Share(texts, None)

    def _answer(self, share: _Share) -> list[Parse]:
        if share.reply:
            try:
                return share.reply.result()
            except BrokenExecutor:
                warnings.warn("a parsing process stopped, so indexing goes on more slowly", stacklevel=1)
        return self.parser.parse(share.texts)


def _split(texts: list[str]) -> list[list[str]]:
    """At least one run of consecutive texts, with about `_SHARE` characters in each."""
    count = max(1, min(len(texts), round(sum(map(len, texts)) / _SHARE)))
    cuts = [len(texts) * number // count for number in range(count + 1)]
    return [texts[start:end] for start, end in pairwise(cuts)]


def _start_worker(config: ModelConfig, lifeline: Connection) -> None:
    global _worker_parser
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the caller to handle
    Thread(target=_exit_with_caller, args=(lifeline,), daemon=True).start()
    _worker_parser = Models(config, torch.device("cpu")).parser
    gc.freeze()  # or each full collection walks all that the libraries hold


def _exit_with_caller(lifeline: Connection) -> None:
    """loky's workers would outlive a caller that is killed. Its end of this pipe closes when it dies."""
    with suppress(EOFError, OSError):
        lifeline.recv_bytes()
    os._exit(0)


def _parse_in_worker(texts: list[str]) -> list[Parse]:
    return _worker_parser.parse(texts)

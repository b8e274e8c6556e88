"""The clock, and the form that every section's results take."""

import statistics
import time
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from corpora import Corpus

from mg2rag_pyg.errors import require


@dataclass
class Run:
    device: str
    batches: list[int]
    dampings: list[float]
    seconds: float
    cpu_time: bool

    def clock(self) -> float:
        if self.device == "cuda":
            torch.cuda.synchronize()
        return time.process_time() if self.cpu_time else time.perf_counter()

    def once(self, call: Callable[[], Any]) -> tuple[float, Any]:
        """(milliseconds, result) of one call."""
        return self.time(call, queries=1, seconds=0)

    def time(self, call: Callable[[], Any], queries: int, seconds: float | None = None) -> tuple[float, Any]:
        """(milliseconds a query, result): the median of as many calls as fit in `seconds`.

        The first call is a warm-up, unless it takes all the time.
        """
        times: list[float] = []
        # Set here, because each peer's library brings a thread pool of its own.
        with require("threadpoolctl", "bench").threadpool_limits(1) if self.cpu_time else nullcontext():
            while not times or sum(times) < (self.seconds if seconds is None else seconds):
                start = self.clock()
                result = call()
                times.append(self.clock() - start)
        return 1e3 * statistics.median(times[1:] or times) / queries, result


class Peer(NamedTuple):
    ms: float  # a query
    queries: int  # in the batch that was timed
    agreement: float  # with our result, in the section's measure


class Row(NamedTuple):
    corpus: str
    documents: int
    real: bool
    case: dict[str, Any]  # the columns that say what was timed: α, batch
    ms: float  # ours, a query
    peers: dict[str, Peer]
    notes: dict[str, Any]  # further columns


class Section(NamedTuple):
    """One table, and one panel of the plot."""

    name: str
    title: str
    method: str
    agreement: str
    measure: Callable[[Corpus, Run], Iterable[Row]]

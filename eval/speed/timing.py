"""The clock, and the form that every section's results take."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import torch

from mg2rag_pyg import MG2RAGError
from mg2rag_pyg.errors import require

MG2RAG = ["-c", "import sys; from mg2rag_pyg.cli import main; sys.exit(main())"]  # as the command runs it


@dataclass
class Run:
    """The command's options, and the `scratch` folder that holds its synthetic indexes."""

    device: str
    documents: Sequence[int] = ()
    sizes: Sequence[int] = ()
    images: Sequence[int] = ()
    features: Sequence[str] = ()
    files: Sequence[Path] = ()
    index: Sequence[Path] = ()
    dataset: Sequence[Path] = ()
    batches: Sequence[int] = (1, 16, 256)
    damping: Sequence[float] = (0.85, 0.15)
    sample: int = 1_000
    recall: int = 250
    seconds: float = 0.3
    cpu_time: bool = False
    scratch: Path = Path()

    def clock(self) -> float:
        if self.device == "cuda":
            torch.cuda.synchronize()
        return time.process_time() + sum(os.times()[2:4]) if self.cpu_time else time.perf_counter()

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

    def python(self, *arguments: object) -> tuple[float, str]:
        """(seconds, output) of a new Python process."""
        command = [sys.executable, *map(str, arguments)]
        environment = os.environ | ({"OMP_NUM_THREADS": "1"} if self.cpu_time else {})
        ms, done = self.once(
            lambda: subprocess.run(command, capture_output=True, encoding="utf-8", env=environment)
        )
        if done.returncode:
            raise MG2RAGError(f"{' '.join(command)} failed:\n{done.stderr[-2000:]}")
        return ms / 1e3, done.stdout


class Peer(NamedTuple):
    time: float
    queries: int  # in the batch that was timed
    agreement: float  # with our result, in the section's measure


class Row(NamedTuple):
    corpus: str
    documents: int
    real: bool
    case: dict[str, Any]  # the columns that say what was timed, such as α and batch
    time: float  # ours, in the section's unit
    peers: dict[str, Peer]
    notes: dict[str, float]  # further columns


class Section(NamedTuple):
    """One table. A section whose unit is `PER_QUERY` has a panel in the plot too."""

    name: str
    title: str
    unit: str
    measure: Callable[[Run], Iterable[Row]]


PER_QUERY = "ms a query"

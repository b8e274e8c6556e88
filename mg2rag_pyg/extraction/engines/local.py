"""Parsing ahead in other processes while this one encodes: spaCy uses one core, and holds the GIL.

A worker is this module as a script. It reads a JSON line of texts and writes a line of their parses, so it
never imports the caller's main module, and it ends when the caller does.
"""

import gc
import json
import os
import subprocess
import sys
import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from queue import SimpleQueue

import pyarrow as pa
import torch

from ...documents import Document
from ..backends.parser import SpacyParser
from ..config import ModelConfig
from ..extract import extract, paragraph_texts
from ..models import Models
from ..roles import Mention, Parse, Relation

_SHARE = 200_000  # characters that repay the start of a worker
_WORKERS = 8  # at most: each takes about 1 GB
_AHEAD = 32  # windows


def extract_windows(windows: Sequence[Sequence[Document]], models: Models) -> Iterator[pa.Table]:
    """`extract` on each window. Up to half of torch's threads give way to workers, while those have work."""
    threads = torch.get_num_threads()
    later = sum(len(document.text) for window in windows[1:] for document in window)
    count = min(threads // 2, _WORKERS, len(windows) - 1, later // _SHARE)
    if count < 1 or "parser" in models.given or not isinstance(models.parser, SpacyParser):
        yield from (extract(window, models) for window in windows)
        return
    with ExitStack() as stack:
        pool, idle = ThreadPoolExecutor(count), SimpleQueue[subprocess.Popen]()
        workers = [stack.enter_context(_worker(models.config)) for _ in range(count)]
        stack.callback(pool.shutdown, wait=False, cancel_futures=True)
        for worker in workers:
            idle.put(worker)
        ahead: dict[int, Future[str]] = {}
        for number, window in enumerate(windows):  # the first is parsed here, while the workers start
            for coming in range(number + 1, min(number + _AHEAD, len(windows))):
                if coming not in ahead:
                    ahead[coming] = pool.submit(_ask, idle, windows[coming])
            parses = collect(ahead.pop(number)) if number else None
            torch.set_num_threads(threads - min(count, sum(not reply.done() for reply in ahead.values())))
            try:
                table = extract(window, models, parses)
            finally:
                torch.set_num_threads(threads)
            yield table


def collect(reply: Future[str]) -> list[Parse] | None:
    """Wait for a worker's parses. If it failed, the caller parses, and so meets any error itself."""
    try:
        return [
            Parse(
                [(a, b) for a, b in spans], [Mention(*m) for m in mentions], [Relation(*r) for r in related]
            )
            for spans, mentions, related in json.loads(reply.result())
        ]
    except (OSError, ValueError):
        warnings.warn("a parsing process stopped, so indexing goes on more slowly without it", stacklevel=1)
        return None


def _ask(idle: SimpleQueue, window: Sequence[Document]) -> str:
    worker = idle.get()
    try:
        print(json.dumps(paragraph_texts(window)), file=worker.stdin, flush=True)
        return worker.stdout.readline()
    finally:
        idle.put(worker)


@contextmanager
def _worker(config: ModelConfig) -> Iterator[subprocess.Popen]:
    command = [sys.executable, "-P", "-m", __name__, config.model_dump_json()]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OMP_NUM_THREADS": "1"}
    pipe = subprocess.PIPE
    worker = subprocess.Popen(
        command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, env=environment, text=True
    )
    try:
        yield worker
    finally:
        worker.kill()
        with suppress(OSError), worker:  # closes its pipes, and waits
            pass


if __name__ == "__main__":
    replies, sys.stdout = sys.stdout, sys.stderr  # in case a pipeline prints
    parser = Models(ModelConfig.model_validate_json(sys.argv[1]), torch.device("cpu")).parser
    gc.freeze()  # or each full collection walks all that the libraries hold
    for line in sys.stdin:
        print(json.dumps(parser.parse(json.loads(line))), file=replies, flush=True)

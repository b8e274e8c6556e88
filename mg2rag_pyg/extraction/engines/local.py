"""The engine that runs in this process. Other processes parse ahead of it, since spaCy holds the GIL."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import pyarrow as pa
import torch

from ...documents import Document
from ..backends.parser import SpacyParser
from ..extract import extract, paragraph_texts
from ..models import Models
from .parsing import ParserPool, worker_count


def run_locally(
    job: Callable[[Any, Models], pa.Table], windows: Sequence[Any], models: Models
) -> Iterator[tuple[int, pa.Table]]:
    tables = extract_windows(windows, models) if job is extract else (job(own, models) for own in windows)
    yield from enumerate(tables)


def extract_windows(windows: Sequence[Sequence[Document]], models: Models) -> Iterator[pa.Table]:
    """`extract` on each window. Torch's threads give way to the workers, while those have work."""
    threads = torch.get_num_threads()
    workers = worker_count(sum(len(document.text) for window in windows for document in window), threads)
    if workers < 1 or "parser" in models.given or not isinstance(models.parser, SpacyParser):
        yield from (extract(window, models) for window in windows)
        return
    with ParserPool(models, workers) as pool:
        for window, parses in zip(windows, pool.parse(map(paragraph_texts, windows)), strict=True):
            torch.set_num_threads(threads - pool.busy_workers)
            try:
                table = extract(window, models, parses)
            finally:
                torch.set_num_threads(threads)
            yield table

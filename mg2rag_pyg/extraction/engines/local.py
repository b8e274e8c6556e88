"""The engine that runs in this process. Other processes parse ahead of it, since spaCy holds the GIL."""

from collections.abc import Iterator, Sequence
from itertools import tee
from pathlib import Path

import pyarrow as pa
import torch

from ..backends.parser import SpacyParser
from ..extract import extract, paragraph_texts
from ..models import Models
from .parsing import ParserPool, worker_count
from .work import Job, Record, Window


def run_locally(
    job: Job, windows: Sequence[Window], models: Models, record: Record
) -> Iterator[tuple[int, Path]]:
    tables = (
        extract_windows(windows, models) if job is extract else (job(own.read(), models) for own in windows)
    )
    for number, table in enumerate(tables):
        yield number, record(table, models.config, models.identities)


def extract_windows(windows: Sequence[Window], models: Models) -> Iterator[pa.Table]:
    """`extract` on each window. Torch's threads give way to the workers, while those have work."""
    threads, loaded = torch.get_num_threads(), (window.read() for window in windows)
    workers = worker_count(sum(window.characters for window in windows), threads)
    if workers < 1 or "parser" in models.given or not isinstance(models.parser, SpacyParser):
        yield from (extract(window, models) for window in loaded)
        return
    ahead, behind = tee(loaded)
    with ParserPool(models, workers) as pool:
        for window, parses in zip(behind, pool.parse(map(paragraph_texts, ahead)), strict=True):
            torch.set_num_threads(threads - pool.busy_workers)
            try:
                table = extract(window, models, parses)
            finally:
                torch.set_num_threads(threads)
            yield table

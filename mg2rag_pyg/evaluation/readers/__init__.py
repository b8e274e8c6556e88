"""Benchmarks in their native files."""

import os
from pathlib import Path

from ..dataset import Dataset
from . import beir


def load_dataset(path: str | os.PathLike[str], split: str = "test", *, format: str | None = None) -> Dataset:
    """One split of the benchmark in the folder `path`."""
    return beir.read(Path(path), split)

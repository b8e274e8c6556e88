"""Engines run an extraction job on windows of work. This one runs them in this process."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, TypeAlias

import pyarrow as pa

from ...errors import InputError, require
from ..extract import extract
from ..models import Models
from .local import extract_windows

Job: TypeAlias = Callable[[Any, Models], pa.Table]
Engine: TypeAlias = Callable[[Job, Sequence[Any], Models], Iterator[tuple[int, pa.Table]]]
"""Yields (the window's number, its rows) in any order, and keeps `Models.identities` up to date."""


def run_locally(job: Job, windows: Sequence[Any], models: Models) -> Iterator[tuple[int, pa.Table]]:
    tables = extract_windows(windows, models) if job is extract else (job(own, models) for own in windows)
    yield from enumerate(tables)


def load_engine(name: str, device: str = "auto") -> Engine:
    """`device` is as the user gave it: on a cluster, `auto` finds GPUs that this machine lacks."""
    if name == "local":
        return run_locally
    if name != "ray":
        raise InputError(f"unknown engine {name!r}: use local or ray")
    require("ray.data", "ray")
    from .ray import run_on_ray

    return partial(run_on_ray, device=device)

"""Engines run an extraction job on windows of work: in this process, or on a Ray cluster."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, TypeAlias

import pyarrow as pa
import torch

from ...errors import InputError, require
from ..models import Models
from .local import run_locally

Job: TypeAlias = Callable[[Any, Models], pa.Table]
Engine: TypeAlias = Callable[[Job, Sequence[Any], Models], Iterator[tuple[int, pa.Table]]]
"""Yields (the window's number, its rows) in any order, and keeps `Models.identities` up to date."""


def window_size(device: torch.device) -> int:
    """The characters of work in a window: what the models get at once, and what a crash can lose."""
    return 200_000 if device.type == "cpu" else 3_200_000


def load_engine(name: str, device: str = "auto") -> Engine:
    """`device` is as the user gave it: on a cluster, `auto` finds GPUs that this machine lacks."""
    if name == "local":
        return run_locally
    if name != "ray":
        raise InputError(f"unknown engine {name!r}: use local or ray")
    require("ray.data", "ray")
    from .ray import run_on_ray

    return partial(run_on_ray, device=device)

"""Engines run an extraction job on windows of work: in this process, or on a Ray cluster."""

from functools import partial

from ...errors import InputError, require
from .local import run_locally
from .work import Engine, Job, Window, split_by_cost, window_size

__all__ = ["Engine", "Job", "Window", "load_engine", "split_by_cost", "window_size"]


def load_engine(name: str, device: str = "auto") -> Engine:
    """`device` is as the user gave it: on a cluster, `auto` finds GPUs that this machine lacks."""
    if name == "local":
        return run_locally
    if name != "ray":
        raise InputError(f"unknown engine {name!r}: use local or ray")
    require("ray.data", "ray")
    from .ray import run_on_ray

    return partial(run_on_ray, device=device)

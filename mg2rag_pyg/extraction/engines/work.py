"""What an engine is given, and what it does."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import pyarrow as pa
import torch

from ..config import ModelConfig
from ..models import Identities, Models


class Window(NamedTuple):
    """Documents, or rows, that the models get at once and that a crash can lose. They are on the disk.

    Attributes:
        read: Loads them, in any process of the machine that holds the index.
        cost: The work, in characters of text.
        characters: Of the text that is to be parsed.
    """

    read: Callable[[], Any]
    cost: int = 0
    characters: int = 0


Job: TypeAlias = Callable[[Any, Models], pa.Table]
Record: TypeAlias = Callable[[pa.Table, ModelConfig, Identities], Path]
"""Writes a window's rows as a segment, in any process of the machine that holds the index."""
Engine: TypeAlias = Callable[[Job, Sequence[Window], Models, Record], Iterator[tuple[int, Path]]]
"""Yields (the window's number, its segment) in any order, and keeps `Models.identities` up to date."""


def window_size(device: torch.device) -> int:
    """What a window should cost."""
    return 200_000 if device.type == "cpu" else 3_200_000


def split_by_cost(costs: Sequence[int], size: int) -> list[slice]:
    """Consecutive slices that each cost about `size`."""
    spans, start, total = [], 0, 0
    for end, cost in enumerate(costs, 1):
        total += cost
        if total >= size or end == len(costs):
            spans.append(slice(start, end))
            start, total = end, 0
    return spans

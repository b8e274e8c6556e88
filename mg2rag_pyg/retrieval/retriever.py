"""What every retriever is."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

from torch import Tensor

from ..settings import Settings
from .queries import Probe
from .space import SearchSpace


class Ranking(NamedTuple):
    """Chunks [B, at most k], best first, then -1. Asking for more never changes the order of the first."""

    score: Tensor
    chunk: Tensor
    trace: Any = None
    """From `rank`, a function that gives the hits' `flow.Flow`, or None. From earlier steps, a `Trace`."""


class Retriever(ABC):
    needs: tuple[str, ...] = ("text", "caption", "photo")
    """The vectors of a `QueryBatch` that it reads."""

    def __init__(self, space: SearchSpace, settings: Settings) -> None:
        self.space, self.graph, self.settings = space, space.graph, settings

    @abstractmethod
    def rank(self, probe: Probe, k: int, allowed: Tensor | None = None) -> Ranking:
        """The best k chunks of each query, among those that are `allowed` [C]."""

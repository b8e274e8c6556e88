"""Dataset readers, metrics, and the comparison of retrievers."""

from typing import TYPE_CHECKING, Any

from .dataset import Dataset, Page, Passage, Question
from .readers import load_dataset
from .report import Report

if TYPE_CHECKING:
    from .compare import evaluate

__all__ = ["Dataset", "Page", "Passage", "Question", "Report", "evaluate", "load_dataset"]


def __getattr__(name: str) -> Any:
    """`evaluate` is resolved on first use, so that reading a dataset does not import torch."""
    if name != "evaluate":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from .compare import evaluate

    return evaluate

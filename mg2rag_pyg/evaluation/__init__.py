"""Dataset readers, metrics, and the comparison of retrievers."""

from .dataset import Dataset, Passage, Question
from .readers import load_dataset

__all__ = ["Dataset", "Passage", "Question", "load_dataset"]

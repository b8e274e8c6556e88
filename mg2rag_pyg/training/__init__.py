"""Training the DualG-MRAG retriever with Lightning: `corpus` → `examples` → `data` → `module` → `run`."""

from ..errors import require

require("lightning", "train")

from .config import TrainConfig, load_training  # noqa: E402
from .data import QuestionData  # noqa: E402
from .losses import Loss, anchor, contrastive, qa  # noqa: E402
from .module import DualGModule  # noqa: E402
from .run import train  # noqa: E402

__all__ = [
    "DualGModule",
    "Loss",
    "QuestionData",
    "TrainConfig",
    "anchor",
    "contrastive",
    "load_training",
    "qa",
    "train",
]

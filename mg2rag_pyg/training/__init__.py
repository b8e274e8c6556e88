"""Training the DualG-MRAG retriever with Lightning: `examples` → `data` → `module` → `run`."""

from ..errors import require

require("lightning", "train")

from .config import TrainConfig, load_training  # noqa: E402
from .data import QuestionData  # noqa: E402
from .module import DualGModule  # noqa: E402
from .run import train  # noqa: E402

__all__ = ["DualGModule", "QuestionData", "TrainConfig", "load_training", "train"]

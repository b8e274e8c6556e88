"""From extractions to the multimodal graph, and the index on disk."""

from .assemble import assemble
from .graph import Graph

__all__ = ["Graph", "assemble"]

"""From extractions to the multimodal graph, which is one PyG `HeteroData`."""

from .assemble import assemble
from .graphml import write_graphml
from .schema import Role

__all__ = ["Role", "assemble", "write_graphml"]

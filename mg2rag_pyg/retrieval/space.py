"""A graph on its device, with the lookup structures that all retrievers share."""

from functools import cached_property

import torch
from torch import Tensor

from ..graph import Graph
from ..nn.vectors import VectorTable
from .lexicon import Lexicon
from .ragged import Ragged, take


class SearchSpace:
    """`text` and `joint` hold the vectors of each level."""

    def __init__(self, graph: Graph, device: torch.device | str = "cpu") -> None:
        self.lexicon = Lexicon(graph)
        self.graph = graph.to(device)
        self.text = self._tables("text", "chunks", "sentences")

    def _tables(self, space: str, *levels: str) -> dict[str, VectorTable]:
        return {
            level: VectorTable(getattr(self.graph, f"{level}_{space}"), self.graph.device) for level in levels
        }

    @property
    def has_joint(self) -> bool:
        return len(self.graph.chunks_joint) > 0

    @cached_property
    def joint(self) -> dict[str, VectorTable]:
        return self._tables("joint", "chunks", "sentences", "images", "regions")

    @cached_property
    def names(self) -> VectorTable:
        """Each entity's name, in the joint space."""
        return VectorTable(self.graph.entities_joint[self.graph.entity_row], self.graph.device)

    @cached_property
    def joint_centre(self) -> Tensor:
        """The average text in the joint space."""
        return self.graph.chunks_joint[:: -(-self.graph.num_chunks // 4096)].float().mean(0)

    @cached_property
    def picture_share(self) -> Tensor:
        """[C] how far a chunk's pictures are its content: wholly if it has a title at most, and no text."""
        graph = self.graph
        written = graph.posting_key[graph.posting_sentences != 0] % graph.num_chunks
        return torch.ones(graph.num_chunks, device=graph.device).index_fill_(0, written, 0.25)

    def chunk_images(self, chunk: Tensor, limit: int) -> Tensor:
        """[..., at most `limit`] each chunk's images, then -1."""
        return take(self.graph.placement_index[1], self.chunk_placements.padded(chunk, limit), -1)

    @cached_property
    def chunk_sentences(self) -> Ragged:
        return Ragged(self.graph.sentence_chunk, self.graph.num_chunks)

    @cached_property
    def chunk_contexts(self) -> Ragged:
        """Positions in `Graph.context_index`."""
        return Ragged(self.graph.context_index[0], self.graph.num_chunks)

    @cached_property
    def chunk_placements(self) -> Ragged:
        """Positions in `Graph.placement_index`."""
        return Ragged(self.graph.placement_index[0], self.graph.num_chunks)

    @cached_property
    def image_regions(self) -> Ragged:
        return Ragged(self.graph.region_image, self.graph.num_images)

    @cached_property
    def sentence_entities(self) -> Ragged:
        """The rows of M_S, as positions in `Graph.mention_index`."""
        return Ragged(self.graph.mention_index[0], len(self.graph.sentence_chunk))

    @cached_property
    def region_entities(self) -> Ragged:
        """The rows of M_O, as positions in `Graph.grounding_index`."""
        return Ragged(self.graph.grounding_index[0], len(self.graph.region_image))

    def allowed_rows(self, allowed: Tensor | None, level: str) -> Tensor | None:
        """A filter on chunks [C], carried over to a level's rows."""
        if allowed is None or level == "chunks":
            return allowed
        graph = self.graph
        if level == "sentences":
            return allowed[graph.sentence_chunk]
        (chunk, item), size = (
            (graph.context_index, graph.num_entities)
            if level == "names"
            else (graph.placement_index, graph.num_images)
        )
        reached = torch.zeros(size, device=graph.device).index_add_(0, item, allowed[chunk].float()) > 0
        return reached[graph.region_image] if level == "regions" else reached

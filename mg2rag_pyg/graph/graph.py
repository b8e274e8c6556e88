"""The multimodal graph as plain tensors, which is how it is stored and searched."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Self

import torch
from torch import Tensor

CONCEPT, NAME, ALIAS, LEAD, TITLE = range(5)
"""An entity's role in a chunk. From ALIAS up, the chunk is about the entity."""

SENTENCE_BITS = 31
"""A set of a chunk's sentences is a bit mask; later sentences wrap around."""


@dataclass(frozen=True, eq=False)
class Graph:
    """C chunks, I images and E entities (the multimodal nodes); S sentences, R regions and T terms.

    A `*_index` is [2, edges], sorted, with the rows that its comment names. Chunks are in order of document
    id, then of position. Where the three node types share one numbering, chunks come first, then images.
    """

    chunk_document: Tensor  # [C]
    sentence_chunk: Tensor  # [S]
    image_document: Tensor  # [I]
    region_image: Tensor  # [R]

    entity_key: Tensor  # [E] ascending keys of the names (`documents.words.name_key`)
    entity_row: Tensor  # [E] where its name and vector are among the documents' entities
    entity_role: Tensor  # [E] its highest role anywhere

    placement_index: Tensor  # contextual edges (chunk, image)
    context_index: Tensor  # contextual edges (chunk, entity)
    context_role: Tensor
    context_sentences: Tensor  # which of the chunk's sentences mention the entity
    relation_index: Tensor  # semantic edges (entity, higher entity)
    relation_count: Tensor
    mention_index: Tensor  # the incidence matrix M_S (sentence, entity)
    grounding_index: Tensor  # the incidence matrix M_O (region, entity)
    grounding_confidence: Tensor

    term_key: Tensor  # [T] ascending keys of the stems
    term_ptr: Tensor  # [T + 1] each term's postings
    posting_key: Tensor  # term × C + chunk, ascending
    posting_weight: Tensor  # BM25's saturated term frequency
    posting_sentences: Tensor  # which of the chunk's sentences hold the term

    # float16 unit vectors. Without a joint space, its tables have no rows.
    chunks_text: Tensor
    sentences_text: Tensor
    chunks_joint: Tensor
    sentences_joint: Tensor
    entities_joint: Tensor  # by `entity_row`
    images_joint: Tensor
    regions_joint: Tensor

    @property
    def num_chunks(self) -> int:
        return len(self.chunk_document)

    @property
    def num_images(self) -> int:
        return len(self.image_document)

    @property
    def num_entities(self) -> int:
        return len(self.entity_key)

    @property
    def first_entity(self) -> int:
        """Entity e is node `first_entity + e`."""
        return self.num_chunks + self.num_images

    @property
    def num_nodes(self) -> int:
        return self.first_entity + self.num_entities

    @property
    def device(self) -> torch.device:
        return self.chunk_document.device

    def to(self, device: torch.device | str) -> Self:
        return type(self)(**{field.name: getattr(self, field.name).to(device) for field in fields(self)})

    @cached_property
    def entity_chunks(self) -> Tensor:
        """[E] the number of chunks that each entity is in."""
        return torch.bincount(self.context_index[1], minlength=self.num_entities).float()

    @cached_property
    def term_idf(self) -> Tensor:
        """[T] BM25's inverse document frequency, as Lucene has it."""
        frequency = self.term_ptr.diff()
        return torch.log1p((self.num_chunks - frequency + 0.5) / (frequency + 0.5))

    @cached_property
    def image_groundings(self) -> tuple[Tensor, Tensor]:
        """The grounding edges (image, entity), each with its regions' highest confidence."""
        region, entity = self.grounding_index
        key, edge = (self.region_image[region] * self.num_entities + entity).unique(return_inverse=True)
        confidence = self.grounding_confidence.new_zeros(len(key))
        confidence.scatter_reduce_(0, edge, self.grounding_confidence, "amax")
        return torch.stack([key // self.num_entities, key % self.num_entities]), confidence

    @cached_property
    def sequence_index(self) -> Tensor:
        """Contextual edges (chunk, the next chunk of its document)."""
        chunk = (self.chunk_document.diff() == 0).nonzero()[:, 0]
        return torch.stack([chunk, chunk + 1])

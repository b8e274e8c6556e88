"""A graph made ready for search on one device."""

import copy
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property, partial, wraps
from threading import RLock
from typing import Any, ClassVar, TypeVar
from weakref import WeakValueDictionary

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import HeteroData
from torch_geometric.typing import EdgeType

from ...documents import Query
from ...graph.edits import Stamp, refuse_unusable_edits
from ...graph.ragged import Ragged, with_padding
from ...graph.restrict import RelatedPairs, related_pairs, restrict
from ...graph.schema import CHUNK, ENTITY, IMAGE, MENTIONS, SHOWS, VECTORS, edge_types, node_ranges, store_of
from ...graph.validate import check_graph
from ...nn.vectors import VectorTable
from ..queries import VECTORS as QUERY_VECTORS
from ..queries import QueryBatch, Words, asked_text
from .bm25 import Postings
from .entity_order import most_useful_first
from .lexicon import Names, Terms, Tokens, name_dictionary
from .match import Match
from .neighbours import Neighbours
from .shelf import Shelf

T = TypeVar("T")

_FILTERS = 4  # restricted graphs kept for the next search


class SearchSpace:
    """The lookups that stages need. Each is built from `graph`, and moved to `device`, when first used.

    Ids pad with -1, and every table here has a last row for that, so padding needs no test.

    Attributes:
        graph: The `HeteroData`. Under a filter, it lacks the edges that barred documents gave.
        allowed: [C] the chunks that may be found, or None if there is no filter.
        nodes: Each node type's range in the one numbering of all nodes.
        shelf: What a large index has stored for its searches.
        weighted: For each recipe of edge weights, the graph that retrievers walk, while one holds it.
    """

    _live: ClassVar["WeakValueDictionary[tuple[int, torch.device], SearchSpace]"] = WeakValueDictionary()
    lock = RLock()
    """Held while a graph is looked at, and by whoever changes one that other threads may search."""

    def __init__(
        self,
        graph: HeteroData,
        device: torch.device | str,
        allowed: Tensor | None = None,
        shelf: Shelf | None = None,
    ) -> None:
        """The graph must be sound: `of` checks it. Give a `shelf` only with a graph as it was stored."""
        # A shallow copy, so that hits can still be explained after the user has replaced a part of theirs.
        self._source, self.graph, self.device = graph, copy.copy(graph), torch.empty(0, device=device).device
        self.allowed = None if allowed is None else allowed.to(self.device)
        self.nodes, self.stamp = node_ranges(graph), Stamp.of(graph)
        self.num_chunks, self.num_images, self.num_entities = (
            len(self.nodes[n]) for n in (CHUNK, IMAGE, ENTITY)
        )
        self.num_nodes = sum(map(len, self.nodes.values()))
        self.shelf = shelf if shelf and self.device.type == "cpu" else Shelf(graph.get("folder"))
        self._vector_shelf = self.shelf  # a filter changes no vector, so it keeps this one
        self.weighted: WeakValueDictionary[Hashable, Any] = WeakValueDictionary()
        self._shared: dict[Hashable, tuple[Stamp, Any]] = {}
        self._restricted: dict[bytes, SearchSpace] = {}
        self._live[id(graph), self.device] = self

    @classmethod
    def of(cls, graph: HeteroData, device: torch.device) -> "SearchSpace":
        """The space of the graph as it is now. Retrievers share it, and an edit to the graph replaces it."""
        with cls.lock:
            known = cls._live.get((id(graph), device))
            if known is not None and known.stamp == Stamp.of(graph):
                return known
            check_graph(graph)
            refuse_unusable_edits(graph, known.stamp if known else None)
            space = cls(graph, device)
            space._shared = dict(known._shared) if known else {}
            return space

    def restricted(self, allowed: Tensor | None) -> "SearchSpace":
        """The space of the documents whose chunks are `allowed` [C], a tensor on the CPU."""
        if allowed is None or allowed.all():
            return self
        key = np.packbits(allowed.numpy()).tobytes()
        if (space := self._restricted.get(key)) is None:
            space = SearchSpace(restrict(self.graph, allowed, self._related_pairs), self.device, allowed)
            space._shared, space._vector_shelf = self._shared, self._vector_shelf
        recent = [(other, own) for other, own in self._restricted.items() if other != key]
        self._restricted = dict([*recent[1 - _FILTERS :], (key, space)])
        return space

    @cached_property
    def _related_pairs(self) -> RelatedPairs:
        return related_pairs(self.graph)

    def _once(self, key: Hashable, sources: Iterable[Any], build: Callable[[], T]) -> T:
        """What does not depend on the edges outlives filters and edits, for as long as its `sources` do."""
        stamp = Stamp(sources)
        if key not in self._shared or self._shared[key][0] != stamp:
            self._shared[key] = stamp, build()
        return self._shared[key][1]

    # Queries

    def link(self, batch: QueryBatch) -> QueryBatch:
        """The batch on this device, and with `linked` words. Its queries must be of one kind."""
        vectors: dict[str, Any] = {
            name: vector.to(self.device)
            for name in QUERY_VECTORS
            if (vector := getattr(batch, name)) is not None
        }
        batch = replace(batch, find_words=partial(self._words, batch.queries), **vectors)
        if self.device.type != "cpu":
            _ = batch.linked  # now, so that ranking uploads nothing
        return batch

    def _words(self, queries: Sequence[Query]) -> Words:
        tokens, static = Tokens.of(list(map(asked_text, queries))), self.device.type != "cpu"
        terms, share, postings = self.terms.find(tokens, static)
        arrays = terms, share, self._names.find(tokens, static), postings
        tensors: list[Any] = [torch.from_numpy(own).to(self.device, non_blocking=True) for own in arrays]
        return Words._make([*tensors, int(postings[1].sum())])

    def match(self, batch: QueryBatch, vector: str, level: str) -> Match:
        """The batch's `text`, `text_joint` or `photo` against a level that `schema.VECTORS` lists."""
        if (vector, level) not in batch.matches:
            table = self.table(level, "text" if vector == "text" else "joint")
            batch.matches[vector, level] = Match(table, getattr(batch, vector), self.allowed_rows(level))
        return batch.matches[vector, level]

    def allowed_rows(self, level: str) -> Tensor | None:
        """`allowed`, carried over to the rows of a level."""
        if self.allowed is None or level == "chunks":
            return self.allowed
        return self.derived(SearchSpace._allowed_rows, level)

    def _allowed_rows(self, level: str) -> Tensor:
        assert self.allowed is not None
        if level == "sentences":
            return self.allowed[self.sentence_chunk[:-1]]
        if level == "names":
            return self.entity_name[self.name_entity[:-1]] >= 0
        images = self._allows(self.image_document[:-1])
        return images if level == "images" else images[self.region_image[:-1]]

    def _allows(self, document: Tensor) -> Tensor:
        assert self.allowed is not None
        return self.allowed[torch.searchsorted(self.chunk_document[:-1], document.to(self.device))]

    # Vectors and words

    @property
    def has_joint(self) -> bool:
        return "joint" in self.graph[CHUNK]

    def table(self, level: str, space: str) -> VectorTable:
        """A level's vectors in the `text` or the `joint` space. It is empty if the graph has none."""
        return self.derived(SearchSpace._table, level, space)

    def _table(self, level: str, space: str) -> VectorTable:
        owner, name = VECTORS[level, space]
        held = store_of(self.graph, owner).get(name) if self.has_joint or space == "text" else None

        def build() -> VectorTable:
            if held is None:
                return VectorTable(torch.empty(0, 0, dtype=torch.float16), self.device)
            vectors = held
            if level == "names":
                [vectors] = self.shelf.tensors("name vectors", lambda: [held[self._distinct_names[1]]])
            forced = self.graph.get("search_approximate")
            return self._vector_shelf.table(f"{level}-{space}", vectors, self.device, forced)

        return self._once((level, space), [held, store_of(self.graph, None).get("name_entity")], build)

    @cached_property
    def _distinct_names(self) -> tuple[Tensor, Tensor]:
        """The entities that have a vector, ascending, and the first row of `name_x` for each."""
        entity = store_of(self.graph, None).get("name_entity", torch.empty(0, dtype=torch.long))
        distinct, count = entity.unique(return_counts=True)
        return distinct, entity.argsort(stable=True)[count.cumsum(0) - count]

    @cached_property
    def name_entity(self) -> Tensor:
        """The entity of each row of the level "names", which holds those that have a joint vector."""
        return with_padding(self._distinct_names[0], -1).to(self.device)

    @cached_property
    def entity_name(self) -> Tensor:
        """Each entity's row in that level, or -1. A vector that only barred documents gave is not used."""
        entity = self.name_entity[:-1]
        if self.allowed is not None and len(entity):
            entity = self.graph.name_entity.to(self.device)[self._allows(self.graph.name_document)].unique()
        row = torch.full((self.num_entities + 1,), -1, device=self.device)
        return row.index_copy_(0, entity, torch.searchsorted(self.name_entity[:-1], entity))

    @cached_property
    def terms(self) -> Terms:
        return self._once("terms", [self.graph.term_key, self.graph.term_ptr], lambda: Terms(self.graph))

    @cached_property
    def term_idf(self) -> Tensor:
        return torch.from_numpy(self.terms.idf).float().to(self.device)

    @cached_property
    def postings(self) -> Postings:
        sources = [self.graph[f"posting_{name}"] for name in ("key", "weight", "sentences")]
        return self._once("postings", sources, lambda: Postings(self.graph, self.device))

    @cached_property
    def _names(self) -> Names:
        role, chunks = (own[:-1].cpu().numpy() for own in (self.entity_role, self.entity_chunks))
        dictionary = self.shelf.tensors("names", partial(name_dictionary, self.graph, role))
        return Names(dictionary, role, chunks, self.terms)

    # What belongs to what

    def _owners(self, owner: Tensor) -> Tensor:
        return self._once(("owners", id(owner)), [owner], lambda: with_padding(owner, -1).to(self.device))

    def _members(self, owner: Tensor, size: int) -> Ragged:
        return self._once(("members", id(owner)), [owner], lambda: Ragged(owner, size, self.device))

    @cached_property
    def chunk_document(self) -> Tensor:
        return self._owners(self.graph[CHUNK].document)

    @cached_property
    def image_document(self) -> Tensor:
        return self._owners(self.graph[IMAGE].document)

    @cached_property
    def sentence_chunk(self) -> Tensor:
        return self._owners(self.graph.sentence_chunk)

    @cached_property
    def region_image(self) -> Tensor:
        return self._owners(self.graph.region_image)

    @cached_property
    def chunk_sentences(self) -> Ragged:
        return self._members(self.graph.sentence_chunk, self.num_chunks)

    @cached_property
    def image_regions(self) -> Ragged:
        return self._members(self.graph.region_image, self.num_images)

    # Edges

    def edges(self, kind: EdgeType) -> tuple[Tensor, Tensor]:
        """An edge type's `edge_index` and `edge_weight` on the device. Edges with no weight weigh 1."""
        store = self.graph[kind]
        weight = store.edge_weight if "edge_weight" in store else torch.ones(store.edge_index.size(1))
        return store.edge_index.to(self.device), weight.to(self.device, torch.float32)

    @cached_property
    def trains(self) -> bool:
        """Whether some `edge_weight` takes gradients."""
        return any(
            getattr(store.get("edge_weight"), "requires_grad", False) for store in self.graph.edge_stores
        )

    def _neighbours(self, kind: EdgeType, **padding: tuple[torch.dtype, int]) -> Neighbours:
        """The edges of some weight. `padding` names their attributes to keep, each with its type and fill."""
        store: Any = {"edge_index": torch.empty(2, 0, dtype=torch.long)}
        store |= {name: torch.empty(0, dtype=dtype) for name, (dtype, _) in padding.items()}
        if kind in edge_types(self.graph):
            store = self.graph[kind]
        weight = store.get("edge_weight")
        kept = slice(None) if weight is None or weight.all() else weight > 0
        values = {name: (store[name][kept], fill) for name, (_, fill) in padding.items()}
        return Neighbours.from_pairs(
            store["edge_index"][:, kept], len(self.nodes[kind[0]]), self.device, **values
        )

    @cached_property
    def _mentions(self) -> tuple[Neighbours, Tensor, Tensor]:
        """`chunk_entities`, with `entity_chunks` and `entity_role`, on which their order depends."""

        def build() -> Sequence[Tensor]:
            holding = self._neighbours(MENTIONS, role=(torch.int8, -1), sentences=(torch.int32, 0))
            entity, role = holding.target[:-1], holding.values["role"][:-1]
            chunks = torch.bincount(entity, minlength=self.num_entities + 1).clamp_min(1).float()
            highest = role.new_full((self.num_entities + 1,), -1).scatter_reduce_(0, entity, role, "amax")
            most_useful_first(holding, chunks, highest)
            return holding.ptr, holding.target, *holding.values.values(), chunks, highest

        ptr, entity, role, sentences, chunks, highest = self.shelf.tensors("mentions", build)
        return Neighbours(ptr, entity, role=role, sentences=sentences), chunks, highest

    @property
    def chunk_entities(self) -> Neighbours:
        """With each edge's `role` and `sentences`. A chunk that has many has its most useful first."""
        return self._mentions[0]

    @cached_property
    def chunk_images(self) -> Neighbours:
        return self._neighbours(SHOWS)

    @cached_property
    def sentence_entities(self) -> Neighbours:
        """The rows of M_S, likewise."""

        def build() -> Sequence[Tensor]:
            index, sentences = self.graph.sentence_incidence.indices(), len(self.graph.sentence_chunk)
            holding = Neighbours.from_pairs(index, sentences, self.device)
            most_useful_first(holding, self.entity_chunks, self.entity_role)
            return holding.ptr, holding.target

        return Neighbours(*self.shelf.tensors("sentence entities", build))

    @cached_property
    def region_entities(self) -> Neighbours:
        """The rows of M_O, with each entry's `confidence`."""
        graph = self.graph
        index, confidence = graph.region_incidence.indices(), graph.region_confidence.float()
        return Neighbours.from_pairs(index, len(graph.region_image), self.device, confidence=(confidence, 0))

    @property
    def entity_chunks(self) -> Tensor:
        """The number of chunks that hold each entity, and at least 1."""
        return self._mentions[1]

    @property
    def entity_role(self) -> Tensor:
        """Each entity's highest role in any chunk, or -1."""
        return self._mentions[2]

    # Tables of a stage's own

    @cached_property
    def _derived(self) -> dict[Hashable, Any]:
        return {}

    def derived(self, build: Callable[..., T], *arguments: Hashable) -> T:
        """`build(self, *arguments)`, worked out once. The result should not refer to this space."""
        if (build, arguments) not in self._derived:
            self._derived[build, arguments] = build(self, *arguments)
        return self._derived[build, arguments]


def stored(build: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """Marks a table for `SearchSpace.derived` that a large index keeps on its `Shelf`."""

    @wraps(build)
    def fetch(space: SearchSpace, *arguments: Hashable) -> Tensor:
        return space.shelf.tensors(f"{build.__name__}{arguments}", lambda: [build(space, *arguments)])[0]

    return fetch

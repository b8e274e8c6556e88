"""Looking an entity up by its name."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import torch
from torch_geometric.data import HeteroData

from ..documents.values import clean_text
from ..documents.words import name_key
from ..errors import InputError
from .columns import Items
from .schema import CHUNK, ENTITY, MENTIONS, Role, edge_types


class Relation(NamedTuple):
    """A relation, and the document that states it."""

    head: str
    predicate: str
    tail: str
    document_id: str


class Occurrence(NamedTuple):
    """A chunk that holds an entity. `chunk` is its node in the graph."""

    chunk: int
    document_id: str
    role: Role
    text: str


@dataclass(frozen=True)
class Entity:
    """A multimodal node, with its relations and its chunks. Those that are about it come first."""

    name: str
    node: int
    relations: tuple[Relation, ...]
    chunks: tuple[Occurrence, ...]


def find_entity(graph: HeteroData, rows: pa.RecordBatch, name: str) -> Entity:
    """The entity of this name, whatever its case and accents. Some chunk of `graph` must hold it."""
    keys, key = graph[ENTITY].key.cpu().numpy(), name_key(clean_text(name, "a name"))
    node = int(keys.searchsorted(key))
    if node == len(keys) or keys[node] != key or not (held := _chunks_of(graph, node)):
        raise InputError(f"no entity is named {name!r}")
    documents = graph[CHUNK].document[[chunk for chunk, _ in held]].tolist()
    relations = []
    for document in sorted(set(documents)):
        entities = rows["entities"][document].as_py()
        for relation in rows["relations"][document].as_py():
            head, tail = entities[relation["head"]], entities[relation["tail"]]
            if key in (head["key"], tail["key"]):
                id = rows["id"][document].as_py()
                relations.append(Relation(head["name"], relation["predicate"], tail["name"], id))
    chunks = [
        Occurrence(chunk, rows["id"][document].as_py(), Role(role), graph[CHUNK].text[chunk])
        for (chunk, role), document in zip(held, documents, strict=True)
    ]
    chunks.sort(key=lambda occurrence: -occurrence.role)
    return Entity(spelling(graph, rows, node), node, tuple(dict.fromkeys(relations)), tuple(chunks))


def spelling(graph: HeteroData, rows: pa.RecordBatch, node: int) -> str:
    """An entity's name as the first document spells it that has an edge to it in `graph`, or "" if none does.

    In a restricted graph, that is never a barred document.
    """
    entities, key = Items.of(rows, "entities"), int(graph[ENTITY].key[node])
    for chunk, _ in _chunks_of(graph, node):
        document = int(graph[CHUNK].document[chunk])
        start, end = entities.first[document : document + 2]
        for row in start + np.flatnonzero(entities["key"][start:end] == key):
            return entities.values.field("name")[row].as_py()
    return ""


def _chunks_of(graph: HeteroData, node: int) -> list[tuple[int, int]]:
    """(chunk, role) for each chunk that holds the entity."""
    if MENTIONS not in edge_types(graph):
        return []
    edges = graph[MENTIONS]
    own = torch.where(edges.edge_index[1] == node)[0]
    return sorted(zip(edges.edge_index[0, own].tolist(), edges.role[own].tolist(), strict=True))

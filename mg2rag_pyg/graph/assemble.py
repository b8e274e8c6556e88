"""The graph of all documents' extractions: deterministic, vectorised, and with no model."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from torch import Tensor
from torch_geometric.data import HeteroData
from torch_geometric.typing import EdgeType

from . import schema
from .arrays import Pairs, number
from .columns import LEVELS, Items, sentence_places
from .mentions import find_mentions
from .postings import postings
from .schema import CHUNK, ENTITY, IMAGE

_BACKLINK = 0.3  # the weight of following a document's link backwards


def assemble(rows: pa.RecordBatch) -> HeteroData:
    """The nodes and edges that `schema` lists, with the MG²-RAG authors' weights.

    `rows` follow `extraction.schema.SCHEMA`, sorted by id. Their vectors and strings are not copied into the
    graph: `features.attach_rows` adds views of them.
    """
    return add_postings(nodes_and_edges(rows), rows)


def add_postings(graph: HeteroData, rows: pa.RecordBatch) -> HeteroData:
    for name, tensor in _tensors(**postings(rows)).items():
        graph[name] = tensor
    return graph


def nodes_and_edges(rows: pa.RecordBatch) -> HeteroData:
    chunks, _, entities, images, regions = (Items.of(rows, level) for level in LEVELS)
    sentence_chunk, sentence_bit = sentence_places(rows)

    # Entities with the same name are one node, shown under the first spelling.
    entity_key, node = number(entities["key"])
    name_row = np.empty(len(entity_key), np.int64)
    name_row[node[::-1]] = np.arange(len(node))[::-1]

    graph = HeteroData()
    graph[CHUNK].update({"num_nodes": len(chunks), **_tensors(document=chunks.document)})
    graph[IMAGE].update({"num_nodes": len(images), **_tensors(document=images.document)})
    graph[ENTITY].update({"num_nodes": len(entity_key), **_tensors(key=entity_key, name_row=name_row)})
    shared = _tensors(
        sentence_chunk=sentence_chunk,
        region_image=regions.refers("image", images),
        region_box=np.stack([regions[side] for side in ("left", "top", "right", "bottom")], axis=1),
    )
    for name, tensor in shared.items():
        graph[name] = tensor
    _add_mentions(graph, rows, node, sentence_bit)
    _add_relations(graph, rows, node)
    _add_pictures(graph, rows, node)
    _add_links(graph, rows)
    return graph


def incidence(index: Tensor, rows: int, columns: int) -> Tensor:
    """The sparse 0/1 matrix with a 1 at each of the ascending, distinct pairs `index` [2, n]."""
    ones = torch.ones(index.size(1), device=index.device)
    return torch.sparse_coo_tensor(index, ones, (rows, columns), is_coalesced=True, check_invariants=False)


def _tensors(**arrays: np.ndarray) -> dict[str, Tensor]:
    return {name: torch.from_numpy(np.ascontiguousarray(array)) for name, array in arrays.items()}


def _connect(
    graph: HeteroData, kind: EdgeType, index: np.ndarray, weight: np.ndarray | float = 1, **more: np.ndarray
) -> None:
    weights = np.full(index.shape[1], weight, np.float32)
    graph[kind].update(_tensors(edge_index=index, edge_weight=weights, **more))


def _both_ways(index: np.ndarray) -> np.ndarray:
    return np.concatenate([index, index[::-1]], axis=1)


def _add_mentions(
    graph: HeteroData, rows: pa.RecordBatch, node: np.ndarray, sentence_bit: np.ndarray
) -> None:
    """The contextual edges between chunks and entities, and M_S."""
    chunks, entities, topics = (Items.of(rows, name) for name in ("chunks", "entities", "topics"))
    mentions = find_mentions(rows, node, graph[ENTITY].key.numpy())

    # Every chunk of a document is about its topics.
    count = topics.per_item(np.diff(chunks.first))
    about = np.arange(count.sum()) + (topics.per_item(chunks.first[1:]) - count.cumsum()).repeat(count)
    topic, topic_role = node[topics.refers("entity", entities)].repeat(count), topics["role"].repeat(count)
    mentioning = graph.sentence_chunk.numpy()[mentions.sentence]
    edges = Pairs.of(np.concatenate([mentioning, about]), np.concatenate([mentions.entity, topic]))
    parsed_role = np.where(mentions.parsed, mentions.role, np.int8(-1))
    roles = {
        "role": edges.reduce(np.maximum, np.concatenate([mentions.role, topic_role])),
        "parsed_role": edges.reduce(np.maximum, np.concatenate([parsed_role, topic_role])),
    }
    bit = np.concatenate([sentence_bit[mentions.sentence], np.zeros(len(about), np.int32)])
    _connect(graph, schema.MENTIONS, edges.index, **roles, sentences=edges.reduce(np.bitwise_or, bit))
    _connect(
        graph, schema.MENTIONED_IN, edges.index[::-1], **{name: own.copy() for name, own in roles.items()}
    )
    for name, tensor in _tensors(**mentions.tables).items():
        graph[name] = tensor
    pairs = torch.from_numpy(Pairs.of(mentions.sentence, mentions.entity).index)
    graph.sentence_incidence = incidence(pairs, len(sentence_bit), graph[ENTITY].num_nodes)


def _add_relations(graph: HeteroData, rows: pa.RecordBatch, node: np.ndarray) -> None:
    """Each relation as it was extracted, and a semantic edge for each related pair."""
    relations, entities = Items.of(rows, "relations"), Items.of(rows, "entities")
    head, tail = (node[relations.refers(end, entities)] for end in ("head", "tail"))
    for name, tensor in _tensors(head=head, tail=tail, document=relations.document).items():
        graph[f"relation_{name}"] = tensor
    edges = Pairs.of(*_both_ways(np.stack([head, tail])))
    _connect(graph, schema.RELATED, edges.index, 2 * edges.counts())


def _add_pictures(graph: HeteroData, rows: pa.RecordBatch, node: np.ndarray) -> None:
    """The contextual edges between chunks and images, the grounding edges, and M_O."""
    chunks, _, entities, images, regions = (Items.of(rows, level) for level in LEVELS)
    placements, groundings = Items.of(rows, "placements"), Items.of(rows, "groundings")
    placed = Pairs.of(placements.refers("chunk", chunks), placements.refers("image", images)).index
    _connect(graph, schema.SHOWS, placed)
    _connect(graph, schema.SHOWN_IN, placed[::-1])

    region, entity = groundings.refers("region", regions), node[groundings.refers("entity", entities)]
    found = Pairs.of(region, entity)
    graph.region_incidence = incidence(torch.from_numpy(found.index), len(regions), graph[ENTITY].num_nodes)
    graph.region_confidence = torch.from_numpy(found.reduce(np.maximum, groundings["confidence"]))
    edges = Pairs.of(graph.region_image.numpy()[region], entity)
    confidence = edges.reduce(np.maximum, groundings["confidence"])
    _connect(graph, schema.DEPICTS, edges.index, confidence)
    _connect(graph, schema.DEPICTED_IN, edges.index[::-1], confidence)


def _add_links(graph: HeteroData, rows: pa.RecordBatch) -> None:
    """Edges between chunks: to the neighbours in a document, and to the start of each linked document."""
    chunks, links = Items.of(rows, "chunks"), Items.of(rows, "links")
    earlier = np.flatnonzero(np.diff(chunks.document) == 0)
    _connect(graph, schema.ADJOINS, _both_ways(np.stack([earlier, earlier + 1])))
    if not len(links):
        return
    target = pc.index_in(links.values.field("target"), rows["id"]).fill_null(-1).to_numpy()
    indexed = (target >= 0) & (target != links.document)
    if indexed.any():
        edges = Pairs.of(links.refers("chunk", chunks)[indexed], chunks.first[target[indexed]]).index
        _connect(graph, schema.LINKS_TO, edges)
        _connect(graph, schema.LINKED_FROM, edges[::-1], _BACKLINK)

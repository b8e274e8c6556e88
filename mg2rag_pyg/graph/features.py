"""The graph's vectors and strings: as views of the stored rows, and as stock PyG models expect them."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from torch import Tensor
from torch.nn.functional import normalize
from torch_geometric.data import HeteroData

from ..extraction.schema import WHOLE_PAGE
from .assemble import incidence
from .columns import Items, strings, vectors
from .edits import seal
from .schema import CHUNK, ENTITY, IMAGE, MENTIONED_IN, MENTIONS, VECTORS, Role, store_of
from .strings import Labels, Strings


def attach_rows(graph: HeteroData, rows: pa.RecordBatch, joint: bool) -> None:
    """Give an assembled graph its vectors and strings, with no copy. Without `joint`, only the text space."""
    for (level, space), (owner, name) in VECTORS.items():
        if (joint or space == "text") and (table := vectors(rows, level, space)) is not None:
            store_of(graph, owner)[name] = table
    chunks, entities, relations = (Items.of(rows, name) for name in ("chunks", "entities", "relations"))
    document, name_row = graph[CHUNK].document.numpy(), graph[ENTITY].name_row.numpy()
    image_names = Items.of(rows, "images").values.field("name")
    whole_page = pc.match_substring_regex(image_names, f"^{WHOLE_PAGE.pattern}$")
    graph[IMAGE].whole_page = torch.from_numpy(whole_page.to_numpy(zero_copy_only=False))
    if "name_x" in graph:
        embedded = Items.of(rows, "names")
        key = entities["key"][embedded.refers("entity", entities)]
        graph.name_entity = torch.from_numpy(graph[ENTITY].key.numpy().searchsorted(key))
        graph.name_document = torch.from_numpy(embedded.document)

    def texts(chunk: np.ndarray) -> list[str]:
        distinct, slot = np.unique(document[chunk], return_inverse=True)
        whole = strings(rows["text"], distinct)
        spans = zip(
            slot.tolist(), chunks["start"][chunk].tolist(), chunks["end"][chunk].tolist(), strict=True
        )
        return [whole[own][start:end] for own, start, end in spans]

    names, predicates = entities.values.field("name"), relations.values.field("predicate")
    graph[CHUNK].text = Strings(len(chunks), texts)
    graph[CHUNK].title = Strings(len(chunks), lambda chunk: strings(rows["title"], document[chunk]))
    graph[ENTITY].name = Strings(len(name_row), lambda entity: strings(names, name_row[entity]))
    graph.relation_predicate = Strings(len(relations), lambda relation: strings(predicates, relation))


def add_features(graph: HeteroData) -> None:
    """Give a stored graph what search can do without, and users' models cannot. It is done once.

    Every node type gets a float32 `x`, strings are read into arrays, and the edges get `about`. A multimodal
    node's `x` is the mean of its chunks and then, if the index has regions, of its regions.
    """
    if "checksums" in graph:
        return
    for store in graph.stores:
        store.update({name: Labels.of(value) for name, value in store.items() if isinstance(value, Strings)})
    chunks, images, entities = graph[CHUNK], graph[IMAGE], graph[ENTITY]
    chunks.x = chunks.get("x", torch.zeros(0, 0)).float()
    images.x = images.x.float() if "x" in images else torch.zeros(images.num_nodes, chunks.x.size(1))
    holds = incidence(graph[MENTIONS].edge_index, chunks.num_nodes, entities.num_nodes)
    entities.x = _mean(holds, chunks.x)
    if "region_x" in graph:
        entities.x = torch.cat([entities.x, _mean(graph.region_incidence, graph.region_x)], dim=1)
    for kind in (MENTIONS, MENTIONED_IN):
        graph[kind].about = graph[kind].role >= Role.ALIAS
    seal(graph)


def _mean(members: Tensor, x: Tensor) -> Tensor:
    """For each column of `members`, the direction of its rows' mean `x`, or zeros."""
    mean = members.T @ x.float()
    return normalize(mean, dim=1, out=mean)

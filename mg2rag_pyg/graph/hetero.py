"""The graph as a PyG `HeteroData`, for users' own models."""

import torch
from torch import Tensor
from torch.nn.functional import normalize
from torch_geometric.data import HeteroData

from .graph import ALIAS, Graph


def to_hetero_data(graph: Graph) -> HeteroData:
    """A copy on the CPU, with every edge in both directions and the authors' weights.

    `x` is in the text space for chunks and multimodal nodes (the mean of their chunks) and in the joint
    space for images. Sentences and regions are not nodes: `sentence_incidence` [S, E] and
    `region_incidence` [R, E] are the sparse 0/1 matrices M_S and M_O.
    """
    graph, data = graph.to("cpu"), HeteroData()
    chunk_x = graph.chunks_text.float()
    membership = _incidence(graph.context_index.flip(0), graph.num_entities, graph.num_chunks)
    data["chunk"].x = chunk_x
    data["chunk"].document = graph.chunk_document.clone()
    blank = torch.zeros(graph.num_images, chunk_x.size(1))
    data["image"].x = graph.images_joint.float() if len(graph.images_joint) else blank
    data["image"].document = graph.image_document.clone()
    data["multimodal"].x = normalize(membership @ chunk_x, dim=1)

    def connect(source: str, kind: str, target: str, index: Tensor, weight: Tensor | None = None) -> None:
        weight = torch.ones(index.size(1)) if weight is None else weight
        if source == target:
            index, weight = torch.cat([index, index.flip(0)], dim=1), weight.repeat(2)
        else:
            data[target, kind, source].update({"edge_index": index.flip(0), "edge_weight": weight.clone()})
        data[source, kind, target].update({"edge_index": index.clone(), "edge_weight": weight.clone()})

    connect("chunk", "contextual", "multimodal", graph.context_index)
    connect("chunk", "contextual", "image", graph.placement_index)
    connect("chunk", "contextual", "chunk", graph.sequence_index)
    connect("multimodal", "semantic", "multimodal", graph.relation_index, 2 * graph.relation_count)
    connect("image", "grounding", "multimodal", *graph.image_groundings)
    data["chunk", "contextual", "multimodal"].about = graph.context_role >= ALIAS
    data["multimodal", "contextual", "chunk"].about = graph.context_role >= ALIAS
    data.sentence_incidence = _incidence(graph.mention_index, len(graph.sentence_chunk), graph.num_entities)
    data.region_incidence = _incidence(graph.grounding_index, len(graph.region_image), graph.num_entities)
    return data


def _incidence(index: Tensor, rows: int, columns: int) -> Tensor:
    ones = torch.ones(index.size(1))
    return torch.sparse_coo_tensor(index.clone(), ones, (rows, columns), check_invariants=True).coalesce()

"""A seven-node case whose best chunk flips with α, so that a reversed convention shows."""

import pytest
import torch
from random_graphs import DEVICES

from mg2rag_pyg import Query
from mg2rag_pyg.graph import Graph
from mg2rag_pyg.retrieval.paper import Paper
from mg2rag_pyg.retrieval.queries import QueryBatch
from mg2rag_pyg.retrieval.seeds import join_seeds
from mg2rag_pyg.retrieval.settings import PaperSettings
from mg2rag_pyg.retrieval.space import SearchSpace

U = torch.tensor([0, 1.2, 0.6, 0.5, 2, 1 / 6, 0])
R = {
    0.15: [0.02862, 0.23409, 0.11418, 0.10779, 0.39489, 0.08272, 0.01756],
    0.85: [0.14436, 0.13239, 0.02015, 0.09463, 0.22972, 0.20831, 0.05627],
}


def at_cosines(*cosines):
    """In float32: half precision would blur the case's cosines."""
    cosine = torch.tensor(cosines)
    return torch.stack([cosine, (1 - cosine**2).sqrt()], dim=1)


def worked_case(device, damping):
    t, none = torch.tensor, torch.zeros(0, dtype=torch.long)
    graph = Graph(
        chunk_document=t([0, 1, 2]),
        sentence_chunk=t([0, 1, 1]),
        image_document=t([0]),
        region_image=t([0]),
        entity_key=t([1, 2, 3]),
        entity_row=t([0, 1, 2]),
        entity_role=t([1, 1, 1]),
        placement_index=t([[0], [0]]),
        context_index=t([[0, 0, 1, 1], [0, 1, 1, 2]]),
        context_role=t([1, 1, 1, 1]),
        context_sentences=t([1, 1, 1, 3]),
        relation_index=t([[0], [1]]),
        relation_count=t([1.0]),
        mention_index=t([[0, 0, 1, 1, 2], [0, 1, 1, 2, 2]]),
        grounding_index=t([[0], [0]]),
        grounding_confidence=t([0.7]),
        term_key=none,
        term_ptr=t([0]),
        posting_key=none,
        posting_weight=none.float(),
        posting_sentences=none,
        chunks_text=at_cosines(0, 0, 0),
        sentences_text=at_cosines(0, 0, 0),
        chunks_joint=at_cosines(0.30, 0.34, 0.32),
        sentences_joint=at_cosines(0.4, 0.3, 0.2),
        entities_joint=at_cosines(0, 0, 0),
        images_joint=at_cosines(0.5),
        regions_joint=at_cosines(0.5),
    )
    space = SearchSpace(graph, device)
    probe = QueryBatch([Query(image=b"photo")], photo=t([[1.0, 0]])).bind(space)
    return Paper(space, PaperSettings(damping=damping, chunk_weight=1.2, image_weight=0.5)), probe


@pytest.mark.parametrize("device", DEVICES)
def test_seeds(device):
    paper, probe = worked_case(device, 0.85)
    node, mass = (part[0].cpu() for part in join_seeds(paper.seeds(probe)))
    assert torch.allclose(torch.zeros(7).index_add_(0, node.clamp_min(0), mass), U, atol=1e-5)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("damping", "order"), [(0.15, [1, 2, 0]), (0.85, [0, 1, 2])])
def test_scores(device, damping, order):
    paper, probe = worked_case(device, damping)
    ranking = paper.rank(probe, 3)
    scores = ranking.trace.mass.at(torch.arange(7, device=device)[None])[0].cpu()
    assert torch.allclose(scores, torch.tensor(R[damping]), atol=1e-5)
    assert ranking.chunk.tolist() == [order]

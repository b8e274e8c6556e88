"""The authors' ranking. In the seven-node case the best chunk flips with α, so a reversed α shows."""

import pytest
import torch
from corpus import build
from devices import on_every_device
from fakes import picture
from torch_geometric.data import HeteroData

from mg2rag_pyg import Document, Query
from mg2rag_pyg.graph.assemble import incidence
from mg2rag_pyg.graph.schema import LINKS_TO, MENTIONS, edge_types
from mg2rag_pyg.retrieval import MG2RAG, QueryBatch

U = torch.tensor([0, 1.2, 0.6, 0.5, 2, 1 / 6, 0])
R = {
    0.15: [0.02862, 0.23409, 0.11418, 0.10779, 0.39489, 0.08272, 0.01756],
    0.85: [0.14436, 0.13239, 0.02015, 0.09463, 0.22972, 0.20831, 0.05627],
}


def at_cosines(*cosines):
    """In float32: half precision would blur the case's cosines."""
    cosine = torch.tensor(cosines)
    return torch.stack([cosine, (1 - cosine**2).sqrt()], dim=1)


def worked_case(device, **settings):
    t, none = torch.tensor, torch.zeros(0, dtype=torch.long)
    graph = HeteroData(
        chunk={"x": at_cosines(0, 0, 0), "joint": at_cosines(0.30, 0.34, 0.32), "document": t([0, 1, 2])},
        image={"x": at_cosines(0.5), "document": t([0])},
        multimodal={"num_nodes": 3, "key": t([1, 2, 3]), "name_row": t([0, 1, 2])},
        sentence_chunk=t([0, 1, 1]),
        sentence_x=at_cosines(0, 0, 0),
        sentence_joint=at_cosines(0.4, 0.3, 0.2),
        sentence_incidence=incidence(t([[0, 0, 1, 1, 2], [0, 1, 1, 2, 2]]), 3, 3),
        region_image=t([0]),
        region_box=t([[0.0, 0, 1, 1]]),
        region_x=at_cosines(0.5),
        region_incidence=incidence(t([[0], [0]]), 1, 3),
        region_confidence=t([0.7]),
        **dict.fromkeys(("relation_head", "relation_tail", "relation_document", "term_key"), none),
        term_ptr=t([0]),
        posting_key=t([2**63 - 1]),
        posting_weight=t([0.0]),
        posting_sentences=t([0]).int(),
    )
    named = torch.ones(4, dtype=torch.int8)
    roles = {"role": named, "parsed_role": named, "sentences": t([1, 1, 1, 3]).int()}
    for (source, relation, target), index, attributes in (
        (("chunk", "contextual", "multimodal"), [[0, 0, 1, 1], [0, 1, 1, 2]], roles),
        (("chunk", "contextual", "image"), [[0], [0]], {}),
        (("image", "grounding", "multimodal"), [[0], [0]], {"edge_weight": t([0.7])}),
        (("multimodal", "semantic", "multimodal"), [[0, 1], [1, 0]], {"edge_weight": t([2.0, 2])}),
    ):
        graph[source, relation, target].update({"edge_index": t(index), **attributes})
        graph[target, relation, source].update({"edge_index": t(index).flip(0), **attributes})
    paper = MG2RAG(graph.to(device), method="paper", chunk_weight=1.2, image_weight=0.5, **settings)
    return paper, QueryBatch([Query(image=b"photo")], photo=t([[1.0, 0]]))


def flat(by_type):
    return torch.cat(list(by_type.values())).detach().cpu()[:, 0]


@pytest.mark.parametrize(("damping", "order"), [(0.15, [1, 2, 0]), (0.85, [0, 1, 2])])
def test_calling_it_gives_the_seeds_and_their_pagerank(damping, order):
    paper, batch = worked_case("cpu", damping=damping)
    out = paper(batch, 3)
    assert torch.allclose(flat(out.seeds), U, atol=1e-5)
    assert torch.allclose(flat(out.pagerank), torch.tensor(R[damping]), atol=1e-5)
    assert out.chunk.tolist() == [order]


@on_every_device
@pytest.mark.parametrize("solver", ["layer", "push"])
@pytest.mark.parametrize("damping", [0.15, 0.85])
def test_a_search_gives_the_same(device, solver, damping):
    paper, batch = worked_case(device, damping=damping, solver=solver)
    space = paper.space
    if (device, solver) == ("cuda", "push"):
        with pytest.raises(ValueError, match="runs on a CPU"):
            paper.propagate(space, space.link(batch))
        return
    seeds, pagerank = paper.propagate(space, space.link(batch))
    assert torch.allclose(flat(seeds), U, atol=1e-5)
    assert torch.allclose(flat(pagerank), torch.tensor(R[damping]), atol=1e-5)


def test_a_photo_seeds_the_entities_of_an_opening_where_sentences_have_no_joint_vectors(tmp_path):
    people = {"red": "Vera Quill", "blue": "Omar Reed", "green": "Ida Marsh"}
    documents = [Document(colour, f"the {colour} boat of {name}.") for colour, name in people.items()]
    index = build(documents, tmp_path, config={"photo_search": "always", "photo_text": "near"})
    assert not len(index.graph.get("sentence_joint", ()))
    seeds = MG2RAG(index.graph, method="paper")(index.encode([Query(image=picture("blue"))])).seeds
    assert seeds["multimodal"][list(index.graph["multimodal"].name).index("Omar Reed")] == 1


def test_the_authors_graph_has_only_the_names_that_the_parser_found(tmp_path):
    documents = [
        Document("mill", "it feeds Vera Quill from deepstore.", "Orme Mill", links=["store"]),
        Document("store", "it holds oats for Vera Quill.", "deepstore"),
    ]
    index = build(documents, tmp_path)

    def mentions(graph):
        return {
            (chunk, graph["multimodal"].name[entity])
            for chunk, entity in graph[MENTIONS].edge_index.T.tolist()
        }

    theirs = index.retriever("paper-graph").graph
    assert mentions(theirs) == {(0, "Vera Quill"), (1, "Vera Quill")}
    assert mentions(index.graph) >= mentions(theirs) | {(0, "Orme Mill"), (0, "deepstore")}
    assert LINKS_TO in edge_types(index.graph) and LINKS_TO not in edge_types(theirs)
    assert index.search("oats", 1, retriever="paper-graph", ids=["store"])[0].document_id == "store"

"""Links, triples and aliases that documents state; entities by name; and GraphML."""

import json

import networkx
import pytest
import torch
from corpus import DOCUMENTS, build, reopen

from mg2rag_pyg import Document
from mg2rag_pyg.cli import main
from mg2rag_pyg.documents import Link
from mg2rag_pyg.documents.files import read_documents
from mg2rag_pyg.errors import InputError
from mg2rag_pyg.graph import Role, write_graphml

FILLER = [Document(f"f{n}", f"The mill number{n} grinds flour.", f"Mill{n}") for n in range(20)]
RIVER = Document("river", "It floods each spring.", "River Tane")
QUESTION = "What does Orme Mill grind?"


def mill(**stated):
    return Document("mill", "Orme Mill grinds oats by the big water.", "Orme Mill", **stated)


def top(index):
    return [hit.document_id for hit in index.search(QUESTION, 2)]


@pytest.mark.parametrize(
    "documents",
    [
        [mill(links=["river", "nowhere"]), RIVER],
        [mill(triples=[("Orme Mill", "stands on", "River Tane")]), RIVER],
        [mill(), Document("river", RIVER.text, RIVER.title, aliases=["by the big water"])],
    ],
    ids=["link", "triple", "alias"],
)
def test_what_a_document_states_is_an_edge_that_outlives_commits(tmp_path, documents):
    index = build([mill(), RIVER, *FILLER], tmp_path)
    assert "river" not in top(index)
    index.add(documents, progress=False)
    index.remove("f0")
    assert top(reopen(tmp_path)) == ["mill", "river"]
    index.add([mill(), RIVER], progress=False)
    assert "river" not in top(index)


def test_a_link_starts_at_its_chunk_and_waits_for_its_target(tmp_path):
    text = " ".join(f"Sentence number {n} stands here." for n in range(40))
    index = build([Document("long", text, links=[Link("river", len(text) - 1), "long"])], tmp_path)
    assert index.info()["counts"]["links"] == 0
    index.add(RIVER, progress=False)
    last = index.graph["chunk"].num_nodes - 2
    assert last > 0 and index.graph["chunk", "links_to", "chunk"].edge_index.tolist() == [[last], [last + 1]]


def test_links_between_files_are_edges(tmp_path):
    (notes := tmp_path / "notes").mkdir()
    (notes / "a.md").write_text("See [the other](b.html).")
    (notes / "b.html").write_text('<p>Back to <a href="a.md#top">the first</a>.</p>')
    graph = build(read_documents(notes), tmp_path / "index").graph
    assert graph["chunk", "links_to", "chunk"].edge_index.tolist() == [[0, 1], [1, 0]]


@pytest.mark.parametrize(
    "stated",
    [{"triples": ["a", "b", "c"]}, {"triples": [("Mill", "is", "the")]}, {"aliases": [3]}, {"links": [1.5]}],
)
def test_bad_statements_are_named(stated):
    with pytest.raises(InputError, match="document 'mill'"):
        mill(**stated)


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    documents = [mill(triples=[("Orme Mill", "stands on", "River Tane")]), RIVER, *DOCUMENTS]
    return build(
        [*documents, Document("odd", "Bell \x07 rang <loud> & long.")], tmp_path_factory.mktemp("stated")
    )


def test_an_entity_has_its_relations_and_chunks(index, capsys):
    entity = index.entity("the river TANE")
    assert index.graph["multimodal"].name[entity.node] == entity.name == "River Tane"
    assert entity.relations == (("Orme Mill", "stands on", "River Tane", "mill"),)
    assert [(c.document_id, c.role) for c in entity.chunks] == [("river", Role.TITLE), ("mill", Role.NAME)]
    main(["info", str(index.path), "--entity", "river tane", "--json"])
    assert json.loads(capsys.readouterr().out)["relations"][0]["predicate"] == "stands on"


def test_the_papers_equation_can_be_written_against_the_graph_alone(index):
    graph, red = index.graph, index.entity("red").node
    regions = graph.region_incidence.to_dense()[:, red] @ graph.region_x.float()
    width = graph["chunk"].x.size(1)
    assert regions.any() and torch.allclose(graph["multimodal"].x[red, width:], regions / regions.norm())
    assert graph.sentence_incidence.shape == (len(graph.sentence_x), len(graph["multimodal"].name))


def test_graphml_reads_back(index, tmp_path):
    write_graphml(index.graph, tmp_path / "python.graphml")
    main(["info", str(index.path), "--graphml", str(tmp_path / "command.graphml")])
    assert (tmp_path / "command.graphml").read_bytes() == (tmp_path / "python.graphml").read_bytes()
    read = networkx.read_graphml(tmp_path / "python.graphml")
    assert (len(read), read.number_of_edges()) == (index.graph.num_nodes, index.graph.num_edges)
    label = dict(read.nodes(data="label"))
    stated = [
        (label[u], label[v]) for u, v, predicate in read.edges(data="predicate") if predicate == "stands on"
    ]
    assert stated == [("Orme Mill", "River Tane")]
    assert "Bell \ufffd rang <loud> & long." in dict(read.nodes(data="text")).values()


def test_a_stored_document_comes_back(index):
    assert index.document("ada") == DOCUMENTS[0]
    with pytest.raises(InputError, match="no document with the id 'adb'"):
        index.document("adb")

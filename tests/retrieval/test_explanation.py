import copy
import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from corpus import build
from fakes import picture
from sample_hits import film_index

from mg2rag_pyg import Document, Index, Query
from mg2rag_pyg.display.records import to_json
from mg2rag_pyg.retrieval.explain import flow
from mg2rag_pyg.retrieval.hits import Step

QUESTION = "Who directed the film Blue Harbour?"


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    filler = [Document(f"f{i}", f"Word{i} is about thing{i}.", f"Word{i}") for i in range(60)]
    return film_index(tmp_path_factory.mktemp("explained"), *filler, Document("dye", "Cochineal is red."))


def hit_of(results, id):
    return next(hit for hit in results if hit.document_id == id)


@pytest.mark.parametrize("retriever", ["mg2rag", {"method": "paper", "text_k": [1, 2, 0, 0]}])
def test_a_second_hop_is_explained_through_the_first(index, retriever):
    assert hit_of(index.search(QUESTION, 5, retriever=retriever), "mira").chain[-4:] == (
        Step("chunk", "Blue Harbour", "film"),
        Step("sentence", "Mira Kovac directed it.", "film"),
        Step("entity", "Mira Kovac"),
        Step("chunk", "Mira Kovac", "mira"),
    )


def test_a_photo_is_explained_from_its_region(index):
    regions = {"method": "paper", "photo_k": [0, 0, 0, 1]}
    chain = hit_of(index.search(Query("", picture("red")), 5, retriever=regions), "dye").chain
    assert [step.kind for step in chain] == ["region", "sentence", "entity", "chunk"]
    assert [step.label for step in chain[1:]] == ["The flag is red on the right.", "red", "Cochineal is red."]


@pytest.mark.parametrize("retriever", ["mg2rag", "paper"])
@pytest.mark.parametrize("query", [QUESTION, Query("", picture("red")), Query(QUESTION, picture("red"))])
def test_chains_end_in_their_hit_and_keep_to_the_filter(index, retriever, query):
    ids = {"mira", "city", "dye", "f1"}
    results = index.search(query, 10, retriever=retriever, ids=ids)
    assert results
    for hit in results:
        assert (hit.chain[-1].kind, hit.chain[-1].document_id) == ("chunk", hit.document_id)
        assert {step.document_id for step in hit.chain} <= {*ids, None}
    shown = repr([results, results.subgraph()])
    assert "Harbour" not in shown and "flag" not in shown.lower()


def test_a_batch_is_decoded_once_and_only_when_read(index, monkeypatch):
    calls, decode = [], flow.viterbi
    monkeypatch.setattr(flow, "viterbi", lambda *args: calls.append(1) or decode(*args))
    questions = [QUESTION, "Where was Mira Kovac born?"]
    hits = [hit for results in index.search(questions, 4) for hit in results]
    assert not calls
    with ThreadPoolExecutor(4) as pool:
        chains = list(pool.map(lambda hit: tuple(hit.chain), hits))
    assert len(calls) == 1
    assert chains == [hit.chain for question in questions for hit in index.search(question, 4)]


def test_hits_compare_print_copy_and_serialise(index):
    results = index.search(QUESTION, 5)
    twin = copy.deepcopy(results)
    assert twin == results == index.search(QUESTION, 5) and twin.query == results.query
    assert repr(twin) == repr(results) and isinstance(twin[0].chain, tuple)
    assert json.loads(json.dumps(to_json(results)))["hits"][0]["chain"][-1]["document_id"] == "film"
    assert [node.rank for node in twin.subgraph().nodes] == list(range(5))


@pytest.mark.parametrize("retriever", ["mg2rag", "paper", "dense", "hybrid"])
def test_the_subgraph_joins_the_hits(index, retriever):
    results = index.search("Mira Kovac directed Blue Harbour", 30, retriever=retriever)
    nodes, edges = results.subgraph()
    assert len(nodes) <= 40 and all(0 <= node.score <= 1 for node in nodes) and nodes[0].score > 0
    assert [n.label for n in nodes if n.rank is not None][:2] == [hit.title for hit in results[:2]]
    named = {((nodes[i].kind, nodes[i].label), nodes[j].label, kind) for i, j, kind in edges}
    assert {
        (("chunk", title), "Mira Kovac", "contextual") for title in ("Blue Harbour", "Mira Kovac")
    } <= named
    assert results._repr_html_().startswith("<iframe")
    assert index.search(QUESTION, retriever=retriever, ids=[]).subgraph() == ([], [])


def test_the_chain_is_the_one_that_scored_the_hit(tmp_path):
    """The director's page is a seed itself, so PageRank's best path to it does not pass the film's."""
    documents = [
        Document("film", "A storm film. Al Roe shot it. Its director was Mira Kovac.", "Blue Harbour"),
        Document("mira", "The director was born in Zagreb.", "Mira Kovac"),
        *(Document(f"f{i}", f"Word{i} is about thing{i}.", f"Word{i}") for i in range(30)),
    ]
    index, question = build(documents, tmp_path), "Where was the director of Blue Harbour born?"
    by_pagerank, by_chain = (
        [step.label for step in hit_of(index.search(question, 5, retriever=retriever), "mira").chain]
        for retriever in ({"chain_length": 0}, "mg2rag")
    )
    assert "Blue Harbour" not in by_pagerank
    assert by_chain[-4:] == ["Blue Harbour", "Its director was Mira Kovac.", "Mira Kovac", "Mira Kovac"]


def test_nonsense_matches_less_than_any_paraphrase(default_models):
    index = Index.open(Path(__file__).parents[1] / "fixtures" / "pinned" / "index")
    paraphrases = ["which settlement is famed for dairy produce", "movie about a canine that flees home"]
    nonsense, *real = (results.match for results in index.search(["asdf qwer zxcv", *paraphrases]))
    assert 0 <= nonsense < min(real) <= 1
    assert index.search("cheese", retriever="bm25").match is None

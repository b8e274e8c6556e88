"""Retrievers as modules: on an edited graph, with other stages, and with gradients."""

import copy
import pickle

import pytest
import torch
import torch_geometric.transforms as T
from corpus import build
from fakes import picture
from sample_hits import film_index
from torch_geometric.nn import APPNP
from toy_training import random_checkpoint

from mg2rag_pyg import Document, Query
from mg2rag_pyg.errors import InputError
from mg2rag_pyg.nn import PersonalizedPageRank, PowerIteration
from mg2rag_pyg.retrieval import MG2RAG, CalibratedSeeds, Hybrid, PageRankScorer, PaperSeeds, Reranker

QUESTION = "Who directed the film Blue Harbour?"
QUERIES = [Query(QUESTION), Query("", picture("red")), Query("Zagreb"), Query("flag", picture("green"))]
MENTIONS = ("chunk", "contextual", "multimodal")


def filler():
    return [Document(f"f{n:02}", f"Word{n} is a film about thing{n}.", f"Word{n}") for n in range(30)]


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    return film_index(tmp_path_factory.mktemp("modules"), *filler(), Document("review", "two stars, sadly."))


@pytest.fixture
def graph(index):
    return index.graph.clone()


def ids(index, retriever, query=QUESTION, k=3):
    return [hit.document_id for hit in index.search(query, k, retriever=retriever)]


def chunk(index, id):
    return index.graph["chunk"].document.tolist().index(index.ids.index(id))


@pytest.mark.parametrize("method", ["mg2rag", "paper"])
def test_the_module_ranks_as_its_name_does_and_so_does_a_copy(index, graph, method):
    named, module = index.search(QUERIES, retriever=method), MG2RAG(graph, method=method)
    for retriever in (module, copy.deepcopy(module), pickle.loads(pickle.dumps(module))):
        assert index.search(QUERIES, retriever=retriever) == named
    out = module(index.encode(QUERIES), 2)
    assert out.chunk.tolist() == [[hit.chunk for hit in hits[:2]] for hits in named]
    assert out.pagerank["multimodal"].shape == (graph["multimodal"].num_nodes, len(QUERIES))


def test_without_edges_there_is_no_second_hop(index, graph):
    mine = MG2RAG(graph)
    assert ids(index, mine)[:2] == ["film", "mira"]
    for kind in graph.edge_types:
        del graph[kind]
    assert "mira" not in ids(index, mine)


def test_an_edit_in_place_is_used_by_named_retrievers_until_the_next_commit(tmp_path):
    index = film_index(tmp_path, *filler())
    for edges in index.graph.edge_stores:
        edges.edge_weight.zero_()
    assert "mira" not in ids(index, "mg2rag")
    index.graph["chunk"].x[chunk(index, "city")] = index.encode([QUESTION]).text[0]
    assert ids(index, "dense")[0] == "city"
    index.add(Document("new", "news."), progress=False)
    assert ids(index, "mg2rag")[:2] == ["film", "mira"] and ids(index, "dense")[0] == "film"


@pytest.mark.parametrize("solver", ["layer", "push"])
@pytest.mark.parametrize("method", ["mg2rag", "paper"])
def test_an_added_edge_type_is_walked_and_shown(index, graph, method, solver):
    mine = MG2RAG(graph, method=method, solver=solver)
    k = 3 if method == "mg2rag" else 10  # `paper` returns only what it reaches
    assert "review" not in ids(index, mine, k=k)
    graph["chunk", "cites", "chunk"].edge_index = torch.tensor(
        [[chunk(index, "film")], [chunk(index, "review")]]
    )
    results = index.search(QUESTION, k, retriever=mine)
    [review] = [hit for hit in results if hit.document_id == "review"]
    assert [step.document_id for step in review.chain[-2:]] == ["film", "review"]
    assert review.chain[-1].relation == "cites"
    assert "cites" in {relation for *_, relation in results.subgraph().edges}


def test_an_added_node_type_is_walked_and_shown(index, graph):
    graph["shelf"].update({"num_nodes": 1, "name": ["Top shelf"]})
    graph["chunk", "on", "shelf"].update({"edge_index": torch.tensor([[chunk(index, "film")], [0]])})
    graph["shelf", "holds", "chunk"].edge_index = torch.tensor([[0], [chunk(index, "review")]])
    hits = index.search(QUESTION, 35, retriever=MG2RAG(graph, method="paper"))
    [review] = [hit for hit in hits if hit.document_id == "review"]
    assert (review.chain[-2].kind, review.chain[-2].label) == ("shelf", "Top shelf")


def set_on(owner, name, change):
    return lambda graph: setattr(graph[owner], name, change(graph[owner].get(name)))


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (set_on(MENTIONS, "edge_index", lambda index: index[:, 1:]), r"edge_weight must have shape"),
        (set_on(MENTIONS, "edge_weight", lambda weight: -weight), "edge_weight must be at least 0"),
        (set_on(MENTIONS, "about", lambda about: ~about), "about disagrees with `role`"),
        (set_on(("chunk", "to", "chunk"), "edge_index", lambda _: torch.tensor([[0], [999]])), "under 35"),
        (set_on(("chunk", "to", "chunk"), "edge_indices", lambda _: torch.tensor([[0], [1]])), "is missing"),
        (set_on(("chunk", "by", "author"), "edge_index", lambda _: torch.tensor([[0], [0]])), "num_nodes"),
        (set_on("multimodal", "x", torch.zeros_like), "no stage reads it"),
        (set_on("multimodal", "name", lambda names: ["Other", *names[1:]]), "aliases"),
        (set_on("chunk", "document", torch.zeros_like), "describes the stored documents"),
        (set_on("chunk", "x", lambda x: x[:, :8]), r"must have shape \[\d+, 8\]"),
        (set_on("sentence", "num_nodes", lambda _: 2), "needs another name"),
        (lambda graph: graph["chunk"].pop("title"), "title is missing"),
        (
            lambda graph: graph[MENTIONS].update({"edge_attr": graph[MENTIONS].pop("edge_weight")}),
            "not walked",
        ),
        (lambda graph: graph.__delitem__("image"), "'image'"),
    ],
)
def test_an_edit_that_cannot_be_used_is_refused(index, graph, edit, message):
    mine = MG2RAG(graph)
    ids(index, mine)
    edit(graph)
    with pytest.raises(InputError, match=message):
        ids(index, mine)


def test_a_graph_of_an_earlier_commit_or_another_index_is_refused(index, tmp_path):
    other = build([Document("a", "one.")], tmp_path)
    stale = MG2RAG(other.graph)
    other.add(Document("b", "two."), progress=False)
    for searched in (other, index):
        with pytest.raises(InputError, match="another index, or of an earlier commit"):
            searched.search("one", retriever=stale)


def test_each_stage_can_be_replaced(index, graph):
    def from_the_city(space, batch):
        seeds = torch.zeros(space.num_chunks, len(batch))
        seeds[chunk(index, "city")] = 1
        return {"chunk": seeds}

    def least_first(space, batch, pagerank, k):
        return -pagerank["chunk"]

    assert ids(index, MG2RAG(graph, seeds=from_the_city, scorer=PageRankScorer())) == ["city", "mira", "film"]
    assert ids(index, MG2RAG(graph, scorer=least_first), k=100)[-1] == "film"
    for propagation in (PersonalizedPageRank(0.7), APPNP(10, 0.3)):
        assert ids(index, MG2RAG(graph, propagation=propagation, chain_length=2))[:2] == ["film", "mira"]
    paper = MG2RAG(
        graph, seeds=PaperSeeds(), edge_weights=lambda space: {}, scorer=PageRankScorer(), damping=0.85
    )
    assert ids(index, paper) == ids(index, "paper")
    wrapped = MG2RAG(graph, seeds=lambda space, batch: dict(CalibratedSeeds()(space, batch)))
    assert ids(index, wrapped, k=10) == ids(index, "mg2rag", k=10)


def test_weights_of_your_own_are_read_at_every_search(index, graph):
    scale = [1.0]
    mine = MG2RAG(
        graph, method="paper", edge_weights=lambda space: {MENTIONS: scale[0] * space.edges(MENTIONS)[1]}
    )
    before = index.search(QUESTION, retriever=mine)
    assert index.search(QUESTION, retriever=mine) == before
    scale[0] = 0
    assert [hit.score for hit in index.search(QUESTION, retriever=mine)] != [hit.score for hit in before]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"chain_lenght": 2}, "unknown setting 'chain_lenght'"),
        ({"method": "dense"}, "method must be"),
        (
            {"propagation": PersonalizedPageRank(0.7), "damping": 0.5},
            "'damping' is a setting of a stage that",
        ),
        ({"scorer": PageRankScorer(), "chain_length": 2}, "'chain_length' is a setting of a stage that"),
        ({"seeds": PaperSeeds}, "a module or a function"),
        ({"seeds": lambda space, batch: {"chunks": torch.ones(3, 1)}}, "seeds of 'chunks'"),
        ({"scorer": lambda *_: torch.ones(2, 2)}, "scorer must return"),
        ({"scorer": lambda *_: torch.full((35, 1), torch.nan)}, "not a number"),
        ({"propagation": APPNP(3, 0.3, cached=True)}, "cached=True"),
        ({"propagation": lambda *_: None}, "propagation must return"),
    ],
)
def test_mistakes_are_named(index, graph, options, message):
    with pytest.raises(InputError, match=message):
        ids(index, MG2RAG(graph, **options))


def test_gradients_reach_the_seeds_and_the_edge_weights(index, graph):
    weight = graph[MENTIONS].edge_weight.requires_grad_()
    mine, batch, target = MG2RAG(graph), index.encode([QUESTION]), chunk(index, "mira")
    out = mine(batch)
    to_seeds, to_weights = torch.autograd.grad(out.pagerank["chunk"][target, 0], [out.seeds["chunk"], weight])
    assert to_seeds[target, 0] > 0

    edge = to_weights.argmax()
    with torch.no_grad():
        weight[edge] += 0.05
        gain = mine(batch).pagerank["chunk"][target, 0] - out.pagerank["chunk"][target, 0]
    assert gain == pytest.approx(0.05 * float(to_weights[edge]), rel=0.1)
    mine(batch).score[0, 1].backward()
    assert weight.grad.isfinite().all() and weight.grad.any()


def test_the_solver_is_the_one_asked_for(index, monkeypatch):
    steps, send = [], PowerIteration.forward
    monkeypatch.setattr(PowerIteration, "forward", lambda *inputs: steps.append(1) or send(*inputs))
    pushed = ids(index, {"solver": "push"})
    assert not steps
    assert ids(index, {"solver": "layer"}) == pushed and steps


def test_an_edited_file_or_folder_is_read_again(index, tmp_path):
    (file := tmp_path / "mine.yaml").write_text("damping: 0.5")
    assert index.retriever(file) is index.retriever(str(file))
    file.write_text("damping: 0.6")
    assert index.retriever(file).settings.damping == 0.6
    untrained = index.search(QUESTION, retriever=random_checkpoint(index, tmp_path / "run", trained=False))
    assert index.search(QUESTION, retriever=random_checkpoint(index, tmp_path / "run")) != untrained


def test_the_reranker_reorders_the_first_hits_and_keeps_the_rest(index):
    question, first = "Which river passes the capital of Croatia?", Hybrid(index.graph)
    reranker = Reranker(first, candidates=34)
    before, after = (ids(index, retriever, question, 35) for retriever in (first, reranker))
    assert before[0] != after[0] == "city" and after[34] == before[34] and set(after) == set(before)
    assert ids(index, reranker, QUERIES[1]) == ids(index, first, QUERIES[1])


def test_stock_pyg_cuts_and_transforms_the_graph(index, graph):
    names = graph["multimodal"].name
    cut = graph.subgraph({"multimodal": torch.tensor([names.index("Zagreb")])})
    assert list(cut["multimodal"].name) == ["Zagreb"] and cut.validate()
    graph["chunk", "cites", "chunk"].edge_index = torch.tensor(
        [[chunk(index, "review")], [chunk(index, "film")]]
    )
    for transform in (T.ToSparseTensor(), T.RemoveIsolatedNodes(), T.AddSelfLoops()):
        assert transform(graph.clone()).num_nodes
    assert "review" in ids(index, MG2RAG(T.ToUndirected()(graph), method="paper"), k=35)
    none = {kind: torch.zeros(edges.num_edges, dtype=torch.bool) for kind, edges in graph.edge_items()}
    assert "mira" not in ids(index, MG2RAG(graph.edge_subgraph(none)))


def test_a_named_retriever_shares_the_graph_that_is_handed_out_later(tmp_path):
    index = film_index(tmp_path, *filler())
    early = index.retriever()
    assert index.search(QUESTION, retriever=pickle.loads(pickle.dumps(early))) == index.search(QUESTION)
    before = index.search(QUESTION, 3)
    for kind in index.graph.edge_types:
        del index.graph[kind]
    index.add(filler(), progress=False)  # changes nothing, so it is no commit
    assert early is index.retriever() and "mira" not in ids(index, early)
    assert before.subgraph().edges and before[1].chain[-2].label == "Mira Kovac"


def test_a_stage_weighs_the_links_of_a_chain_too_and_under_a_filter(index, graph):
    cites, others = ("chunk", "cites", "chunk"), set(index.ids) - {"f00"}
    graph[cites].edge_index = torch.tensor(
        [[chunk(index, "f00"), chunk(index, "film")], [0, chunk(index, "review")]]
    )
    for weight in (0.0, 1.0):
        mine = MG2RAG(graph, edge_weights=lambda space, own=weight: {cites: torch.tensor([1, own])})
        for allowed in (None, others):
            found = [hit.document_id for hit in index.search(QUESTION, 3, retriever=mine, ids=allowed)]
            assert ("review" in found) == bool(weight)


def test_training_can_follow_a_search_in_inference_mode(tmp_path):
    index = film_index(tmp_path)
    with torch.inference_mode():
        mine, batch = MG2RAG(index.graph, propagation=APPNP(3, 0.3)), index.encode([QUESTION])
        assert index.search(batch, retriever=mine)[0][0].chain
    out = mine(index.encode([QUESTION]))
    assert torch.autograd.grad(out.pagerank["chunk"].sum(), out.seeds["chunk"])[0].any()

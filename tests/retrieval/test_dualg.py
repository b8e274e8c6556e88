import json
import shutil
from functools import partial

import pytest
import torch
from fakes import FakeJoint, FakeText, fake_models, picture
from torch_geometric.nn import GATv2Conv, GINConv, SAGEConv
from toy_training import mixed_index, random_checkpoint

from mg2rag_pyg import Document, Index, Query
from mg2rag_pyg.errors import InputError, ModelError, StorageError
from mg2rag_pyg.nn import DualGNN
from mg2rag_pyg.nn.dual_graphs import FEATURES, edge_type
from mg2rag_pyg.retrieval import DualG
from mg2rag_pyg.retrieval.dualg import macro, micro, routing
from mg2rag_pyg.retrieval.dualg.checkpoint import Checkpoint, load_checkpoint, save_checkpoint
from mg2rag_pyg.settings import bundled

QUESTION = "Where was the director of the film Barica born?"
PHOTO = picture("red", "blue")
QUERIES = [
    Query(QUESTION),
    Query("red"),
    Query("zzz ?"),
    Query("", PHOTO),
    Query("Which flag in year 9?", PHOTO),
]


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    return mixed_index(tmp_path_factory.mktemp("mixed"))


@pytest.fixture(scope="module")
def trained(index, tmp_path_factory):
    return random_checkpoint(index, tmp_path_factory.mktemp("trained"))


def chunks(found):
    return [[hit.chunk for hit in hits] for hits in found]


def small(folder, *texts, **models):
    documents = [Document(str(number), text) for number, text in enumerate(texts)]
    return Index.build(documents, folder / "small", progress=False, **fake_models() | models)


def graphs_of(retriever, index, queries, **options):
    with torch.no_grad():
        return retriever.graphs(retriever.space, retriever.space.link(index.encode(queries)), **options)


def test_untrained_it_ranks_as_the_training_free_retriever(index, trained):
    free = chunks(index.search(QUERIES, 6))
    assert chunks(index.search(QUERIES, 6, retriever=DualGNN())) == free
    assert chunks(index.search(QUERIES, 6, retriever=trained)) != free


def test_neither_the_batch_nor_k_changes_the_order(index, trained):
    queries = [*QUERIES, Query("Who is Dolowson, who makes things and is not from Baricville?")]
    together = chunks(index.search(queries, 100, retriever=trained))
    assert [row[:8] for row in together] == chunks(index.search(q, 8, retriever=trained) for q in queries)


BOTH = [QUERIES[-1], Query("Barica flag", picture("green"))]


def test_the_graphs_are_disjoint_and_have_every_type_and_feature(index):
    searched = graphs_of(DualG(index.graph, DualGNN()), index, BOTH)
    for name, blocks in ("macro", macro.macro_blocks), ("micro", micro.micro_blocks):
        graph, made = getattr(searched.data, name), blocks(searched.near)
        assert graph.validate() and made.keys() == FEATURES[name].keys()
        for kind, columns in FEATURES[name].items():
            assert set(columns) - made[kind][-1].keys() <= {"linked"}  # these documents have no links
            if ends := edge_type(kind):
                (source, target), values = graph[ends].edge_index, graph[ends].edge_attr
                assert torch.equal(graph[ends[0]].batch[source], graph[ends[2]].batch[target])
            else:
                values = graph[kind].x
            assert values.isfinite().all() and values.size(1) == len(columns)


def test_the_macro_graph_reads_no_sentence_and_no_region(index):
    """But for the first ranking, which a standalone network takes from whole chunks."""
    retriever = DualG(index.graph.clone(), DualGNN())
    near = graphs_of(retriever, index, [Query("Where is the red flag of Barica from?")]).near
    before = macro.macro_blocks(near), micro.micro_blocks(near)
    for level, space in ("sentences", "text"), ("regions", "joint"):
        near.space.table(level, space).vectors.neg_()
    near.candidates.own_sentences.zero_(), near.candidates.sentence_lexical.zero_()
    near.candidates.mention_lexical.zero_()
    torch.testing.assert_close(macro.macro_blocks(near)["chunk"].x, before[0]["chunk"].x)
    for kind in "chunk__partner__chunk", "chunk__mentions__concept":
        torch.testing.assert_close(macro.macro_blocks(near)[kind].attr, before[0][kind].attr)
    for kind, feature in ("sentence", "dense_level"), ("region", "described_level"):
        assert not torch.equal(micro.micro_blocks(near)[kind].x[feature], before[1][kind].x[feature])


def test_the_micro_graph_has_all_of_a_chunks_sentences(index):
    data = graphs_of(DualG(index.graph, DualGNN()), index, [Query("The flag of Baric in year 9")]).data
    expected = index.graph.sentence_chunk.bincount()[data.query.chunk[0, :10]]
    assert torch.equal(data.micro["sentence"].slot.bincount()[:10], expected)


@pytest.mark.parametrize("conv", [None, "GATv2Conv"])
def test_padding_changes_no_score(index, tmp_path, conv):
    retriever = index.retriever(random_checkpoint(index, tmp_path, conv=conv))
    scores = [retriever.network(graphs_of(retriever, index, BOTH, padded=own).data) for own in (False, True)]
    torch.testing.assert_close(scores[0].correction, scores[1].correction, atol=1e-3, rtol=1e-3)


def test_routing_reaches_what_the_believed_chunk_leads_to(index):
    retriever = DualG(index.graph, DualGNN())
    near = graphs_of(retriever, index, [Query("a film")]).near
    names = [index.ids[document] for document in near.document[0]]
    films = [
        slot
        for slot, name in enumerate(names)
        if name.startswith("film") and f"person{name[4:]}" not in names
    ]
    assert len(films) > 1
    for slot in films[:2]:
        belief = 20.0 * (torch.arange(len(names)) == slot)[None]
        reached = near.space.chunk_document[routing.reach(retriever.base, near, belief, 2)[0]]
        assert f"person{names[slot][4:]}" in [index.ids[document] for document in reached]


def test_the_macro_network_decides_what_is_added(index, trained):
    retriever = DualG(index.graph, trained)
    found = []
    for _ in range(2):
        found.append(set(graphs_of(retriever, index, [Query("a film")]).near.chunk[0].tolist()))
        retriever.network.router.weight.data *= -20
    assert found[0] != found[1]


def test_standing_alone_it_reads_neither_pagerank_nor_chains(index, tmp_path):
    found = []
    for name, settings in ("default", {}), ("other", {"chain_link": 30, "chain_terms": 0, "link_match": 3}):
        folder = random_checkpoint(
            index, tmp_path / name, settings={"standalone": True, "retriever": settings}
        )
        found.append(graphs_of(index.retriever(folder), index, [Query(QUESTION)]).data)
    torch.testing.assert_close(found[0].macro.to_dict(), found[1].macro.to_dict())
    assert found[0].macro["chunk"].x[:, FEATURES["macro"]["chunk"].index("pagerank")].unique().numel() == 1


@pytest.mark.parametrize("conv", [GATv2Conv, SAGEConv, lambda a, b: GINConv(torch.nn.Linear(a, b))])
def test_any_layer_searches_from_memory_and_from_a_folder(index, tmp_path, conv):
    torch.manual_seed(0)
    network = DualGNN(conv=conv)
    torch.nn.init.normal_(network.fuse.weight)
    found = index.search(QUERIES, retriever=network)
    assert network.training and chunks(found) != chunks(index.search(QUERIES))
    assert all(hit.chain[-1].document_id == hit.document_id for hits in found for hit in hits)
    save_checkpoint(tmp_path, Checkpoint.of(network), network.state_dict())
    stored = tmp_path
    if conv not in (GATv2Conv, SAGEConv):
        with pytest.raises(ModelError, match="pass it as `network`"):
            index.retriever(tmp_path)
        stored = DualG(index.graph, tmp_path, network=DualGNN(conv=conv))
    assert chunks(index.search(QUERIES, retriever=stored)) == chunks(found)
    torch.nn.init.zeros_(network.fuse.weight)
    assert chunks(index.search(QUERIES, 6, retriever=network)) == chunks(index.search(QUERIES, 6))


@pytest.mark.parametrize(
    ("conv", "options", "reads_edges"),
    [
        ("GINEConv", {}, True),
        ("GatedGraphConv", {"num_layers": 1}, False),
        (GATv2Conv, {"heads": 3}, True),
        (partial(GATv2Conv, heads=2), {}, True),
        (lambda a, b: GATv2Conv(a, b), {}, False),
    ],
)
def test_layers_with_other_arguments_and_widths_fit(index, conv, options, reads_edges):
    network = DualGNN(conv, options)
    torch.nn.init.normal_(network.fuse.weight)
    assert network.networks["macro"].convs[0].reads_edges == reads_edges
    assert index.search(QUESTION, retriever=network)[0].score != 0


@pytest.mark.parametrize(
    ("conv", "options", "message"),
    [("APPNP", {}, "'K'"), ("GCNConv", {"heads": 2}, "heads"), (SAGEConv(32, 32), {}, "pass the class")],
)
def test_a_layer_that_cannot_be_made_is_named(conv, options, message):
    with pytest.raises(InputError, match=message):
        DualGNN(conv, options)


def test_features_are_matched_by_name(index, trained, tmp_path):
    checkpoint, network = load_checkpoint(trained)
    weights, features = network.state_dict(), json.loads(checkpoint.model_dump_json())["features"]
    features["macro"]["chunk"].reverse()
    weights["networks.macro.first.chunk.weight"] = weights["networks.macro.first.chunk.weight"].flip(1)
    save_checkpoint(tmp_path, Checkpoint.parse(checkpoint.model_dump() | {"features": features}), weights)
    assert chunks(index.search(QUERIES, retriever=tmp_path)) == chunks(
        index.search(QUERIES, retriever=trained)
    )


@pytest.mark.parametrize("graphs", [["macro", "micro"], ["macro"], ["micro"]])
def test_chains_end_in_their_hit_and_keep_to_the_filter(index, tmp_path, graphs):
    ids = {"film-Baric", "person-Baric", "review-Dolow", "Baric", "Barow"}
    checkpoint = random_checkpoint(index, tmp_path, graphs=graphs)
    found = index.search(QUERIES, 50, retriever=checkpoint, ids=ids)
    for hit in (hit for hits in found for hit in hits):
        assert (hit.chain[-1].kind, hit.chain[-1].document_id) == ("chunk", hit.document_id)
        assert {step.document_id for step in hit.chain} <= {*ids, None}
    assert all(hits.subgraph().nodes[0].rank == 0 for hits in found)
    assert index.search(QUERIES, retriever=checkpoint, ids=[]) == [[]] * len(QUERIES)


@pytest.mark.parametrize(
    ("graph", "steps"),
    [
        ("macro", ["Barica", "Baricson", "Baricson"]),
        ("micro", ["Barica", "It is by Baricson.", "Baricson", "Baricson makes things.", "Baricson"]),
    ],
)
def test_a_second_hop_is_decoded_from_the_nodes_that_the_network_has(index, graph, steps):
    ids = [id for id in index.ids if not id.startswith("review")]
    torch.manual_seed(0)
    hits = index.search(QUESTION, 40, retriever=DualGNN(graphs=[graph]), ids=ids)
    chain = next(hit.chain for hit in hits if hit.document_id == "person-Baric")
    assert [step.label for step in chain][-len(steps) + 1 :] == steps[1:]
    assert chain[0].label == steps[0] and any(step.kind == "sentence" for step in chain) == (graph == "micro")


def test_it_works_on_other_documents_and_as_they_are_added(trained, tmp_path):
    index = small(tmp_path, "just words", joint=FakeJoint("unused"))
    assert [hit.document_id for hit in index.search("anything", retriever=trained)] == ["0"]
    index.add([Document("new", "Barica is a film.")])
    assert [hit.document_id for hit in index.search(QUESTION, retriever=trained, ids=["new"])] == ["new"]
    index.remove(index.ids)
    assert index.search(QUESTION, retriever=trained) == []


def test_other_encoders_are_refused_even_at_equal_width(trained, tmp_path):
    with pytest.raises(ModelError, match=r"checkpoint .* text model fake-text .* not with other"):
        small(tmp_path, "words", text=FakeText("other")).search("words", retriever=trained)
    with pytest.raises(ModelError, match="joint model fake-joint"):
        mixed_index(tmp_path / "mixed", joint=FakeJoint("other")).search("words", retriever=trained)


def test_a_text_checkpoint_searches_text_beside_images_but_not_photos(index, tmp_path):
    checkpoint = random_checkpoint(small(tmp_path, "words"), tmp_path / "checkpoint")
    assert len(index.search("red", 3, retriever=checkpoint)) == 3
    with pytest.raises(ModelError, match="trained on text alone"):
        index.search(Query("", PHOTO), retriever=checkpoint)


def edit(**changes):
    return lambda data: json.dumps(json.loads(data) | changes).encode()


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("config.json", lambda data: data[:40], "damaged"),
        ("config.json", lambda data: b"[]", "damaged"),
        ("config.json", edit(format=99), "format 99"),
        ("config.json", edit(network={"width": 8}), "damaged"),
        ("config.json", edit(network={"conv": "system"}), "not a layer of torch_geometric"),
        ("config.json", lambda data: data.replace(b'"own_terms"', b'"mood"'), "no feature 'mood' of chunk"),
        ("config.json", edit(format=1), "damaged"),
        ("config.json", edit(encoders={"text": {}}), "encoders.text.name"),
        ("model.safetensors", lambda data: data[:-9], "damaged"),
        ("model.safetensors", lambda data: data[:-4] + b"\xff" * 4, "not finite"),
    ],
)
def test_a_damaged_checkpoint_is_named(index, trained, tmp_path, file, change, message):
    copy = shutil.copytree(trained, tmp_path / "copy")
    (copy / file).write_bytes(change((copy / file).read_bytes()))
    with pytest.raises(StorageError, match=message):
        index.retriever(copy)


def test_what_is_not_a_checkpoint_is_refused(index, tmp_path):
    with pytest.raises(StorageError, match="not a finished checkpoint"):
        index.retriever(tmp_path)
    with pytest.raises(InputError, match="nowhere"):
        index.retriever("nowhere")
    with pytest.raises(InputError, match="load_from_checkpoint"):
        index.retriever(tmp_path / "epoch=0.ckpt")


def test_the_bundled_checkpoint_is_small_and_knows_its_encoders(index):
    folder = bundled("models") / "dualg"
    assert sum(file.stat().st_size for file in folder.iterdir()) < 5e6
    assert load_checkpoint(folder)[1].fuse.weight.any()
    with pytest.raises(ModelError, match="e5-small-v2"):
        index.retriever("dualg")


def test_a_photos_chain_says_what_it_resembles(index, tmp_path):
    for retriever in ("mg2rag", random_checkpoint(index, tmp_path, trained=False)):
        [hit] = index.search(Query("", PHOTO), 1, retriever=retriever)
        assert hit.chain[0].kind in ("image", "region", "entity", "sentence")

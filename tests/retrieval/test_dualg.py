import json
import shutil

import pytest
import torch
from fakes import FakeJoint, FakeText, fake_models, picture
from toy_training import mixed_index, random_checkpoint

from mg2rag_pyg import Document, Index, Query
from mg2rag_pyg.errors import InputError, ModelError, StorageError
from mg2rag_pyg.retrieval.dualg.checkpoint import load_checkpoint
from mg2rag_pyg.retrieval.dualg.query_graphs import SCHEMAS, query_graphs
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


@pytest.mark.parametrize("k", [5, 1000])
def test_untrained_it_ranks_as_the_training_free_retriever(index, trained, tmp_path, k):
    free = index.search(QUERIES, k)
    untrained = index.search(QUERIES, k, retriever=random_checkpoint(index, tmp_path, trained=False))
    assert [[(h.chunk, h.score) for h in hits] for hits in untrained] == [
        [(h.chunk, h.score) for h in hits] for hits in free
    ]
    assert chunks(index.search(QUERIES, k, retriever=trained)) != chunks(free)


def test_neither_the_batch_nor_k_changes_the_order(index, trained):
    queries = [*QUERIES, Query("Who is Dolowson, who makes things and is not from Baricville?")]
    together = chunks(index.search(queries, 100, retriever=trained))
    assert [row[:8] for row in together] == chunks(index.search(q, 8, retriever=trained) for q in queries)


def test_the_graphs_are_disjoint_and_use_every_kind_of_node_and_edge(index):
    base, batch = (
        index.retriever("mg2rag"),
        index.encode([QUERIES[-1], Query("Barica flag", picture("green"))]),
    )
    data = query_graphs(base, base.space, base.space.link(batch), (96, 64)).data
    assert data.num_nodes < 400
    kinds = {"macro": ["chunk", "concept", "image"], "micro": ["sentence", "phrase", "term", "region"]}
    for name, schema in SCHEMAS.items():
        nodes, edges = data[name], data[name, "to", name]
        assert nodes.x.isfinite().all() and edges.edge_attr.isfinite().all()
        assert torch.equal(*nodes.batch[edges.edge_index])
        assert nodes.x[:, [schema.nodes.index(kind) for kind in kinds[name]]].any(0).all()
        assert edges.edge_attr[:, [i for i, kind in enumerate(schema.edges) if ">" in kind]].any(0).all()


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


def test_a_second_hop_is_decoded_from_the_activations(index, tmp_path):
    ids = [id for id in index.ids if not id.startswith("review")]
    hits = index.search(QUESTION, 40, retriever=random_checkpoint(index, tmp_path, trained=False), ids=ids)
    chain = next(hit.chain for hit in hits if hit.document_id == "person-Baric")
    assert [step.label for step in chain] == ["Barica", "It is by Baricson.", "Baricson", "Baricson"]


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

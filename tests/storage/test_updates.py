"""A living index: adding, replacing and removing."""

import tempfile
from dataclasses import replace
from pathlib import Path

import pytest
from corpus import DOCUMENTS, RETRIEVERS, build, contents, rankings, reopen
from fakes import COLOURS, FakeJoint, FakeText, fake_models, picture
from hypothesis import seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from mg2rag_pyg import Document, Index, Query, cli
from mg2rag_pyg.errors import InputError, ModelError
from mg2rag_pyg.storage import segments, update
from mg2rag_pyg.storage.plan import Changes

NAMES = ["Ada Lovelace", "Charles Babbage", "London", "Flag", "東京"]
SENTENCES = st.builds("{} saw a {} flag in {}.".format, *map(st.sampled_from, (NAMES, list(COLOURS), NAMES)))
IDS = st.sampled_from("abcd")
ANY_DOCUMENT = st.builds(
    Document,
    IDS,
    st.lists(SENTENCES, max_size=12).map(" ".join),
    st.sampled_from(["", *NAMES]),
    st.lists(st.sampled_from(list(COLOURS)).map(picture), max_size=1),
    st.dictionaries(st.just("n"), st.integers(0, 2)),
)


@pytest.mark.parametrize("recent", [1, update.RECENT])
def test_any_history_ranks_as_a_fresh_build(tmp_path, monkeypatch, recent):
    monkeypatch.setattr(update, "RECENT", recent)
    monkeypatch.setattr(segments, "BLOCK", 2)

    class History(RuleBasedStateMachine):
        @initialize()
        def start(self):
            self.folder = Path(tempfile.mkdtemp(dir=tmp_path))
            self.documents = {"a": Document("a", "Ada Lovelace saw London.")}
            self.index = build(self.documents.values(), self.folder / "index")

        @rule(documents=st.lists(ANY_DOCUMENT, min_size=1, max_size=3, unique_by=lambda d: d.id))
        def upsert(self, documents):
            self.index.add(documents, progress=False)
            self.documents.update({document.id: document for document in documents})

        @rule(document=ANY_DOCUMENT)
        def add(self, document):
            self.upsert([replace(document, id=f"{document.id}{len(self.documents)}")])

        @rule(document=ANY_DOCUMENT)
        def prune(self, document):
            self.index = build([document], self.index.path, prune=True)
            self.documents = {document.id: document}

        @rule(id=IDS)
        def remove(self, id):
            if self.documents.pop(id, None):
                self.index.remove(id)

        @invariant()
        def equals_a_fresh_build(self):
            index = reopen(self.index.path)
            assert index.ids == self.index.ids == sorted(self.documents)
            if self.documents:
                fresh = build(reversed(self.documents.values()), tempfile.mkdtemp(dir=self.folder))
                assert index.info() == fresh.info()
                assert rankings(index) == rankings(fresh)

    options = settings(max_examples=4, stateful_step_count=8, deadline=None, database=None)
    run_state_machine_as_test(seed(0)(History), settings=options)


def test_the_first_image_arrives_and_the_last_leaves(tmp_path):
    index, plain = build(DOCUMENTS[:2], tmp_path / "index"), build(DOCUMENTS[:2], tmp_path / "plain")
    assert not index.models.joint.seen
    index.add(DOCUMENTS[2:], progress=False)
    assert contents(index.path) == contents(build(DOCUMENTS, tmp_path / "full").path)
    assert index.search(Query(image=picture("green")))[0].document_id == "lawn"
    index.remove(["flag", "lawn"])
    assert rankings(index) == rankings(plain)
    with pytest.raises(InputError, match="cannot be searched by photo"):
        index.search(Query(image=picture("green")))


def test_an_emptied_index_searches_and_fills_again(tmp_path):
    index = build(DOCUMENTS, tmp_path)
    before = contents(tmp_path)
    index.remove(index.ids)
    assert all(reopen(tmp_path).search("Ada", retriever=name) == [] for name in RETRIEVERS)
    index.add(DOCUMENTS, progress=False)
    assert contents(tmp_path) == before


def test_unchanged_documents_reach_no_model(tmp_path):
    build(DOCUMENTS, tmp_path)
    models = fake_models()
    relabelled = replace(DOCUMENTS[3], metadata={"n": 9}, source="moved.md")
    edited, new = replace(DOCUMENTS[1], text="He lived in Dorset."), Document("new", "Dorset is a county.")
    index = build([DOCUMENTS[0], edited, DOCUMENTS[2], relabelled, new], tmp_path, **models)
    assert index.changes == Changes(added=1, replaced=2, unchanged=2)
    assert all("Dorset" in text for text in models["text"].seen)
    assert not any(isinstance(seen, tuple) or "Kew" in seen for seen in models["joint"].seen)
    assert index.search("lawn", where={"n": 9})[0].position.source == "moved.md"


def test_removed_text_and_images_leave_the_disk(tmp_path):
    twin = replace(DOCUMENTS[2], id="twin")
    index = build([*DOCUMENTS, twin], tmp_path)
    assert any(b"Kew" in data for data in contents(tmp_path).values())
    index.remove(["lawn", "flag"])
    assert not any(b"Kew" in data for data in contents(tmp_path).values())
    (hit,) = index.search("flag", ids="twin")  # it outlives its twin
    assert list(tmp_path.glob("images/*")) == [hit.images[0].path]


def test_an_unknown_id_removes_nothing(tmp_path):
    index = build(DOCUMENTS, tmp_path)
    with pytest.raises(InputError, match="no document with the id 'nope'"):
        index.remove(["ada", "nope"])
    assert len(reopen(tmp_path)) == 4


def test_two_holders_do_not_undo_each_other(tmp_path):
    first, second = build(DOCUMENTS[:1], tmp_path), reopen(tmp_path)
    first.add(DOCUMENTS[1], progress=False)
    second.add(DOCUMENTS[2], progress=False)
    assert second.ids == ["ada", "babbage", "flag"]


@pytest.mark.parametrize("retriever", RETRIEVERS)
def test_filters_apply_before_the_top_k(tmp_path, retriever):
    crowd = [Document(f"c{n}", f"London fog {n}.", "London") for n in range(60)]
    index = build([*crowd, DOCUMENTS[1], replace(DOCUMENTS[2], images=())], tmp_path)

    def found(k, **options):
        return {hit.document_id for hit in index.search("London fog", k, retriever=retriever, **options)}

    assert not found(2) & {"babbage", "flag"}
    assert found(2, where={"n": 2}) == {"babbage", "flag"}
    assert found(1, ids=["flag"]) == found(5, ids=["flag", "c1"], where={"n": 2}) == {"flag"}
    assert found(5, ids=[]) == set()


@pytest.mark.parametrize("other", [{"text": FakeText("other")}, {"joint": FakeJoint("other")}])
def test_another_model_of_equal_width_is_refused(tmp_path, other):
    build(DOCUMENTS, tmp_path)
    before = contents(tmp_path)
    for attempt in (lambda: reopen(tmp_path, **other), lambda: build(DOCUMENTS, tmp_path, **other)):
        with pytest.raises(ModelError, match=r"model fake-.*not with other"):
            attempt()
    assert contents(tmp_path) == before


@pytest.mark.parametrize("config", [{"text": "org/other"}, {"chunk_tokens": 50}, {"joint": None}])
def test_another_config_is_refused_though_no_model_would_load(tmp_path, fake_defaults, config):
    Index.build(DOCUMENTS, tmp_path, progress=False)
    with pytest.raises(ModelError, match=f"built with {next(iter(config))}"):
        Index.build(DOCUMENTS, tmp_path, config=config, progress=False)


def test_an_own_model_must_be_passed_again(tmp_path):
    build(DOCUMENTS, tmp_path)
    with pytest.raises(ModelError, match="pass it as `text=`"):
        Index.open(tmp_path).search("Ada")
    assert Index.open(tmp_path).remove("ada").removed == 1


def test_prune_spares_a_file_that_failed_to_read(tmp_path, fake_defaults, capsys):
    (source := tmp_path / "docs").mkdir()
    (source / "gone.txt").write_text("Soon gone.")
    (source / "kept.txt").write_text("Still here.")
    (source / "rows.jsonl").write_text('{"_id": "row", "text": "A record."}\n')
    out = source / "index"  # inside the source, which must not then read it
    command = ["index", str(source), "--out", str(out)]
    assert cli.main(command) == 0
    (source / "gone.txt").unlink()
    (source / "rows.jsonl").write_text('{"_id": "row", "te')
    assert cli.main(command) == 0
    assert Index.open(out).ids == ["docs/gone.txt", "docs/kept.txt", "row"]
    assert cli.main([*command, "--prune"]) == 0
    assert Index.open(out).ids == ["docs/kept.txt", "row"]
    assert cli.main(["remove", str(out), "row"]) == 0
    printed = capsys.readouterr()
    assert "2 documents (1 unchanged, 1 removed, 1 skipped)" in printed.out
    assert "skipped docs/rows.jsonl" in printed.err
    assert Index.open(out).ids == ["docs/kept.txt"]

"""An index that counts as large: what its commits store for searches, and how searches do without."""

import os
import pickle
import random
import sys
from contextlib import suppress

import pytest
import torch
from corpus import build, reopen
from fakes import COLOURS, picture

from mg2rag_pyg import Document, Query
from mg2rag_pyg.errors import StorageError
from mg2rag_pyg.nn import vectors
from mg2rag_pyg.nn.approximate import ApproximateIndex
from mg2rag_pyg.retrieval import MG2RAG, search
from mg2rag_pyg.retrieval.lookup import bm25, shelf, space
from mg2rag_pyg.retrieval.mg2rag import propagation
from mg2rag_pyg.storage import row_reader

NAMES = [f"Name{n}" for n in range(200)]


def sentence(rng):
    return f"{rng.choice(NAMES)} met {rng.choice(NAMES)} at place{rng.randrange(30)}."


def documents(names):
    return [Document(name, f"{sentence(rng := random.Random(name))} {sentence(rng)}", name) for name in names]


QUESTIONS = [sentence(random.Random(seed)) for seed in range(6)]


def ranked(index, **options):
    return [[(hit.document_id, hit.chain) for hit in hits] for hits in index.search(QUESTIONS, 5, **options)]


def files(folder):
    return {path.name for path in folder.glob("search/*")}


@pytest.fixture(autouse=True)
def as_if_large(monkeypatch):
    monkeypatch.setattr(vectors, "APPROXIMATE_FROM", 150)


@pytest.fixture
def folder(tmp_path):
    build(documents(NAMES), tmp_path / "index", device="cpu").close()
    return tmp_path / "index"


def test_a_search_maps_what_the_commit_stored_and_writes_nothing(folder, monkeypatch):
    before, asked, candidates = files(folder), [], ApproximateIndex.candidates
    with monkeypatch.context() as patch:
        patch.setattr(shelf.Shelf, "files", [])
        expected = ranked(reopen(folder, device="cpu"))
    for module, name in (
        (propagation, "flat_edges"),
        (space, "most_useful_first"),
        (space, "name_dictionary"),
        (search, "find_originals"),
        (ApproximateIndex, "follow"),
    ):
        monkeypatch.setattr(module, name, lambda *_, name=name: pytest.fail(f"{name} was called"))
    monkeypatch.setattr(ApproximateIndex, "candidates", lambda *own: asked.append(1) or candidates(*own))
    assert ranked(reopen(folder, device="cpu")) == expected
    assert len(asked) >= 2 and files(folder) == before


@pytest.mark.parametrize("colours", [COLOURS, ()])
def test_a_photo_search_builds_no_table_either(tmp_path, monkeypatch, colours):
    pictured = [Document(own, f"A {own} flag.", own.title(), [picture(own)]) for own in colours]
    build([*documents(NAMES), *pictured], tmp_path, device="cpu", config={"photo_search": "always"}).close()

    def found():
        queries = [Query(image=picture("red")), Query("Which flag?", picture("blue")), Query("a red flag")]
        results = reopen(tmp_path, device="cpu", approximate=False).search(queries, 3)
        return [[(hit.document_id, hit.score) for hit in hits] for hits in results]

    with monkeypatch.context() as patch:
        patch.setattr(shelf.Shelf, "files", [])
        expected = found()
    tensors = shelf.Shelf.tensors
    monkeypatch.setattr(
        shelf.Shelf, "tensors", lambda self, name, _: tensors(self, name, lambda: pytest.fail(name))
    )
    assert found() == expected


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere the mapping is read")
def test_a_huge_table_is_read_from_its_file_for_as_long_as_it_is_unedited(folder, monkeypatch):
    expected, reads, pread = ranked(reopen(folder, device="cpu")), [], os.pread
    monkeypatch.setattr(row_reader, "HUGE", 1)
    monkeypatch.setattr(os, "pread", lambda *own: reads.append(1) or pread(*own))
    index, late = reopen(folder, device="cpu"), reopen(folder, device="cpu")
    assert ranked(index) == expected and reads
    reopen(folder, device="cpu").remove(NAMES[0])  # deletes the file
    assert ranked(index) == expected and len(ranked(late)) == len(expected)

    index.graph.sentence_x.neg_()
    table, query = index.retriever().space.table("sentences", "text"), index.graph.sentence_x[:1].float()
    assert table.score(query, torch.tensor([[0]])) > 0.99


def test_a_history_ranks_as_a_fresh_build_and_leaves_no_earlier_file(folder, tmp_path):
    index, before = reopen(folder, device="cpu"), files(folder)
    index.add(documents(["Extra"]), progress=False)
    index.remove(NAMES[:3])
    assert len(files(folder)) == len(before) and not files(folder) & before
    fresh = build(documents([*NAMES[3:], "Extra"]), tmp_path / "fresh", device="cpu")
    for options in ({}, {"ids": NAMES[20:]}, {"ids": NAMES[50:60]}):
        assert ranked(index, **options) == ranked(fresh, **options)
    index.remove(NAMES[3:150])
    assert not (folder / "search").exists()


def test_edits_settings_and_changed_code_get_tables_of_their_own(folder, monkeypatch):
    def variants():
        index = reopen(folder, device="cpu")
        found = [ranked(index, retriever={"about_edges": 0.1})]
        graph = index.graph.clone()
        graph["multimodal", "contextual", "chunk"].edge_weight[::2] = 0
        graph["chunk"].x = graph["chunk"].x.roll(7, 0)
        return [*found, ranked(index, retriever=MG2RAG(graph))]

    with monkeypatch.context() as patch:
        patch.setattr(shelf.Shelf, "files", [])
        expected = variants()
    assert variants() == expected

    monkeypatch.setattr(shelf, "_code", lambda: "changed")
    monkeypatch.setattr(shelf, "_mapped", None)
    assert ranked(reopen(folder, device="cpu"))


def test_damaged_files_are_passed_over_and_the_next_update_replaces_them(folder):
    expected, before = ranked(reopen(folder, device="cpu")), files(folder)
    for path in folder.glob("search/*"):
        content = path.read_bytes()
        path.unlink()
        path.write_bytes(content[:-40] + bytes([0x7F] * 40))
    index = reopen(folder, device="cpu")
    assert ranked(index) == expected
    index.add([], progress=False)
    assert files(folder) == before and len(shelf.Shelf(folder).files) == len(before)


@pytest.mark.parametrize("fault", [OSError("No space left on device"), KeyboardInterrupt()])
def test_a_failure_to_store_loses_nothing_and_keeps_nothing_removed(folder, monkeypatch, fault):
    def fail(*_):
        raise fault

    index, before = reopen(folder, device="cpu"), files(folder)
    monkeypatch.setattr(shelf.Stocking, "stock_approximate", fail)
    for change, left in ((lambda: index.add([]), before), (lambda: index.remove(NAMES[0]), set())):
        with suppress(KeyboardInterrupt):
            change()
        assert files(folder) == left
    assert len(reopen(folder)) == len(NAMES) - 1 and ranked(index)


def test_a_linked_folder_is_not_written_through(folder, tmp_path):
    (folder / "search").rename(tmp_path / "elsewhere")
    (folder / "search").symlink_to(tmp_path / "elsewhere")
    before = files(folder)
    with pytest.raises(StorageError, match="is a link"):
        reopen(folder, device="cpu").remove(NAMES[0])
    assert files(folder) == before


@pytest.mark.parametrize("retriever", ["bm25", "mg2rag"])
@pytest.mark.parametrize("ids", [None, NAMES[::3]])
def test_bm25_over_touched_postings_is_bm25_over_all_chunks(folder, monkeypatch, retriever, ids):
    def scored():
        found = reopen(folder, device="cpu").search(
            [*QUESTIONS, "met", "zzz"], 4, retriever=retriever, ids=ids
        )
        return [[(hit.chunk, hit.score) for hit in hits] for hits in found]

    expected = scored()
    monkeypatch.setattr(bm25, "ALL_CHUNKS", 0)
    assert scored() == expected


@pytest.mark.parametrize(("large_from", "approximate"), [(150, False), (10**6, None), (10**6, True)])
def test_approximate_search_can_be_forced_off_and_on(tmp_path, monkeypatch, large_from, approximate):
    monkeypatch.setattr(vectors, "APPROXIMATE_FROM", large_from)
    build(documents(NAMES), tmp_path, device="cpu")
    asked, candidates = [], ApproximateIndex.candidates
    monkeypatch.setattr(ApproximateIndex, "candidates", lambda *own: asked.append(1) or candidates(*own))
    index = pickle.loads(pickle.dumps(reopen(tmp_path, device="cpu", approximate=approximate)))
    assert ranked(index) == ranked(index, retriever=MG2RAG(index.graph.clone()))
    assert len(asked) == (4 if approximate else 0)  # twice for hits, and twice for their chains


def test_retrievers_with_the_same_weights_share_one_graph(folder):
    index = reopen(folder, device="cpu")
    one, same, other = map(index.retriever, ("mg2rag", {"damping": 0.5}, {"about_edges": 2}))
    assert one.weighted(one.space) is same.weighted(same.space) is not other.weighted(other.space)

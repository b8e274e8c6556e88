"""How long an index holds its files: closing, pickling, later commits, and Windows' rule on mapped files."""

import ctypes
import gc
import os
import pickle
from dataclasses import replace
from pathlib import Path

import pytest
from corpus import DOCUMENTS, build, contents, rankings, reopen
from fakes import FakeText, picture

from mg2rag_pyg import Document, cli
from mg2rag_pyg.display.page import render
from mg2rag_pyg.errors import StorageError
from mg2rag_pyg.graph.columns import Items
from mg2rag_pyg.storage import update

MAPS = Path("/proc/self/maps")


def mapped(folder):
    """The files in `folder` that this process maps, deleted ones included."""
    if not MAPS.exists():
        pytest.skip("needs /proc")
    paths = (line.split(maxsplit=5)[-1] for line in MAPS.read_text().splitlines())
    return {path for path in paths if path.startswith(str(folder))}


@pytest.fixture
def no_collector():
    gc.disable()
    yield
    gc.enable()


@pytest.fixture
def windows(monkeypatch, tmp_path, no_collector):
    """A mapped file can be neither deleted, replaced nor renamed."""
    mapped(tmp_path)

    def guarded(function):
        def call(*paths, **options):
            folder = f"/proc/self/fd/{options['dir_fd']}" if options.get("dir_fd") else ""
            for path in paths:
                if os.path.realpath(Path(folder, path)) in mapped(tmp_path):
                    raise PermissionError(13, "The file is being used by another process", str(path))
            return function(*paths, **options)

        return call

    for name in ("replace", "rename", "unlink", "remove"):
        monkeypatch.setattr(os, name, guarded(getattr(os, name)))


def on_disk(word, folder):
    return any(word.encode() in data for data in contents(folder).values())


def test_a_commit_and_close_release_the_files_at_once(tmp_path, no_collector):
    with build(DOCUMENTS, tmp_path) as index:
        rankings(index)
        assert index.graph and index.search("flag", where={"n": 2}, ids=["flag"])[0].chain
        index.remove("ada")
        assert mapped(tmp_path) and not any(path.endswith("(deleted)") for path in mapped(tmp_path))
    assert not mapped(tmp_path) and "closed" in repr(index)
    index.close()
    for use in (len, lambda index: index.search("flag"), lambda index: index.add(DOCUMENTS)):
        with pytest.raises(StorageError, match="closed"):
            use(index)


def test_an_index_pickles_as_its_path(tmp_path):
    index = build(DOCUMENTS, tmp_path)
    index.models.text.seen.clear()
    index.models.joint.seen.clear()
    data = pickle.dumps(index)
    assert b"Lovelace" not in data
    assert rankings(pickle.loads(data)) == rankings(index)


def test_a_write_to_a_view_spares_the_file(tmp_path):
    rows, before = build(DOCUMENTS, tmp_path).searcher.snapshot.rows, contents(tmp_path)
    ctypes.memset(Items.of(rows, "chunks_text").values.buffers()[1].address, 0, 16)
    assert contents(tmp_path) == before


def test_an_open_index_goes_on_without_a_replaced_picture(tmp_path):
    index = build(DOCUMENTS, tmp_path)
    reopen(tmp_path).add(replace(DOCUMENTS[2], images=[picture("yellow")]), progress=False)
    hits = index.search("red flag on the lawn")
    assert {hit.document_id for hit in hits if hit.images} == {"lawn"}
    assert "flag flies" in render(hits)


def test_updates_under_windows_rule(tmp_path, windows):
    index = build(DOCUMENTS, tmp_path)
    rankings(index)
    assert index.add(replace(DOCUMENTS[0], metadata={"n": 7}), progress=False).replaced == 1
    index.remove("lawn")
    assert not on_disk("Kew", tmp_path) and not (tmp_path / ".mg2rag-pending").exists()


def test_windows_deletes_a_readers_commit_when_it_closes(tmp_path, windows):
    reader = build(DOCUMENTS, tmp_path)
    with reopen(tmp_path) as writer, pytest.warns(UserWarning, match="in use"):
        writer.remove("lawn")
        writer.add(DOCUMENTS[3], progress=False)  # the very files that the reader maps
        writer.remove("lawn")
    assert reader.search("lawn")[0].document_id == "lawn"
    reader.close()
    assert not on_disk("Kew", tmp_path)


def test_resuming_under_windows_rule(tmp_path, windows, monkeypatch):
    class Interrupted(FakeText):
        def encode(self, texts, query=False):
            if any("Last" in text for text in texts):
                raise KeyboardInterrupt
            return super().encode(texts, query)

    monkeypatch.setattr(update, "window_size", lambda device: 1)
    documents = [Document("a", "First."), Document("b", "Last and longest.")]
    with pytest.raises(KeyboardInterrupt):
        build(documents, tmp_path, text=Interrupted())
    assert len(build(documents, tmp_path)) == 2 and not (tmp_path / ".mg2rag-pending").exists()


def test_the_demo_clears_up_under_windows_rule(tmp_path, windows, fake_defaults, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    assert cli.main(["demo"]) == 0
    assert not list(tmp_path.glob("tmp*"))

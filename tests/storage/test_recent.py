"""Small additions to a large index wait in a file of their own, until a search merges them."""

import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import pytest
from corpus import DOCUMENTS, build, contents, rankings, reopen
from fakes import FakeText, picture

from mg2rag_pyg import Document, cli
from mg2rag_pyg.errors import StorageError
from mg2rag_pyg.storage import update, writer

NEW = [
    Document("byron", "Lord Byron was the father of Ada Lovelace.", "Lord Byron"),
    Document("aa", "A yellow flag of Dorset.", images=[picture("yellow")]),
]


@pytest.fixture
def index(tmp_path, monkeypatch):
    """With both of `NEW` recent."""
    monkeypatch.setattr(update, "RECENT", 2)
    index = build(DOCUMENTS, tmp_path / "index")
    for document in NEW:
        index.add(document, progress=False)
    return index


@pytest.fixture
def fresh(tmp_path):
    return build([*DOCUMENTS, *NEW], tmp_path / "fresh")


def has_recent(index):
    return any(index.path.glob("recent-*"))


def test_additions_rewrite_nothing_and_a_search_merges_them(index, fresh, tmp_path):
    untouched = contents(build(DOCUMENTS, tmp_path / "before").path)
    del untouched["mg2rag.json"]
    assert len(index) == len(reopen(index.path)) == 6
    assert untouched.items() < contents(index.path).items() and has_recent(index)
    assert rankings(reopen(index.path)) == rankings(fresh)
    assert contents(index.path) == contents(fresh.path)


def test_a_recent_document_is_known_and_one_too_many_is_merged(index, tmp_path):
    before = contents(index.path)
    assert build(NEW, index.path, text=(text := FakeText())).changes.unchanged == 2
    assert not text.seen and contents(index.path) == before
    index.add(third := Document("third", "One more."), progress=False)
    assert contents(index.path) == contents(build([*DOCUMENTS, *NEW, third], tmp_path / "fresh").path)


@pytest.mark.parametrize("change", ["remove", "replace"])
def test_recent_text_and_images_leave_the_disk(index, change):
    index.remove("aa") if change == "remove" else index.add(Document("aa", "Other."), progress=False)
    assert not any(b"Dorset" in data for data in contents(index.path).values())
    assert len(list(index.path.glob("images/*"))) == 2 and "byron" in index.ids


def test_a_reader_takes_over_the_merge_of_another(index, fresh, monkeypatch):
    rankings(reopen(index.path))
    monkeypatch.delattr(writer.Writer, "commit")
    assert rankings(index) == rankings(fresh)


@pytest.mark.parametrize("obstacle", ["read-only", "a writer", "a later commit"])
def test_a_reader_that_cannot_commit_merges_for_itself(index, fresh, tmp_path, monkeypatch, obstacle):
    (temporary := tmp_path / "temporary").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(temporary))

    def refuse(*arguments, **options):
        raise PermissionError("read-only file system")

    if obstacle == "a later commit":
        reopen(index.path).remove("byron")
    before = contents(index.path)
    if obstacle == "read-only":
        monkeypatch.setattr(writer.FileLock, "acquire", refuse)
    elif obstacle == "a writer":
        with writer.open_writer(index.path):
            index.search("flag")
    assert rankings(index) == rankings(fresh)
    assert index.search("yellow flag")[0].images[0].path.parent.parent == index.path
    assert contents(index.path) == before and not any(temporary.iterdir())


def test_a_writer_waits_for_a_merging_reader(index, monkeypatch):
    merging, waiting, commit = threading.Event(), threading.Event(), writer.Writer.commit
    acquire = writer.FileLock.acquire

    def slow_commit(*arguments):
        merging.set()
        assert waiting.wait(60)
        commit(*arguments)

    def noted(lock, *arguments, **options):
        if merging.is_set() and lock.lock_file.endswith("merging"):
            waiting.set()
        return acquire(lock, *arguments, **options)

    monkeypatch.setattr(writer.Writer, "commit", slow_commit)
    monkeypatch.setattr(writer.FileLock, "acquire", noted)
    with ThreadPoolExecutor(1) as pool:
        reading = pool.submit(reopen(index.path).search, "Lord Byron")
        assert merging.wait(60)
        assert index.remove("lawn").removed == 1
        assert reading.result()[0].document_id == "byron"
    assert reopen(index.path).ids == ["aa", "ada", "babbage", "byron", "flag"]


def test_a_search_in_the_middle_of_an_addition_costs_no_file(tmp_path, monkeypatch):
    monkeypatch.setattr(update, "RECENT", 2)
    index = build(DOCUMENTS, tmp_path)
    show = index._show
    monkeypatch.setattr(index, "_show", lambda snapshot: (show(snapshot), index.search("flag")))
    index.add(NEW[0], progress=False)
    assert reopen(tmp_path).search("Lord Byron")[0].document_id == "byron"


def test_a_merge_leaves_an_interrupted_runs_work(index, monkeypatch):
    late = Document("late", "A red lawn.", images=[picture("red", "green")])
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(update, "_commit", Mock(side_effect=KeyboardInterrupt))
        index.add(late, progress=False)
    index.search("flag")
    resumed = build([late], index.path, text=(text := FakeText()))
    assert not text.seen and resumed.search("red lawn", ids="late")[0].images


def test_a_damaged_recent_file_is_named(index):
    (path,) = index.path.glob("recent-*")
    path.write_bytes(path.read_bytes().replace(b"Dorset", b"Dorsey"))
    with pytest.raises(StorageError, match=f"{path.name} is truncated or corrupt"):
        reopen(index.path)
    assert cli.main(["info", str(index.path)]) == 1


def test_a_search_does_not_bring_a_deleted_folder_back(index):
    shutil.rmtree(index.path)
    assert index.search("Lord Byron")[0].document_id == "byron"
    assert not index.path.exists()

"""Interruptions, full disks, concurrency, damage and bad input."""

import errno
import itertools
import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from corpus import DOCUMENTS, build, contents, rankings, reopen
from fakes import FakeText, picture

from mg2rag_pyg import Document, cli
from mg2rag_pyg.errors import InputError, StorageError
from mg2rag_pyg.storage import segments, snapshot, update, writer


@pytest.fixture
def folder(tmp_path):
    return build(DOCUMENTS, tmp_path / "index").path


class Interrupted(FakeText):
    def encode(self, texts, query=False):
        if any("Kew" in text for text in texts):
            raise KeyboardInterrupt
        return super().encode(texts, query)


@pytest.fixture
def unfinished(tmp_path, monkeypatch):
    monkeypatch.setattr(update, "window_size", lambda device: 1)
    documents = [*DOCUMENTS[:3], Document("lawn", "Kew " * 20, images=[picture("green")])]
    with pytest.raises(KeyboardInterrupt):
        build(documents, tmp_path / "index", text=Interrupted())
    return documents, tmp_path / "index"


def test_an_interrupted_build_resumes_without_redoing(unfinished, tmp_path):
    documents, path = unfinished
    with pytest.raises(StorageError, match="unfinished"):
        reopen(path)
    build(documents, path, text=(text := FakeText()))
    assert text.seen and all("Kew" in seen for seen in text.seen)
    assert contents(path) == contents(build(documents, tmp_path / "fresh").path)


@pytest.mark.parametrize("change", ["damaged journal", "other model"])
def test_useless_work_is_done_again(unfinished, tmp_path, change):
    documents, path = unfinished
    name = "other" if change == "other model" else "fake-text"
    for entry in path.glob(".mg2rag-pending/*.arrow") if change == "damaged journal" else ():
        entry.write_bytes(entry.read_bytes()[:-9])
    build(documents, path, text=(text := FakeText(name)))
    assert any("Ada" in seen for seen in text.seen)
    assert contents(path) == contents(build(documents, tmp_path / "fresh", text=FakeText(name)).path)


def test_other_runs_leave_an_interrupted_runs_work(unfinished, tmp_path):
    documents, _ = unfinished
    index = build([old := Document("old", "Old words.")], tmp_path / "living")
    with pytest.raises(KeyboardInterrupt):
        build(documents, index.path, text=Interrupted())
    assert index.add(old, progress=False).unchanged == 1
    index.add(new := Document("new", "New words."), progress=False)
    build(documents, index.path, text=(text := FakeText()))
    assert text.seen and all("Kew" in seen for seen in text.seen)
    assert contents(index.path) == contents(build([*documents, old, new], tmp_path / "fresh").path)


def test_a_removal_leaves_no_draft_in_the_journal(unfinished, tmp_path):
    documents, _ = unfinished
    index = build([Document("ada", "A first draft."), Document("b", "Other.")], tmp_path / "living")
    with pytest.raises(KeyboardInterrupt):
        build(documents, index.path, text=Interrupted())
    index.remove("ada")
    assert not any(b"Lovelace" in data for data in contents(index.path).values())


def test_a_full_disk_at_every_write(tmp_path, monkeypatch):
    old, new = build(DOCUMENTS[:2], tmp_path / "old"), build(DOCUMENTS, tmp_path / "new")
    writes = [(Path, name) for name in ("mkdir", "write_bytes", "write_text", "replace")]
    writes += [(os, "fsync"), (writer, "write_rows"), (segments, "write_rows"), (writer, "write_graph")]

    def failing(function, calls, room):
        def write(*args, **options):
            if next(calls) >= room:
                raise OSError(errno.ENOSPC, "No space left on device")
            return function(*args, **options)

        return write

    for room in itertools.count():
        path, calls = shutil.copytree(old.path, tmp_path / str(room)), itertools.count()
        with monkeypatch.context() as patch:
            for owner, name in writes:
                patch.setattr(owner, name, failing(getattr(owner, name), calls, room))
            try:
                build(DOCUMENTS, path)
                break
            except StorageError as error:
                assert "No space left" in str(error)
        assert reopen(path).info() in (old.info(), new.info())
        assert not list(path.rglob("*.tmp"))
        assert contents(build(DOCUMENTS, path).path) == contents(new.path)
    assert room > 25


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_killed_at_random_points():
    script = Path(__file__).parents[2] / "eval" / "kill_test.py"
    done = subprocess.run([sys.executable, script, "--kills", "6"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["kills"] == 6


def test_readers_see_the_old_index_or_the_new(folder):
    index = reopen(folder)
    states = [rankings(index), rankings(build(DOCUMENTS[1:], folder.with_name("less")))]

    def toggle():
        for _ in range(5):
            index.remove("ada")
            index.add(DOCUMENTS[0], progress=False)

    with ThreadPoolExecutor(1) as pool:
        writing = pool.submit(toggle)
        while not writing.done():
            assert rankings(reopen(folder)) in states
            assert index.search("Charles Babbage born", 1)[0].document_id == "babbage"
        writing.result()


def test_a_reader_overtaken_by_commits_starts_again(folder, monkeypatch):
    index, load = reopen(folder), snapshot._load

    def overtaken(*arguments):
        monkeypatch.undo()
        index.remove("ada")
        try:
            return load(*arguments)
        finally:
            index.add(DOCUMENTS[0], progress=False)  # the very same manifest again

    monkeypatch.setattr(snapshot, "_load", overtaken)
    assert len(reopen(folder)) == 4


def test_an_open_index_outlives_its_files(folder):
    index = reopen(folder)
    build([Document("x", "Other.")], folder, prune=True)
    assert index.search("Ada Lovelace")[0].document_id == "ada"


def test_a_second_writer_is_told(folder):
    def documents():
        with ThreadPoolExecutor(1) as pool:
            for remove in (index.remove, lambda id: pool.submit(reopen(folder).remove, id).result()):
                with pytest.raises(StorageError, match="another writer"):
                    remove("ada")
        yield Document("new", "New.")

    index = reopen(folder)
    index.add(documents(), progress=False)
    assert len(reopen(folder)) == 5


def test_threads_search_at_once(folder):
    expected, index = rankings(reopen(folder)), reopen(folder)
    with ThreadPoolExecutor(6) as pool:
        assert all(found == expected for found in pool.map(rankings, [index] * 6))


def flip(data):
    return data[:20] + bytes([data[20] ^ 0x40]) + data[21:]


@pytest.mark.parametrize("name", ["mg2rag.json", "documents-*", "graph-*"])
@pytest.mark.parametrize("damage", [lambda data: data[: len(data) // 2], lambda data: b"", flip, None])
def test_a_damaged_file_is_named_and_nothing_is_overwritten(folder, name, damage):
    (path,) = folder.glob(name)
    path.write_bytes(damage(path.read_bytes())) if damage else path.unlink()
    before = contents(folder)
    with pytest.raises(StorageError, match="truncated or corrupt" if damage else "missing|has no") as caught:
        reopen(folder)
    assert path.name in str(caught.value)
    with pytest.raises(StorageError):
        build(DOCUMENTS, folder)
    assert contents(folder) == before


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 99, "novelty": 1}, "format 99, newer than"),
        ({"format": "one"}, "corrupt"),
        ({"documents": "../elsewhere"}, "corrupt"),
        ({"graph": None}, "missing"),
        ({"models": {"text": {}}}, "corrupt"),
    ],
)
def test_an_odd_manifest(folder, change, message):
    path = folder / "mg2rag.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    for attempt in (reopen, lambda folder: build(DOCUMENTS, folder)):
        with pytest.raises(StorageError, match=message):
            attempt(folder)


def test_damaged_images_are_named_and_restored(folder, capsys):
    before, (first, second) = contents(folder), sorted(folder.glob("images/*"))
    first.write_bytes(first.read_bytes()[:-20])
    second.unlink()
    assert reopen(folder).search("flag")[0].document_id == "flag"
    assert cli.main(["info", str(folder)]) == 1
    assert ".jpg is missing, truncated or corrupt (2 of" in capsys.readouterr().err
    assert not build(DOCUMENTS, folder).models.joint.seen
    assert contents(folder) == before
    assert cli.main(["info", str(folder), "--json", "--ids"]) == 0
    assert json.loads(capsys.readouterr().out)["ids"] == ["ada", "babbage", "flag", "lawn"]


@pytest.mark.parametrize("out", ["", "notes.txt", "notes.txt/below"])
def test_other_folders_and_files_are_left_alone(tmp_path, out):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(StorageError, match=r"is not an index|cannot write"):
        build(DOCUMENTS, tmp_path / out)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("notes.txt", "mine")]


def test_a_link_out_of_the_index_is_not_followed(folder, tmp_path):
    (mine := tmp_path / "mine").mkdir()
    (mine / "draft.tmp").write_text("mine")
    (folder / ".mg2rag-pending").symlink_to(mine)
    with pytest.raises(StorageError, match="is a link"):
        reopen(folder).remove("ada")
    assert (mine / "draft.tmp").exists()


@pytest.mark.parametrize(
    ("documents", "message"),
    [
        ([], "no documents"),
        ("corpus.jsonl", "read_documents"),
        ([DOCUMENTS[2], "text"], "expected a Document"),
        ([Document("a", "One."), Document("a", "Two.")], "two different documents"),
        ([Document("a", images=["absent.png"])], "document 'a': absent.png: no such image"),
        ([DOCUMENTS[2], Document("a", images=[b"not a picture"])], "document 'a': .*not an image"),
    ],
)
def test_bad_input_leaves_no_folder_and_no_change(folder, tmp_path, documents, message):
    before = contents(folder)
    for path in (tmp_path / "new" / "index", folder) if documents else (tmp_path / "new",):
        with pytest.raises(InputError, match=message):
            build(documents, path)
    assert list(tmp_path.iterdir()) == [folder]
    assert contents(folder) == before


def test_an_image_that_changes_during_the_build(tmp_path):
    def documents():
        picture("red").save(tmp_path / "a.png")
        yield Document("a", images=[tmp_path / "a.png"])
        picture("blue").save(tmp_path / "a.png")

    with pytest.raises(InputError, match="changed while it was being indexed"):
        build(documents(), tmp_path / "index")


def test_a_moved_and_read_only_index(folder, tmp_path):
    expected = rankings(reopen(folder))
    moved = folder.rename(tmp_path / "ailleurs é")
    (moved / ".mg2rag-lock").unlink(missing_ok=True)
    paths = {path: path.stat().st_mtime_ns for path in (moved, *moved.rglob("*"))}
    for path in paths:
        path.chmod(0o555)
    index = reopen(moved)
    assert rankings(index) == expected
    assert index.search("flag")[0].images[0].path in paths
    assert {path: path.stat().st_mtime_ns for path in paths} == paths  # the superuser could have written
    if not os.access(moved, os.W_OK):
        with pytest.raises(StorageError, match="cannot write"):
            index.remove("ada")
    for path in paths:
        path.chmod(0o755)

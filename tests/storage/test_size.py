"""What lets an index be large: blocks, the spool, checking files once, and the limit."""

import itertools
import os
import shutil
import tracemalloc
from importlib import import_module
from unittest.mock import Mock

import pyarrow as pa
import pytest
from corpus import DOCUMENTS, build, contents, reopen
from fakes import FakeText, picture

from mg2rag_pyg import Document, cli
from mg2rag_pyg.documents import Figure, Link, Section
from mg2rag_pyg.errors import InputError, StorageError
from mg2rag_pyg.extraction.digest import document_digest
from mg2rag_pyg.storage import capacity, checked, segments, snapshot, spool, update
from mg2rag_pyg.storage.rows_file import write_rows
from mg2rag_pyg.storage.writer import Writer


def test_blocks_and_windows_change_no_byte(tmp_path, monkeypatch):
    documents = [Document(f"{n * 7 % 11}", f"Ada met Person{n % 3}. " * (1 + n % 4 * 9)) for n in range(11)]
    whole = build([*documents, *DOCUMENTS], tmp_path / "whole")
    monkeypatch.setattr(import_module("mg2rag_pyg.graph.postings"), "_BLOCK", 2)
    monkeypatch.setattr(segments, "BLOCK", 3)
    monkeypatch.setattr(spool, "BLOCK", 4)
    monkeypatch.setattr(update, "window_size", lambda device: 300)
    assert contents(build([*DOCUMENTS, *documents], tmp_path / "blocks").path) == contents(whole.path)


def test_a_column_may_have_more_than_two_billion_numbers(tmp_path):
    numbers = pa.Array.from_buffers(pa.null(), 2**31, [None])  # which take no room
    write_rows(tmp_path / "rows", pa.record_batch({"x": pa.LargeListArray.from_arrays([0, 2**31], numbers)}))
    assert len(pa.ipc.open_file(tmp_path / "rows").get_batch(0)["x"].values) == 2**31


def test_a_document_comes_back_from_the_spool_as_it_was(tmp_path):
    picture("red").save(photo := tmp_path / "é.png")
    document = Document(
        "a\n1",
        "Zoë\r\nmet 東京\u2028\ud800.",
        "Title",
        [photo, Figure(str(photo), 2, "plate")],
        {"list": [1, None, {"a": 0.1}]},
        [Section(0, "One", 3), Section(5)],
        "a.md",
        links=["b", Link("c", 1)],
        triples=[("Zoë", "met", "Tokyo")],
        aliases=["Zed"],
    )
    (waiting := spool.Spool(Writer(tmp_path))).append(document)
    (window,) = waiting.windows(1, done=())
    (back,) = window.read()
    assert document_digest(back) == document_digest(document)
    assert vars(back) == vars(document) | {"images": (str(photo), document.images[1])}


def test_text_is_not_held_while_it_waits_for_the_models(tmp_path, monkeypatch):
    def stop(*arguments):
        raise KeyboardInterrupt(tracemalloc.get_traced_memory()[1])

    monkeypatch.setattr(update, "_run", stop)
    tracemalloc.start()
    with pytest.raises(KeyboardInterrupt) as stopped:
        build((Document(n, f"{n} " + "word " * 20_000) for n in range(200)), tmp_path)
    tracemalloc.stop()
    assert stopped.value.args[0] < 200 * 100_000 / 4


@pytest.fixture
def checks(tmp_path, monkeypatch):
    """Every index counts as large. This notes each check of one."""
    monkeypatch.setattr(checked, "_LARGE", 0)
    monkeypatch.setattr(checked, "user_cache_path", lambda name: tmp_path / "cache")
    monkeypatch.setattr(snapshot, "check_fit", checks := Mock(wraps=snapshot.check_fit))
    return checks


def test_large_files_are_checked_once_on_each_machine(tmp_path, checks):
    folder = build(DOCUMENTS, tmp_path / "index").path
    reopen(folder)
    assert checks.call_count == 0
    copy = shutil.copytree(folder, tmp_path / "copy")
    assert reopen(copy).ids == reopen(copy).ids
    assert checks.call_count == 1
    assert contents(copy) == contents(folder)


def damage(folder):
    (path,) = folder.glob("documents-*")
    status = path.stat()
    path.write_bytes(path.read_bytes().replace(b"Kew", b"Few"))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


@pytest.mark.skipif(os.name != "posix", reason="needs a time of change")
def test_a_file_that_was_written_to_is_checked_again(tmp_path, checks):
    damage(folder := build(DOCUMENTS, tmp_path / "index").path)
    with pytest.raises(StorageError, match="corrupt"):
        reopen(folder)


def test_silent_decay_is_found_by_info_and_is_never_rewritten(tmp_path, checks, monkeypatch):
    damage(folder := build(DOCUMENTS, tmp_path / "index").path)
    monkeypatch.setattr(checked.Checked, "passed", True)
    assert cli.main(["info", str(folder)]) == 1
    with pytest.raises(StorageError, match="corrupt"):
        reopen(folder).remove("ada")


def test_an_endless_stream_is_refused_before_any_model_runs(tmp_path, monkeypatch):
    monkeypatch.setattr(capacity, "machine_memory", lambda: 10**6)
    with pytest.raises(InputError, match="over the limit of an index"):
        build(
            (Document(n, "Words.") for n in itertools.count()), tmp_path / "index", text=(text := FakeText())
        )
    assert not text.seen and not (tmp_path / "index").exists()


def test_the_limit_counts_what_the_index_keeps(tmp_path, monkeypatch):
    large, other = (Document(id, "Some words. " * 1000) for id in "ab")
    index = build([large, DOCUMENTS[0]], tmp_path)
    before = contents(tmp_path)
    monkeypatch.setattr(capacity, "machine_memory", lambda: 1.5 * capacity._PER_BYTE * len(large.text))
    with pytest.raises(InputError, match=r"3 documents with .* over the limit"):
        build([other], tmp_path, text=(text := FakeText()))
    assert not text.seen and contents(tmp_path) == before
    assert index.add(other, prune=True, progress=False).removed == 2
    monkeypatch.setattr(capacity, "machine_memory", lambda: 1)
    assert index.remove("b").removed == 1

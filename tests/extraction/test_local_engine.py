import multiprocessing
import subprocess
import sys

import psutil
import pytest
import torch

from mg2rag_pyg import Document
from mg2rag_pyg.extraction.backends.parser import SpacyParser
from mg2rag_pyg.extraction.engines import Window, parsing
from mg2rag_pyg.extraction.engines.local import extract_windows
from mg2rag_pyg.extraction.extract import extract

TEXTS = [
    "Ada Lovelace was the daughter of Lord Byron.\n\nShe worked with Charles Babbage in London.",
    "Zoë Müller lives in Zürich.\n\nShe directed “Jaws” with 東京 Studios.",
    "",
    "The tench is a freshwater fish of Europe.",
]
DOCUMENTS = [Document(str(number), text, f"Title {number}") for number, text in enumerate(TEXTS)]
WINDOWS = [Window([document].copy, characters=len(document.text)) for document in DOCUMENTS]


@pytest.fixture
def workers(monkeypatch):
    """Lists the living workers. Any paragraph is a share, few are sent ahead, and torch has two threads."""
    threads, before = torch.get_num_threads(), set(multiprocessing.active_children())
    monkeypatch.setattr(parsing, "_SHARE", 1)
    monkeypatch.setattr(parsing, "_AHEAD", 2)
    torch.set_num_threads(2)
    yield lambda: list(set(multiprocessing.active_children()) - before)
    torch.set_num_threads(threads)


@pytest.mark.filterwarnings("error:a parsing process")
def test_a_worker_gives_the_same_rows_and_leaves_nothing_behind(real_models, workers, monkeypatch):
    expected = [extract(window.read(), real_models) for window in WINDOWS]
    parsed_here, parse = [], SpacyParser.parse
    monkeypatch.setattr(SpacyParser, "parse", lambda self, own: parsed_here.extend(own) or parse(self, own))
    for table, wanted in zip(extract_windows(WINDOWS, real_models), expected, strict=True):
        assert (torch.get_num_threads(), len(workers())) == (2, 1)
        assert table == wanted
    assert parsed_here == ["Ada Lovelace was the daughter of Lord Byron."]  # a large window is shared too
    assert not workers()


def test_the_work_of_a_dead_worker_is_done_here(real_models, workers):
    windows = [WINDOWS[3], *WINDOWS]
    tables = extract_windows(windows, real_models)
    first = next(tables)
    psutil.Process(workers()[0].pid).kill()
    with pytest.warns(UserWarning, match="a parsing process stopped"):
        assert [first, *tables] == [extract(window.read(), real_models) for window in windows]


def test_stopping_early_ends_the_workers(real_models, workers):
    tables = extract_windows(WINDOWS[::-1], real_models)
    next(tables)
    assert workers()
    tables.close()
    assert not workers()


SCRIPT = """
import multiprocessing, sys, torch
from mg2rag_pyg.extraction import ModelConfig
from mg2rag_pyg.extraction.engines.parsing import ParserPool
from mg2rag_pyg.extraction.models import Models

open("runs", "a").write("script ")
pool = ParserPool(Models(ModelConfig(parser=sys.argv[1]), torch.device("cpu")), 1)
list(pool.parse([["Here."], ["In the worker."]]))
print(multiprocessing.active_children()[0].pid, flush=True)
input()
"""


def test_workers_run_none_of_the_callers_files_and_end_when_it_is_killed(tmp_path):
    import spacy

    spacy.blank("en").to_disk(tmp_path / "pipeline")
    (tmp_path / "script.py").write_text(SCRIPT)
    (documents := tmp_path / "documents").mkdir()
    (documents / "random.py").write_text("open('runs', 'a').write('document ')")
    command = [sys.executable, tmp_path / "script.py", tmp_path / "pipeline"]
    with subprocess.Popen(command, cwd=documents, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as caller:
        worker = psutil.Process(int(caller.stdout.readline()))
        caller.kill()
        assert caller.stdout.read() == b""  # returns once no process holds that pipe
    assert not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE
    assert (documents / "runs").read_text() == "script "

import subprocess

import pytest
import torch

from mg2rag_pyg import Document
from mg2rag_pyg.extraction.engines import local as ahead
from mg2rag_pyg.extraction.extract import extract

TEXTS = [
    "Ada Lovelace was the daughter of Lord Byron. She worked with Charles Babbage in London.",
    "Zoë Müller lives in Zürich.\n\nShe directed “Jaws” with 東京 Studios.",
    "",
    "The tench is a freshwater fish of Europe.",
]
WINDOWS = [[Document(str(number), text, f"Title {number}")] for number, text in enumerate(TEXTS)]


@pytest.fixture
def workers(monkeypatch):
    """The processes that were started. Any text repays one, and torch has two threads."""
    started, popen, threads = [], subprocess.Popen.__init__, torch.get_num_threads()

    def start(process, command, *args, **options):
        popen(process, command, *args, **options)
        if ahead.__name__ in command:
            started.append(process)

    monkeypatch.setattr(subprocess.Popen, "__init__", start)
    monkeypatch.setattr(ahead, "_SHARE", 1)
    torch.set_num_threads(2)
    yield started
    torch.set_num_threads(threads)


@pytest.mark.filterwarnings("error:a parsing process")
def test_a_worker_gives_the_same_rows_and_leaves_nothing_behind(real_models, workers):
    tables = []
    for table in ahead.extract_windows(WINDOWS, real_models):
        assert torch.get_num_threads() == 2
        tables.append(table)
    assert tables == [extract(window, real_models) for window in WINDOWS]
    assert [worker.poll() is not None for worker in workers] == [True]


def test_the_work_of_a_dead_worker_is_done_here(real_models, workers):
    tables = ahead.extract_windows(WINDOWS, real_models)
    first = next(tables)
    workers[0].kill()
    with pytest.warns(UserWarning, match="a parsing process stopped"):
        assert [first, *tables] == [extract(window, real_models) for window in WINDOWS]


def test_stopping_early_ends_the_workers(real_models, workers):
    tables = ahead.extract_windows(WINDOWS, real_models)
    next(tables)
    tables.close()
    assert workers[0].poll() is not None

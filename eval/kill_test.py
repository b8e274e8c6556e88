"""Kill index writers with SIGKILL at random points, and check what each leaves behind.

    python eval/kill_test.py [--kills 100]

Each writer is a fork of this process that uses the tests' download-free models. It is a first build, an
update that adds, edits and removes, or a small addition with the search that merges it. Half are killed at a
random time of the whole run, and half at a random time of the commit. The folder must then hold the old index
or the new one; the next run must send no journalled document to a model, and must end with the very files of
an undisturbed run.
"""

import argparse
import json
import os
import random
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from unittest.mock import patch

import pyarrow as pa
import torch

from mg2rag_pyg import Document
from mg2rag_pyg.errors import StorageError
from mg2rag_pyg.storage import update
from mg2rag_pyg.storage.writer import Writer

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from corpus import build, contents, reopen
from fakes import COLOURS, FakeText, picture


def documents(numbers: range, edition: int) -> list[Document]:
    """Every third document changes with the edition, and every fifth has an image."""
    colours = list(COLOURS)
    return [
        Document(
            f"d{n}",
            f"Person{n} met Person{n // 2} under a {colours[n % 4]} flag in year {edition * (n % 3 == 0)}.",
            f"Person{n}",
            [picture(colours[n % 4], size=(64 + n, 48))] * (n % 5 == 0),
        )
        for n in numbers
    ]


OLD, NEW, MORE = documents(range(20), 1), documents(range(8, 40), 2), documents(range(28), 1)
RUNS = [([], NEW), (OLD, NEW), (OLD, MORE)]  # the documents before and after


def write(wanted: list[Document], path: Path, **models) -> dict:
    """Make these the index's documents. Reading its `info` merges those that are recent."""
    return build(wanted, path, prune=True, device="cpu", **models).info()


def run_writer(
    wanted: list[Document], path: Path, in_commit: bool, delay: float | None
) -> tuple[bool, float]:
    """Kill a writer `delay` after it starts or begins to commit. Returns whether it died, and that time."""
    ready, announce = os.pipe()
    if (child := os.fork()) == 0:

        def announced(commit):
            return lambda *args: (os.write(announce, b"."), commit(*args))

        try:
            with patch.multiple(
                Writer, commit=announced(Writer.commit), commit_recent=announced(Writer.commit_recent)
            ):
                write(wanted, path)
            os._exit(0)
        finally:
            os._exit(1)
    os.close(announce)
    if in_commit:
        os.read(ready, 1)
    start = time.perf_counter()
    if delay is not None:
        time.sleep(delay)
        os.kill(child, signal.SIGKILL)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    os.close(ready)
    assert status in (0, -signal.SIGKILL), "the writer failed"
    return status != 0, time.perf_counter() - start


def inspect(
    path: Path, states: dict[str, dict], before: list[Document], after: list[Document]
) -> tuple[str, set[str]]:
    """Which state the folder shows, and the titles of the documents that are finished."""
    entries = [pa.ipc.open_file(entry).read_all() for entry in path.glob(".mg2rag-pending/*.arrow")]
    finished = {title for entry in entries for title in entry["title"].to_pylist()}
    try:
        index = reopen(path, device="cpu")
    except StorageError as error:
        assert not before and "corrupt" not in str(error) and "missing" not in str(error), error
        return "no commit yet", finished
    assert index.search("Person10")[0].document_id == "d10"
    assert not index.searcher.snapshot.damaged_images()
    (state,) = (name for name, info in states.items() if info == index.info())
    return state, finished | {d.title for d in after if state == "new index" or d in before}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--kills", type=int, default=100)
    kills, rng, outcomes = parser.parse_args().kills, random.Random(0), Counter()
    torch.set_num_threads(1)  # a fork keeps no thread pool
    small = patch.multiple(update, window_size=lambda _: 600, RECENT=len(MORE) - len(OLD))
    with tempfile.TemporaryDirectory() as scratch, small:
        path, lasts = Path(scratch, "work"), {}
        folder = {len(own): Path(scratch, str(len(own))) for own in (OLD, NEW, MORE)}
        info = {len(own): write(own, folder[len(own)]) for own in (OLD, NEW, MORE)}
        while outcomes["kills"] < kills:
            run, in_commit = kind = outcomes["kills"] % len(RUNS), outcomes["kills"] % 2 == 0
            before, after = RUNS[run]
            shutil.rmtree(path, ignore_errors=True)
            if before:
                shutil.copytree(folder[len(before)], path)
            delay = rng.uniform(0, lasts[kind]) if kind in lasts else None
            killed, took = run_writer(after, path, in_commit, delay)
            if not killed:
                lasts[kind] = took
                continue
            states = {"old index": info[len(OLD)], "new index": info[len(after)]}
            state, finished = inspect(path, states, before, after)
            write(after, path, text=(text := FakeText()))
            assert not finished & {seen.split()[0].rstrip(".") for seen in text.seen}, "work was redone"
            assert contents(path) == contents(folder[len(after)]), "the resumed index differs"
            outcomes.update(["kills", f"{'commit' if in_commit else 'any time'}: {state}"])
    print(json.dumps(dict(sorted(outcomes.items())), indent=2))


if __name__ == "__main__":
    main()

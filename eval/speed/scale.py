"""The section on size: building, opening, searching and adding. As a script, it takes one of these steps.

Each step has a process of its own, whose peak memory includes the pages of mapped files that it read.
"""

import json
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np
import synthetic
from synthetic_rows import WIDTH, passages
from timing import Row, Run, Section

from mg2rag_pyg import Document, Index
from mg2rag_pyg.extraction import Mention, Parse, Parser, TextEncoder

ADDITIONS, SEARCHES = 9, 32
MERGED_UP_TO = 1_000_000  # documents. A merge needs free disk of the index's size


def measure(run: Run) -> Iterator[Row]:
    def step(name: str, documents: int, folder: Path) -> dict[str, float]:
        return json.loads(run.python(__file__, name, documents, folder, run.device, int(run.cpu_time))[1])

    for documents in run.sizes:
        folder = synthetic.folder_of(documents, run.scratch)
        record = folder.with_suffix(".json")  # a folder that is kept is built, and so timed, once
        if not (record.exists() and folder.exists()):
            shutil.rmtree(folder, ignore_errors=True)
            record.write_text(json.dumps(step("build", documents, folder)), "utf-8")
        with Index.open(folder, device="cpu") as index:  # a kept folder may need its check and its tables
            index.add([], progress=False)
        notes = json.loads(record.read_bytes())
        notes["disk, GB"] = sum(path.stat().st_size for path in folder.rglob("*")) / 1e9
        step("search", documents, folder)  # brings what it reads into the disk cache
        notes |= step("search", documents, folder)
        with tempfile.TemporaryDirectory(dir=run.scratch) as scratch:
            # No file of an index is changed in place, so links to them will do for a copy.
            twin, locks = Path(scratch, "index"), shutil.ignore_patterns(".*")
            shutil.copytree(folder.absolute(), twin, ignore=locks, copy_function=_link)
            Index.open(twin, device="cpu").close()
            notes |= step("add", documents, twin)
        yield Row(f"{documents:,}", documents, False, {}, notes.pop("build, s"), {}, notes)


def _link(source: str, path: str) -> None:
    Path(path).symlink_to(source)


def build(documents: int, folder: Path, run: Run) -> dict[str, float]:
    ms, _ = run.once(partial(synthetic.build, documents, folder.parent))
    return {"build, s": ms / 1e3, **_peak("build, GB")}


def search(documents: int, folder: Path, run: Run) -> dict[str, float]:
    open_ms, index = run.once(partial(Index.open, folder, device=run.device))
    queries = synthetic.questions(index, 256)
    first, *warm = (run.once(partial(index.search, queries[row : row + 1]))[0] for row in range(SEARCHES))
    index.search(queries)
    times = {"open, s": open_ms / 1e3, "first search, s": first / 1e3, "warm search, ms": median(warm)}
    return times | _peak("search, GB") | _peak("of it not mapped, GB", "RssAnon")


def add(documents: int, folder: Path, run: Run) -> dict[str, float]:
    """Open the index and add a document, a few times. Then the next search, which has to merge them."""
    open_index = partial(Index.open, folder, device=run.device, parser=_Names(), text=_RandomVectors())

    def add_one(document: Document) -> None:
        with open_index() as index:
            index.add(document, progress=False)

    new = list(passages(range(documents, documents + ADDITIONS), documents))
    found = {"add one, ms": median(run.once(partial(add_one, own))[0] for own in new), **_peak("add, GB")}
    if documents <= MERGED_UP_TO:
        ms, _ = run.once(lambda: open_index().search(new[0].title))
        found |= {"next search, s": ms / 1e3, **_peak("with it, GB")}
    return found


def _peak(name: str, field: str = "VmHWM") -> dict[str, float]:
    """This process's gigabytes, on Linux. Not getrusage, whose peak is inherited from the parent."""
    if not (status := Path("/proc/self/status")).exists():
        return {}
    return {name: int(re.findall(rf"{field}:\s*(\d+)", status.read_text())[0]) * 1024 / 1e9}


class _Names(Parser):
    """Finds the names of a synthetic passage, at no cost."""

    def parse(self, texts: Sequence[str]) -> list[Parse]:
        names = (re.finditer(r"N\d+ N\d+", text) for text in texts)
        mentions = ([Mention(name.start(), name[0], "PERSON") for name in own] for own in names)
        return [Parse([(0, len(text))], own) for text, own in zip(texts, mentions, strict=True)]


class _RandomVectors(TextEncoder):
    def encode(self, texts: Sequence[str], query: bool = False) -> np.ndarray:
        return np.random.default_rng(0).standard_normal((len(texts), WIDTH), np.float32)


SCALE = Section("scale", "Size", "build, s", measure)

if __name__ == "__main__":
    name, size, path, device, cpu_time = sys.argv[1:]
    take = {"build": build, "search": search, "add": add}[name]
    print(json.dumps(take(int(size), Path(path), Run(device, cpu_time=cpu_time == "1"))))

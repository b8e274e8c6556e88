"""The section on size: assembly, opening, the first search and memory. As a script, it is the searcher."""

import json
import re
import sys
import tracemalloc
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median

import synthetic
from timing import Row, Run, Section

from mg2rag_pyg import Index
from mg2rag_pyg.graph import assemble
from mg2rag_pyg.storage.snapshot import read_snapshot


def measure(run: Run) -> Iterator[Row]:
    for documents in run.documents:
        folder = synthetic.build(documents, run.scratch)
        assembly = partial(assemble, read_snapshot(folder).rows)
        tracemalloc.start()  # NumPy reports its arrays
        assembly()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        ms, _ = run.time(assembly, 1, 10 * run.seconds)
        notes = {
            "assembly, MB": peak / 1e6,
            "disk, MB": sum(f.stat().st_size for f in folder.iterdir()) / 1e6,
        }
        notes |= json.loads(run.python(__file__, folder, run.device, int(run.cpu_time))[1])
        yield Row(f"{documents:,}", documents, False, {}, ms / 1e3, {}, notes)


def search_afresh(folder: str, run: Run) -> dict[str, float]:
    open_ms, index = run.once(partial(Index.open, folder, device=run.device))
    queries = synthetic.questions(index, 256)
    first, *warm = (run.once(partial(index.search, queries[row : row + 1]))[0] for row in range(32))
    index.search(queries)
    found = {"open, s": open_ms / 1e3, "first search, s": first / 1e3, "warm search, ms": median(warm)}
    # Not getrusage, whose peak a new process inherits from its parent.
    if (status := Path("/proc/self/status")).exists():
        found["search process, MB"] = int(re.findall(r"VmHWM:\s*(\d+)", status.read_text())[0]) * 1024 / 1e6
    return found


SCALE = Section("scale", "Size", "assembly, s", measure)

if __name__ == "__main__":
    path, device, cpu_time = sys.argv[1:]
    print(json.dumps(search_afresh(path, Run(device, cpu_time=cpu_time == "1"))))

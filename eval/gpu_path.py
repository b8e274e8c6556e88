"""Count what a batch of text queries asks of a GPU, and time the host's share. It needs no GPU.

    python eval/gpu_path.py INDEX DATASET

Kernels are calls of torch operators on the device, and waits are copies back or reads of a value. Both are
counted on the tests' pretend device. Host time is that of a search whose ranking is already there.
"""

import argparse
import sys
import time
from pathlib import Path
from statistics import median

from mg2rag_pyg import Index
from mg2rag_pyg.evaluation import load_dataset
from mg2rag_pyg.retrieval import QueryBatch, Ranking, Retriever, search

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from pretend_cuda import pretend_cuda

QUERIES, K, REPEATS = 256, 10, 15


class Ranked(Retriever):
    """Returns a ranking that was made before."""

    def __init__(self, index: Index, batch: QueryBatch) -> None:
        super().__init__(index.retriever().graph)
        space = self.space
        self.ranking = index.retriever().rank(space, space.link(batch), 2 * K)

    def rank(self, space: object, batch: QueryBatch, k: int) -> Ranking:
        _ = batch.linked  # which a search on a CPU puts off until it is read
        return Ranking(self.ranking.score[:, :k], self.ranking.chunk[:, :k])


def host_milliseconds(index: Index, batch: QueryBatch, fields: tuple[str, ...]) -> float:
    """The median process time of one search for all of `batch`, and of reading these `fields` of each hit."""
    ranked, times = Ranked(index, batch), []
    search.CPU_BATCH = len(batch)  # as on a GPU
    for _ in range(REPEATS):
        start = time.process_time()
        found = index.search(batch, K, retriever=ranked)
        for field in fields:
            for hit in (hit for hits in found for hit in hits):
                getattr(hit, field)
        times.append(time.process_time() - start)
    return 1e3 * median(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("index", type=Path)
    parser.add_argument("dataset", type=Path)
    args = parser.parse_args()
    index = Index.open(args.index, device="cpu")
    asked = [question.query for question in load_dataset(args.dataset, "train").questions]
    batch = index.encode([asked[row % len(asked)] for row in range(QUERIES)])
    with pretend_cuda() as log:
        on_device = Index.open(args.index, device="cuda")
        for retriever in ("mg2rag", "dualg", "paper"):
            on_device.search(batch[:1], K, retriever=retriever)
            log.clear()
            on_device.search(batch[:16], K, retriever=retriever)
            print(f"{retriever}: {log.ops.total()} kernels, {log.syncs.total()} wait(s)")
    print(f"host, {QUERIES} queries: {host_milliseconds(index, batch, ()):.1f} ms")
    read = host_milliseconds(index, batch, ("position", "metadata"))
    print(f"the same, and reading each hit's position and metadata: {read:.1f} ms")


if __name__ == "__main__":
    main()

"""Time the product against its peers: python eval/speed [--index INDEX... --dataset FOLDER...]

Each section's results are merged into OUT/speed.json, by device, and shown in speed.md and scaling.png beside
it. With no --index, only the synthetic part runs, and nothing is downloaded. Peers come with the `bench`
extra; torch_sparse and CuPy are used when installed. docs/performance.md gives each section's method.
"""

import argparse
import sys
import tempfile
import time
import warnings
from contextlib import ExitStack
from pathlib import Path

import torch
from dense import APPROXIMATE, DENSE
from features import FEATURES, OUTPUTS
from indexing import INDEXING
from operators import LAYER, PROPAGATION
from report import Record
from scale import SCALE
from search import PHOTOS, SEARCH
from startup import STARTUP
from timing import Run

from mg2rag_pyg import MG2RAGError
from mg2rag_pyg.errors import require

SECTIONS = {
    s.name: s
    for s in (SEARCH, PHOTOS, LAYER, PROPAGATION, DENSE, APPROXIMATE, SCALE, STARTUP, INDEXING, FEATURES)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    option = parser.add_argument
    option("--out", type=Path, default=Path("runs/speed"), help="folder for the results (runs/speed)")
    option("--page", type=Path, help="a Markdown page whose marked blocks are to be filled in")
    option("--device", choices=["cpu", "cuda"], default="cuda" if torch.cuda.is_available() else "cpu")
    option(
        "--sections", nargs="*", choices=SECTIONS, default=list(SECTIONS), help="none: only write the pages"
    )
    option(
        "--documents", nargs="*", type=int, help="synthetic sizes (1,000 to 100,000; to 1,000,000 on CUDA)"
    )
    option("--sizes", nargs="*", type=int, help="of the scale section (--documents, or 10,000 to 2,000,000)")
    option("--images", nargs="*", type=int, default=[1_000, 100_000], help="sizes of the photos section")
    option("--features", nargs="+", choices=OUTPUTS, default=[], help="of the features section (all)")
    option("--files", nargs="+", type=Path, default=[], help="folders of PDF and Office files, for features")
    option("--keep", type=Path, help="a folder that keeps the synthetic indexes for later runs")
    option("--index", nargs="+", type=Path, default=[], help="real indexes; startup uses the first")
    option("--dataset", nargs="+", type=Path, default=[], help="their BEIR folders; features uses the first")
    option("--batches", nargs="+", type=int, default=Run.batches)
    option("--damping", nargs="+", type=float, default=Run.damping)
    option(
        "--sample", type=int, default=Run.sample, help="documents that are indexed both ways (%(default)s)"
    )
    option(
        "--recall", type=int, default=Run.recall, help="train questions asked of both; 0: none (%(default)s)"
    )
    option("--seconds", type=float, default=Run.seconds, help="repeat a measurement this long (%(default)s)")
    option("--cpu-time", action="store_true", help="for a busy machine: process time on one thread")
    args = parser.parse_args()
    if args.device == "cuda" and not torch.cuda.is_available():
        parser.error("torch sees no CUDA device")
    if len(args.index) != len(args.dataset):
        parser.error("give one --dataset for each --index, in the same order")
    if args.page and not args.page.is_file():
        parser.error(f"there is no page {args.page}")
    if args.sizes is None:
        args.sizes = [10_000, 100_000, 2_000_000] if args.documents is None else args.documents
    if args.documents is None:
        args.documents = [1_000, 10_000, 100_000] + [1_000_000] * (args.device == "cuda")
    require("matplotlib", "bench")
    warnings.filterwarnings("ignore", "Sparse (CSR tensor support|invariant checks)")

    options = vars(args)
    record, names = Record(options.pop("out"), options.pop("page"), SECTIONS), options.pop("sections")
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        stack.callback(record.show)  # what was measured is kept, even if a later step fails
        (folder := options.pop("keep") or Path(scratch)).mkdir(parents=True, exist_ok=True)
        run = Run(**options, scratch=folder)
        for name in names:
            start, rows = time.perf_counter(), []
            for row in SECTIONS[name].measure(run):
                rows.append(row)
                record.add(name, run, rows)
            print(f"{name}: {time.perf_counter() - start:.0f} s", file=sys.stderr)
    print(record.targets(), record.folder / "speed.md", sep="\n")


if __name__ == "__main__":
    try:
        main()
    except MG2RAGError as error:
        sys.exit(str(error))

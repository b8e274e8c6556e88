"""Time the product against its peers, in one run: python eval/speed --out DIR [--device cuda]

Writes speed.json, speed.md and scaling.png. The synthetic part needs no download. Peers come with the `bench`
extra; torch_sparse and CuPy are used when installed.
"""

import argparse
import sys
import warnings
from pathlib import Path

import torch
from corpora import indexed, synthetic
from operators import DENSE, LAYER, PROPAGATION
from report import describe_run, plot, write
from timing import Run

from mg2rag_pyg import MG2RAGError
from mg2rag_pyg.errors import require

SECTIONS = {section.name: section for section in (LAYER, PROPAGATION, DENSE)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    option = parser.add_argument
    option("--out", type=Path, default=Path("runs/speed"), help="folder for the results (runs/speed)")
    option("--device", choices=["cpu", "cuda"], default="cuda" if torch.cuda.is_available() else "cpu")
    option("--sections", nargs="+", choices=SECTIONS, default=list(SECTIONS))
    option(
        "--documents", nargs="*", type=int, help="synthetic sizes (1,000 to 100,000; to 1,000,000 on CUDA)"
    )
    option("--index", nargs="+", type=Path, default=[], help="real indexes to time as well")
    option("--batches", nargs="+", type=int, default=[1, 16, 256])
    option("--damping", nargs="+", type=float, default=[0.85, 0.15])
    option("--seconds", type=float, default=0.3, help="repeat each measurement for this long (0.3)")
    option("--cpu-time", action="store_true", help="for a busy machine: process time on one thread")
    args = parser.parse_args()
    if args.device == "cuda" and not torch.cuda.is_available():
        parser.error("torch sees no CUDA device")
    if args.documents is None:
        args.documents = [1_000, 10_000, 20_000, 100_000] + [1_000_000] * (args.device == "cuda")
    require("matplotlib", "bench")
    warnings.filterwarnings("ignore", "Sparse (CSR tensor support|invariant checks)")

    run = Run(args.device, args.batches, args.damping, args.seconds, args.cpu_time)
    sections = [SECTIONS[name] for name in args.sections]
    about, rows = describe_run(run), {section.name: [] for section in sections}
    for source in [*args.documents, *args.index]:
        corpus = synthetic(source) if isinstance(source, int) else indexed(source)
        for section in sections:
            print(f"{corpus.name}: {section.name}", file=sys.stderr)
            rows[section.name] += section.measure(corpus, run)
            write(args.out, about, sections, rows)
    plot(args.out / "scaling.png", sections, rows)
    print(args.out / "speed.md")


if __name__ == "__main__":
    try:
        with torch.no_grad():
            main()
    except MG2RAGError as error:
        sys.exit(str(error))

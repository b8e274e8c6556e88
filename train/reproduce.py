"""Train models/dualg again: python train/reproduce.py DATASETS [--all]

DATASETS holds the BEIR folders that configs/training/dualg.yaml names. Missing indexes are built. Each run
leaves a checkpoint under --out; a finished run is skipped, and one that was cut short is resumed.
"""

import argparse
import sys
from pathlib import Path
from typing import Any

from mg2rag_pyg import MG2RAGError
from mg2rag_pyg.retrieval.dualg.checkpoint import CONFIG
from mg2rag_pyg.training import QuestionData, load_training, train

RUNS: dict[str, dict[str, Any]] = {
    "seed-0": {},
    "seed-1": {"seed": 1},
    "seed-2": {"seed": 2},
    "macro-only": {"network.graphs": ["macro"]},
    "micro-only": {"network.graphs": ["micro"]},
    "without-query-bias": {"network.rank": 0},
    "contrastive-only": {"qa": 0},
    "qa-only": {"contrastive": 0, "qa": 1},
    "without-2wiki": {},
}


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    option = parser.add_argument
    option("datasets", type=Path)
    option("--indexes", type=Path, default=Path("indexes"))
    option("--out", type=Path, default=Path("runs"))
    option("--config", default="dualg", help="another recipe")
    option("--all", action="store_true", help="two more seeds, and the ablations")
    args = parser.parse_args(argv)

    folders = {"data": args.datasets, "indexes": args.indexes}
    full, data = load_training(args.config, folders), None
    for name in RUNS if args.all else ["seed-0"]:
        if (args.out / name / CONFIG).exists():
            continue
        print(name, file=sys.stderr)
        changes = folders | RUNS[name] | {"out": args.out / name}
        if name == "without-2wiki":
            others = [source for source in full.datasets if source.name != "2wiki"]
            train(load_training(args.config, changes | {"datasets": others}))
        else:
            data = data or QuestionData(full)
            train(load_training(args.config, changes), data)


if __name__ == "__main__":
    try:
        main()
    except (MG2RAGError, OSError) as error:
        sys.exit(str(error))

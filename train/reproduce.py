"""Train models/dualg again: python train/reproduce.py DATASETS [--all]

DATASETS holds the folders that configs/training/dualg.yaml names; eval/birds_questions.py lays out one of
them. Missing indexes are built. Each run leaves a checkpoint under --out; a finished run is skipped, and one
that was cut short is resumed.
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
    "contrastive-only": {"qa": 0},
    "qa-only": {"contrastive": 0},
    "standalone": {"standalone": True, "qa": 0},
}
NO_LABELS = ("2wiki", "musique")
"""The sets whose index alone is trained on."""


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
    option("--only", nargs="+", choices=[*RUNS, *(f"no-labels-{name}" for name in NO_LABELS)])
    args = parser.parse_args(argv)

    runs = {name: (args.config, changes) for name, changes in RUNS.items()}
    runs |= {f"no-labels-{name}": ({}, {"index": args.indexes / name}) for name in NO_LABELS}
    folders, shared = {"data": args.datasets, "indexes": args.indexes}, None
    for name in args.only or (runs if args.all else ["seed-0"]):
        if (args.out / name / CONFIG).exists():
            continue
        print(name, file=sys.stderr)
        source, changes = runs[name]
        config = load_training(source, folders | changes | {"out": args.out / name})
        if config.standalone or config.index:  # their graphs are their own
            train(config)
        else:
            shared = shared or QuestionData(load_training(source, folders))
            train(config, shared)


if __name__ == "__main__":
    try:
        main()
    except (MG2RAGError, OSError) as error:
        sys.exit(str(error))

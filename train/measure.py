"""Print the tables of docs/training.md: python train/measure.py DATASETS

It scores the runs of `reproduce.py --all` beside the training-free retriever.
"""

import argparse
from pathlib import Path

import numpy as np
from reproduce import RUNS

from mg2rag_pyg import Index
from mg2rag_pyg.evaluation import load_dataset
from mg2rag_pyg.evaluation.answers import score_answers
from mg2rag_pyg.evaluation.metrics import score_ranking
from mg2rag_pyg.evaluation.significance import paired_p_value
from mg2rag_pyg.evaluation.tables import mark, markdown_table
from mg2rag_pyg.generation import load_generator

SETS = {"2wiki": 5, "hotpotqa": 5, "musique": 5, "scifact": 5, "birds": 1, "things": 1}


def recalls(name: str, args: argparse.Namespace) -> dict[str, str]:
    """Each run's recall, marked where it differs from the training-free retriever's."""
    questions, k = load_dataset(args.datasets / name, args.split).questions, SETS[name]
    index = Index.open(args.indexes / name)
    batch, scores = index.encode([question.query for question in questions]), {}
    for label, retriever in {"training-free": "mg2rag", **{run: args.runs / run for run in RUNS}}.items():
        found = zip(index.search(batch, k, retriever=retriever, group=True), questions, strict=True)
        rows = [score_ranking([hit.document_id for hit in hits], q.gold, [k]) for hits, q in found]
        scores[label] = np.array([row[f"recall@{k}"] for row in rows])
    scores["mean of the seeds"] = np.mean([scores[run] for run in RUNS if run.startswith("seed")], axis=0)
    gains = np.stack(list(scores.values()), axis=1) - scores["training-free"][:, None]
    marks = map(mark, gains.mean(0), paired_p_value(gains))
    return {
        label: f"{100 * own.mean():.1f}{m}" for (label, own), m in zip(scores.items(), marks, strict=True)
    }


def answers(args: argparse.Namespace) -> list[list[str]]:
    dataset = load_dataset(args.datasets / "2wiki", args.split, limit=args.answers)
    index, generator = (
        Index.open(args.indexes / "2wiki"),
        load_generator("google/flan-t5-small", max_tokens=16),
    )
    rows = {}
    for label, chains in ("with chains", True), ("without chains", False):
        retrievers = {label: args.runs / "seed-0"}
        rows |= score_answers(index, dataset, retrievers, generator, args.runs / "answers", 3, chains=chains)
    measures = [name for name in rows["with chains"] if name not in ("answered", "failed")]
    return [["2wiki answers", *measures]] + [
        [label, *(f"{100 * row[name]:.1f}" for name in measures)] for label, row in rows.items()
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", type=Path)
    parser.add_argument("--indexes", type=Path, default=Path("indexes"))
    parser.add_argument("--runs", type=Path, default=Path("runs"))
    parser.add_argument("--split", default="test")
    parser.add_argument("--answers", type=int, default=200, metavar="N", help="questions to answer")
    args = parser.parse_args()
    columns = {f"{name} R@{k}": recalls(name, args) for name, k in SETS.items()}
    rows = [
        [label, *(column[label] for column in columns.values())] for label in next(iter(columns.values()))
    ]
    print(markdown_table([["Retriever", *columns], *rows]), markdown_table(answers(args)), sep="\n\n")

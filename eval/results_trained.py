"""The results page's sections on trained checkpoints and on answers."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from mg2rag_pyg import Index
from mg2rag_pyg.evaluation import Report, load_dataset
from mg2rag_pyg.evaluation.answers import score_answers
from mg2rag_pyg.evaluation.tables import ALPHA, mark, markdown_table
from mg2rag_pyg.generation import DEFAULT_MODEL, load_generator

SEEDS = ("dualg", "seed-1", "seed-2")  # `train/reproduce.py`'s seed-0 is the bundled checkpoint
PARTS = {  # an ablation -> what it lacks
    "macro-only": "the micro network",
    "micro-only": "the macro network",
    "contrastive-only": "the QA loss",
    "qa-only": "the contrastive loss",
}
NO_LABELS = "no-labels-"  # and then the name of the one set that the run is for
READER = "google/flan-t5-small"


def trained_gains(report: Report, measure: str) -> dict[str, Any]:
    """Each checkpoint's paired difference from `mg2rag`, and an ablation's from `dualg`."""
    gains = {}
    for label in (label for label, run in report.runs.items() if run.settings.get("method") == "dualg"):
        gains[label] = asdict(report.difference(label, "mg2rag")[measure])
        if label in PARTS and "dualg" in report.runs:
            gains[label]["part"] = asdict(report.difference("dualg", label)[measure])
    return gains


def trained_section(sets: dict[str, Any], measures: dict[str, str]) -> list[str]:
    labels = list(dict.fromkeys(label for figures in sets.values() for label in figures["trained"]))
    if not labels:
        return []

    def mean(labels: tuple[str, ...], name: str) -> str:
        values = [sets[name]["metrics"][label][measures[name]]["mean"] for label in labels]
        return f"{100 * sum(values) / len(values):.1f}"

    def cell(label: str, name: str) -> str:
        if (gain := sets[name]["trained"].get(label)) is None:
            return ""
        return mean((label,), name) + mark(gain["mean"], gain["p"])

    rows = [["mg2rag, training-free", *(mean(("mg2rag",), name) for name in sets)]]
    if set(SEEDS) <= set(labels):
        rows.append(["mean of 3 seeds", *(mean(SEEDS, name) for name in sets)])
    rows += [[label, *(cell(label, name) for name in sets)] for label in labels]
    parts = [
        "## Trained against training-free",
        "Each set's measure, from one evaluation a set and one checkpoint for all sets. `dualg` is seed 0, "
        "and any ablation is a run with that seed ([training.md](training.md#reproducing-the-checkpoint)). "
        f"Here an arrow marks a difference from `mg2rag` with p < {ALPHA}.",
        markdown_table([["Retriever", *sets], *rows]),
    ]
    if ablations := [label for label in PARTS if label in labels]:
        added = {
            label: [figures["trained"][label]["part"] for figures in sets.values()] for label in ablations
        }
        rows = [
            [
                PARTS[label],
                *(f"{100 * own['mean']:+.1f}{mark(own['mean'], own['p'])}" for own in added[label]),
            ]
            for label in ablations
        ]
        parts += ["`dualg`, less the run that lacks a part:", markdown_table([["Part", *sets], *rows])]
    return parts


def measure_answers(dataset: Path, index_path: Path, work: Path, split: str, count: int) -> list[list[str]]:
    """Rows of (model, questions, passages, exact match, F1, failed calls). Replies are kept in `work`."""
    index, rows = Index.open(index_path), {}
    for model, limit, k, retrievers, chains in (
        (DEFAULT_MODEL, count, 5, {"dense, top 5": "dense", "mg2rag, top 5": "mg2rag"}, True),
        (READER, 2 * count, 3, {"dualg, top 3, with chains": "dualg"}, True),
        (READER, 2 * count, 3, {"dualg, top 3, without chains": "dualg"}, False),
    ):
        questions, generator = load_dataset(dataset, split, limit=limit), load_generator(model, max_tokens=16)
        for label, row in score_answers(
            index, questions, retrievers, generator, work, k, chains=chains
        ).items():
            scores = [f"{100 * row[name]:.1f}" for name in ("em", "f1")]
            rows[model, label] = [model, str(row["answered"]), label, *scores, str(row["failed"])]
    return [rows[key] for key in sorted(rows)]


def answers_section(rows: list[list[str]]) -> list[str]:
    return [
        "## Answers",
        "On a seeded sample of 2wiki's questions, with greedy replies of at most 16 tokens.",
        markdown_table([["Model", "Questions", "Passages", "Exact match", "F1", "Failed calls"], *rows]),
    ]

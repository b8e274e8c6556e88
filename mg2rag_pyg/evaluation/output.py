"""A report's folder. A later run replaces an earlier one's files, and touches nothing else."""

import csv
import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..retrieval.trec import write_run
from .page import render
from .plot import recall_plot
from .report import FORMAT, GoldHits, Report
from .tables import latex, markdown

_FILES = ("report.md", "report.html", "table.tex", "recall.svg", "per_query.jsonl", "per_query.csv")


def claim(folder: Path, labels: Iterable[str], answers: bool = False) -> list[Path]:
    """The files of the last report in `folder`. Refuse if this one would overwrite any other."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file; results need a folder")
    try:
        previous = json.loads((folder / "results.json").read_bytes())
        old = _paths(folder, previous["metrics"], previous["answers"]) if previous["format"] == FORMAT else []
    except (OSError, ValueError, KeyError, TypeError):
        old = []
    for path in _paths(folder, labels, answers):
        if path.exists() and path not in old:
            raise InputError(f"{path} is not from an earlier evaluation; choose another folder for results")
    folder.mkdir(parents=True, exist_ok=True)
    return old


def write_report(report: Report, folder: Path, gold: GoldHits) -> list[Path]:
    """Write every file, and return their paths."""
    for path in claim(folder, report.runs):
        if path.name != "results.json":
            path.unlink(missing_ok=True)
    # First, and in one step, because it is what marks the other files as ours.
    draft = folder / "results.json.part"
    draft.write_text(json.dumps(report.to_json(), indent=2) + "\n", "utf-8")
    draft.replace(folder / "results.json")
    (folder / "report.md").write_text(markdown(report), "utf-8")
    (folder / "report.html").write_text(render(report, gold), "utf-8")
    (folder / "table.tex").write_text(latex(report), "utf-8")
    metric, curves = report.curves
    if curves:
        (folder / "recall.svg").write_text(recall_plot(curves, metric), "utf-8")
    (folder / "runs").mkdir(exist_ok=True)
    for label, run in report.runs.items():
        write_run(_run_path(folder, label), run.results, file_name(label))
    rows = list(report.rows())
    (folder / "per_query.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows), "utf-8")
    with (folder / "per_query.csv").open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.DictWriter(file, list(dict.fromkeys(name for row in rows for name in row)))
        writer.writeheader()
        writer.writerows({name: _spreadsheet_cell(value) for name, value in row.items()} for row in rows)
    return [path for path in _paths(folder, report.runs, bool(report.answers)) if path.exists()]


def file_name(label: str) -> str:
    """A row's label as a safe file name, in lower case."""
    return re.sub(r"[^\w.-]+", "_", label).lower()[:100]


def _run_path(folder: Path, label: str) -> Path:
    return folder / "runs" / f"{file_name(label)}.trec"


def _paths(folder: Path, labels: Iterable[str], answers: bool) -> list[Path]:
    names = ["results.json", *_FILES, *(["answers.jsonl"] if answers else [])]
    return [folder / name for name in names] + [_run_path(folder, label) for label in labels]


def _spreadsheet_cell(value: Any) -> Any:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    value = " | ".join(value) if isinstance(value, list) else value
    return f"'{value}" if isinstance(value, str) and re.match(r"[\t\r]|\s*[=+\-@]", value) else value

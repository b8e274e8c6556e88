"""What an evaluation logs to Weights & Biases."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any

from ..documents.images import load_image
from ..errors import InputError, require
from ..retrieval.hits import Hit
from .metrics import METRICS
from .report import GoldHits, Report
from .tables import headline
from .tracking import start_run

_OPTIONS = ("name", "group", "tags")
_TABLE_QUESTIONS = 2_000
_THUMBNAIL = 256


@contextmanager
def report_logger(
    project: str | bool, options: Mapping[str, Any]
) -> Iterator[Callable[[Report, GoldHits, Sequence[Path]], None]]:
    """Start a run, or take the active one, and give the function that logs a report to it.

    An active run keeps its name. There `name` goes before each key, so that it can hold several evaluations.
    """
    if not isinstance(project, str | bool):
        raise InputError("`wandb` is a project's name, or True; an active run is used without being passed")
    if unknown := sorted(options.keys() - _OPTIONS):
        raise InputError(f"unknown W&B option {unknown[0]!r}; there are {', '.join(_OPTIONS)}")
    active = require("wandb", "wandb").run
    if active is not None and options.get("group") not in (None, active.group):
        raise InputError("the active W&B run's group cannot be changed: give it to `wandb.init`")
    prefix = f"{options['name']}/" if active is not None and options.get("name") else ""
    with start_run(project if isinstance(project, str) else "mg2rag", job_type="eval", **options) as run:
        yield partial(_log, run, prefix)


def _log(run: Any, prefix: str, report: Report, gold: GoldHits, files: Sequence[Path]) -> None:
    wandb = require("wandb", "wandb")
    # Under one key, which a sweep's own cannot collide with.
    run.config.update({f"{prefix}evaluation": report.config()}, allow_val_change=True)
    panels = {"metrics": _metrics_table(wandb, report), "per_query": _question_table(wandb, report, gold)}
    metric, curves = report.curves
    if curves:
        ks, title = list(range(1, report.ks[-1] + 1)), f"{METRICS[metric]} at k"
        panels["recall_at_k"] = wandb.plot.line_series(ks, list(curves.values()), list(curves), title, "k")
    # A logged figure gets a panel of its own, so all but the headline ones go to the summary alone.
    figures, shown = _figures(report), headline(report)
    panels |= {key: value for key, value in figures.items() if key.rpartition("/")[2] in shown}
    run.log({prefix + key: value for key, value in panels.items()})
    run.summary.update({prefix + key: value for key, value in figures.items()})

    artifact = wandb.Artifact(f"evaluation-{run.id}", type="evaluation")
    for path in files:
        artifact.add_file(str(path), path.relative_to(files[0].parent).as_posix())
    run.log_artifact(artifact)


def _figures(report: Report) -> dict[str, float]:
    """`LABEL/MEASURE` -> its value."""
    figures = {f"encoding/ms_{name}": ms for name, ms in report.encoding.items()}
    for label, run in report.runs.items():
        figures |= {f"{label}/{measure}": each.mean for measure, each in report.metrics[label].items()}
        figures |= {f"{label}/ms_{name}": ms for name, ms in run.latency.items()}
    for label, row in report.answers.items():
        figures |= {f"{label}/answers/{name}": value for name, value in row.items()}
    return figures


def _metrics_table(wandb: Any, report: Report) -> Any:
    columns = ["retriever", "measure", "mean", "low", "high", "questions", "p_dense", "p_strongest"]
    data = [
        [label, measure, each.mean, each.low, each.high, each.count, each.p, each.p_strongest]
        for label in report.labels
        for measure, each in report.metrics[label].items()
    ]
    return wandb.Table(columns=columns, data=data)


def _question_table(wandb: Any, report: Report, gold: GoldHits) -> Any:
    """A row for each question and retriever: what was asked, what was right, what was found and how."""

    def thumbnail(source: Any) -> Any:
        return None if source is None else wandb.Image(load_image(source, _THUMBNAIL), file_type="jpg")

    stored = cache(thumbnail)

    def first_image(hits: Sequence[Hit]) -> Any:
        return stored(next((hit.images[0].path for hit in hits if hit.images), None))

    texts = ["id", "retriever", "type", "question", "gold", "hits", "titles"]
    evidence = ["query_image", "gold_text", "gold_image", "top_text", "top_image", "chains"]
    table, records = wandb.Table(columns=[*texts, *evidence, *report.measures]), report.rows()
    for number, question in enumerate(report.dataset.questions[:_TABLE_QUESTIONS]):
        photo = None if question.query.id in report.audit.unasked else thumbnail(question.query.image)
        right = gold(question)
        for run, record in zip(report.runs.values(), records, strict=False):
            hits = (run.hits(report.main_metric) or run.results)[number]
            table.add_data(
                *(value if isinstance(value := record[name], str) else " | ".join(value) for name in texts),
                photo,
                "\n\n".join(f"{hit.title}\n{hit.text}".strip() for hit in right),
                first_image(right),
                hits[0].text if hits else "",
                first_image(hits[:1]),
                _chains(hits[:5]),
                *map(record.get, report.measures),
            )
    return table


def _chains(hits: Sequence[Hit]) -> str:
    steps = {rank: [step.label for step in hit.chain] for rank, hit in enumerate(hits, 1)}
    return "\n".join(f"{rank}. {' → '.join(labels)}" for rank, labels in steps.items() if len(labels) > 1)

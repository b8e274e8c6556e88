"""Weights & Biases: one way to start a run, shared with training, and what an evaluation logs."""

import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..documents.images import load_image
from ..errors import InputError, require

if TYPE_CHECKING:
    from .report import Report

_TABLE_QUESTIONS = 2_000
_THUMBNAIL = 256

# Left on, these record the command line, the git remote, the source and the terminal: any may hold a key.
_PRIVATE = {
    "console": "off",
    "disable_code": True,
    "disable_git": True,
    "save_code": False,
    "x_disable_machine_info": True,
    "x_disable_meta": True,
    "x_disable_stats": True,
}


@contextmanager
def start_run(
    project: str, *, job_type: str, name: str | None = None, config: Mapping[str, Any] | None = None
) -> Iterator[Any]:
    """A `wandb.Run` in `project` or `entity/project`, finished on exit, and marked failed by an exception.

    It never prompts: with no key it logs offline. WANDB_MODE, WANDB_DIR and a sweep agent's variables apply.
    """
    wandb = require("wandb", "wandb")
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
    entity, _, project = project.rpartition("/")
    try:
        mode = wandb.setup().settings.mode
        if mode not in ("offline", "dryrun", "disabled") and not wandb.login(prompt=False, verify=False):
            print("W&B has no key, so this run is logged offline; `wandb sync` uploads it.", file=sys.stderr)
            mode = "offline"
        run = wandb.init(
            project=project,
            entity=entity or None,
            name=name,
            job_type=job_type,
            config=dict(config or {}),
            mode=mode,
            settings=wandb.Settings(**_PRIVATE),
        )
    except (wandb.errors.Error, ValueError) as error:
        raise InputError(f"cannot start a W&B run: {' '.join(str(error).split())}") from error
    with run:
        yield run


def log_report(run: Any, report: "Report", files: Sequence[Path]) -> None:
    """The config, `LABEL/MEASURE` for each figure, the per-query table, and `files` as an artifact."""
    wandb = require("wandb", "wandb")
    run.config.update(
        {"evaluation": report.config()}
    )  # under one key, which a sweep's own cannot collide with
    figures: dict[str, Any] = {f"encoding/ms_{name}": ms for name, ms in report.encoding.items()}
    for label, retrieved in report.runs.items():
        figures |= {
            f"{label}/{measure}": estimate.mean for measure, estimate in report.metrics[label].items()
        }
        figures |= {f"{label}/ms_{name}": ms for name, ms in retrieved.latency.items()}
    for label, row in report.answers.items():
        figures |= {f"{label}/answers/{name}": value for name, value in row.items()}

    def picture(source: Any) -> Any:
        return None if source is None else wandb.Image(load_image(source, _THUMBNAIL), file_type="jpg")

    texts = ["id", "retriever", "type", "question", "gold", "hits", "titles"]
    table = wandb.Table(columns=[*texts, "query_image", "top_image", "top_text", *report.measures])
    rows = report.rows()
    for number, question in enumerate(report.dataset.questions[:_TABLE_QUESTIONS]):
        photo = None if question.query.id in report.audit.unasked else picture(question.query.image)
        for retrieved, record in zip(report.runs.values(), rows, strict=False):
            hits = (retrieved.chunks or retrieved.results)[number]
            table.add_data(
                *(value if isinstance(value := record[name], str) else " | ".join(value) for name in texts),
                photo,
                picture(hits[0].images[0].path if hits and hits[0].images else None),
                hits[0].text if hits else "",
                *map(record.get, report.measures),
            )
    run.log(figures | {"per_query": table})

    artifact = wandb.Artifact(f"evaluation-{run.id}", type="evaluation")
    for path in files:
        artifact.add_file(str(path), path.relative_to(files[0].parent).as_posix())
    run.log_artifact(artifact)

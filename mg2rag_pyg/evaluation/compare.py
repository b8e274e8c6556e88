"""From a dataset to a report, in one call."""

import os
import platform
import re
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch

from ..errors import InputError
from ..generation import load_generator
from ..generation.generator import GeneratorLike
from ..index import Index
from .answers import score_answers
from .corpus import prepare
from .dataset import Dataset
from .lineup import Retrievers, line_up
from .output import claim, write_report
from .report import Report
from .runs import run_retrievers
from .tracking import log_report, start_run

KS = (1, 2, 5, 10)
MAX_K = 1_000
_LIBRARIES = ("mg2rag-pyg", "torch", "torch-geometric", "transformers", "sentence-transformers", "spacy")


def evaluate(
    index: Index | str | os.PathLike[str],
    dataset: Dataset,
    retrievers: Retrievers = ("mg2rag",),
    *,
    overrides: Mapping[str, Any] | None = None,
    ks: Sequence[int] = KS,
    out: str | os.PathLike[str] | None = None,
    wandb: str | None = None,
    generator: GeneratorLike | None = None,
    answer_options: Mapping[str, Any] | None = None,
    seed: int = 0,
    **index_options: Any,
) -> Report:
    """Compare retrievers with each other and with dense search.

    Args:
        index: An index of the dataset's corpus, or its folder. It is built there if it is missing.
        retrievers: Anything that `Index.search` takes as `retriever`, in a list or under labels.
        overrides: Settings to change in each of them but the baseline.
        ks: The cut-offs.
        out: A folder for the tables, JSON, TREC runs, per-query results and plot.
        wandb: A W&B project to log to.
        generator: An answer model. Each retriever's answers are then scored too, beside no retrieval.
        answer_options: For `score_answers`.
        seed: For the intervals and tests.
        index_options: For `Index.build` or `Index.open`, such as `device`.
    """
    if not ks or not all(1 <= k <= MAX_K for k in ks):
        raise InputError(f"each k must be from 1 to {MAX_K:,}, not {list(ks)}")
    if seed < 0:
        raise InputError(f"the seed must not be negative, as {seed} is")
    if not dataset.questions:
        raise InputError(f"{dataset.name} has no questions")
    if generator is not None and not any(question.answers for question in dataset.questions):
        raise InputError(f"no question of {dataset.name} has an answer to score against")
    specs = line_up(retrievers, overrides or {})
    with ExitStack() as stack:  # whatever can refuse does so before the long work
        folder = Path(out if out is not None else stack.enter_context(tempfile.TemporaryDirectory()))
        claim(folder, specs, generator is not None)
        run = stack.enter_context(start_run(wandb, job_type="eval")) if wandb else None
        index, dataset, audit = prepare(index, dataset, **index_options)
        unasked = set(audit.unasked)
        runs, encoding = run_retrievers(index, dataset, unasked, specs, max(ks))
        report = Report(
            dataset, runs, tuple(sorted(set(ks))), seed, audit, encoding, index.info(), _environment()
        )
        files = write_report(report, folder) if out is not None or run else []
        if generator is not None:
            askable = replace(dataset, questions=[q for q in dataset.questions if q.query.id not in unasked])
            model, options = load_generator(generator), dict(answer_options or {})
            report.answers = score_answers(index, askable, specs, model, folder, **options)
            # A server's name holds its URL, where a key may stand before the host or after a question mark.
            report.generator = {"model": re.sub(r"(?<=://)\S*@|\?\S*", "", model.name), **options}
            files = files and write_report(report, folder)
        if run:
            log_report(run, report, files)
    return report


def _environment() -> dict[str, Any]:
    return {
        "python": platform.python_version(),
        "platform": platform.platform(),
        "threads": torch.get_num_threads(),
        "gpu": torch.cuda.get_device_name() if torch.cuda.is_initialized() else None,
        **{library: version(library) for library in _LIBRARIES},
    }

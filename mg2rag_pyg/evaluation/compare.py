"""From a dataset to a report, in one call."""

import os
import platform
import re
import tempfile
from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch

from ..errors import InputError
from ..generation import check_options, load_generator
from ..generation.generator import GeneratorLike
from ..index import Index
from .answers import NO_RETRIEVAL, score_answers
from .batches import batched
from .corpus import check_index_options, prepare
from .dataset import MAX_K, Dataset
from .lineup import Rankers, line_up
from .lookup import Lookup
from .output import claim, write_report
from .report import Report
from .runs import run_rows
from .wandb_report import report_logger

KS = (1, 2, 5, 10)
PAGE_KS = (1, 3, 5)
_LIBRARIES = ("mg2rag-pyg", "torch", "torch-geometric", "transformers", "sentence-transformers", "spacy")


def evaluate(
    index: Index | str | os.PathLike[str],
    dataset: Dataset,
    retrievers: Rankers = ("mg2rag",),
    *,
    overrides: Mapping[str, Any] | None = None,
    baselines: Collection[str] = (),
    ks: Sequence[int] | None = None,
    out: str | os.PathLike[str] | None = None,
    wandb: str | bool | None = None,
    wandb_options: Mapping[str, Any] | None = None,
    generator: GeneratorLike | None = None,
    answer_options: Mapping[str, Any] | None = None,
    seed: int = 0,
    **index_options: Any,
) -> Report:
    """Compare retrievers with each other and with dense search.

    Args:
        index: An index of the dataset's corpus, or its folder. It is built there if it is missing.
        retrievers: The rows, in a list or under labels. Each is anything that `Index.search` takes as
            `retriever`; a `function(query, k)` that returns document ids, best first, where `query` is the
            question's string and also has `image` and `id`; the path of a TREC run; another `Index`; or
            `(index or its folder, retriever)`.
        overrides: Settings to change in each row that is given by its settings, except the baselines.
        baselines: The labels of further rows to count as baselines, beside the built-in ones and `paper`.
        ks: The cut-offs: by default 1, 2, 5 and 10, or 1, 3 and 5 where pages are scored.
        out: A folder for the tables, JSON, TREC runs, per-query results and plot.
        wandb: A W&B project, or True for the default one. If a run is active, it is used and left open.
        wandb_options: The run's `name`, `group` and `tags`.
        generator: An answer model. Each retriever's answers are then scored too, beside no retrieval.
        answer_options: `k`, and the options of `generation.answer`.
        seed: For the intervals and tests.
        index_options: For `Index.build` or `Index.open`, such as `device`, if `index` is a folder.
    """
    if ks is None:
        ks = PAGE_KS if any(question.pages for question in dataset.questions) else KS
    answer_options = dict(answer_options or {})
    check_index_options(index, index_options)
    check_options({name: value for name, value in answer_options.items() if name != "k"})
    _check_arguments(dataset, ks, seed, generator is not None)
    if wandb_options and not wandb:
        raise InputError("a W&B name, group or tags need a project (--wandb)")
    runtime = {name: index_options[name] for name in ("device", "trust_remote_code") if name in index_options}
    rows = line_up(retrievers, dataset, overrides or {}, **runtime)
    for label in [baselines] if isinstance(baselines, str) else baselines:
        if label not in rows:
            raise InputError(f"the baseline {label!r} is not among the rows: {', '.join(rows)}")
        rows[label].baseline = True
    if generator is not None and NO_RETRIEVAL in rows:
        raise InputError(f"{NO_RETRIEVAL!r} is the label of the answers with no passages: choose another")

    with ExitStack() as stack:  # whatever can refuse does so before the long work
        folder = Path(out if out is not None else stack.enter_context(tempfile.TemporaryDirectory()))
        claim(folder, rows, generator is not None)
        log = stack.enter_context(report_logger(wandb, wandb_options or {})) if wandb else None
        index, dataset, audit = prepare(index, dataset, **index_options)
        for row in rows.values():
            row.open(index, dataset)
        unasked = set(audit.unasked)
        askable = replace(dataset, questions=[q for q in dataset.questions if q.query.id not in unasked])
        batches = batched(askable.questions)
        runs, encoding = run_rows(index, dataset, batches, rows, max(ks))
        report = Report(
            dataset, runs, tuple(sorted(set(ks))), seed, audit, encoding, index.info(), _environment()
        )
        gold = Lookup(index).gold_of(batches)
        files = write_report(report, folder, gold) if out is not None or log else []
        if generator is not None:
            model = load_generator(generator)
            report.answers = score_answers(index, askable, rows, model, folder, **answer_options)
            # A server's name holds its URL, where a key may stand before the host or after a question mark.
            report.generator = {"model": re.sub(r"(?<=://)\S*@|\?\S*", "", model.name), **answer_options}
            files = files and write_report(report, folder, gold)
        if log:
            log(report, gold, files)
    return report


def _check_arguments(dataset: Dataset, ks: Sequence[int], seed: int, answers: bool) -> None:
    if not ks or not all(1 <= k <= MAX_K for k in ks):
        raise InputError(f"each k must be from 1 to {MAX_K:,}, not {list(ks)}")
    if seed < 0:
        raise InputError(f"the seed must not be negative, as {seed} is")
    if not dataset.questions:
        raise InputError(f"{dataset.name} has no questions")
    if answers and not any(question.answers for question in dataset.questions):
        raise InputError(f"no question of {dataset.name} has an answer to score against")


def _environment() -> dict[str, Any]:
    return {
        "python": platform.python_version(),
        "platform": platform.platform(),
        "threads": torch.get_num_threads(),
        "gpu": torch.cuda.get_device_name() if torch.cuda.is_initialized() else None,
        **{library: version(library) for library in _LIBRARIES},
    }

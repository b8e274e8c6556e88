"""Benchmarks in their native files."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from ...errors import InputError
from ..dataset import Dataset
from . import beir, crisismmd, evqa, hipporag, infoseek, mmqa, pages, scienceqa, webqa
from .common import find

# Format -> its reader, and the files that give it away. The first format that fits is taken.
FORMATS: dict[str, tuple[Callable[[Path, str], Dataset], tuple[str, ...]]] = {
    "beir": (beir.read, ("qrels", "corpus.jsonl")),
    "pages": (pages.read, ("documents", "samples.json", "queries.*", "questions.*")),
    "infoseek": (infoseek.read, ("infoseek_*.jsonl",)),
    "scienceqa": (scienceqa.read, ("pid_splits.json",)),
    "crisismmd": (crisismmd.read, ("crisismmd_datasplit*", "task_*_text_img_train.tsv")),
    "crisismmd-humanitarian": (partial(crisismmd.read, task="humanitarian"), ()),
    "crisismmd-damage": (partial(crisismmd.read, task="damage"), ()),
    "mmqa": (mmqa.read, ("MMQA_*.jsonl",)),
    "webqa": (webqa.read, ("WebQA_train_val.json",)),
    "evqa": (evqa.read, ("encyclopedic_kb_wiki.json", "train.csv", "val.csv", "test.csv")),
    "hipporag": (hipporag.read, ("*_corpus.json", "hotpotqa.json", "musique.json", "2wikimultihopqa.json")),
}


def load_dataset(
    path: str | os.PathLike[str],
    split: str = "test",
    *,
    format: str | None = None,
    kb_size: int | None = None,
    limit: int | None = None,
    seed: int = 0,
) -> Dataset:
    """One split of the benchmark at `path`: a folder, or one of HippoRAG's question files.

    Args:
        format: One of `FORMATS`. By default the names of the files decide.
        kb_size: Cut the corpus to this many documents, keeping the gold ones of the whole split.
        limit: Draw this many questions. The corpus stays as it is, so the same index serves.
        seed: For both draws.
    """
    path = Path(os.path.abspath(Path(path).expanduser()))  # noqa: PTH100, as `resolve` would rename a linked folder
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    format = format or _detect(path)
    if format not in FORMATS:
        raise InputError(f"unknown dataset format {format!r}; choose from {', '.join(FORMATS)}")
    dataset = FORMATS[format][0](path, split)
    if not dataset.questions:
        raise InputError(f"{path}: split {split!r} has no questions")
    if kb_size is not None:
        dataset = dataset.cut(kb_size, seed)
    if limit is not None:
        dataset = dataset.sample(limit, seed)
    source = {"split": split, "format": format, "kb_size": kb_size, "limit": limit, "seed": seed}
    return replace(dataset, source={"path": str(path), **source})


def _detect(path: Path) -> str:
    if not path.is_dir():
        if path.suffix != ".json":
            raise InputError(f"{path} is a file; name the benchmark's folder")
        return "hipporag"
    for name, (_, files) in FORMATS.items():
        if find(path, *files):
            return name
    raise InputError(
        f"{path} is not a known benchmark; BEIR's layout is corpus.jsonl, queries.jsonl and qrels/, "
        "and that for pages is documents/ and queries.jsonl"
    )

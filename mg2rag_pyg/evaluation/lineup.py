"""The rows of a comparison, labelled and checked before any index is built."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from ..errors import InputError
from ..index import Index
from ..retrieval.dualg.retriever import network_of
from ..retrieval.registry import RetrieverSpec, is_bundled, is_checkpoint
from ..retrieval.retriever import Retriever
from ..retrieval.settings import BaselineSettings, parse_settings
from ..settings import read_settings
from ..storage.manifest import MANIFEST
from .dataset import Dataset
from .output import file_name
from .outside import FunctionRow, QueryText, RunFileRow
from .report import BASELINE
from .rows import Row, SearchRow
from .run_file import is_run_file

Ranker: TypeAlias = (
    RetrieverSpec
    | Retriever
    | Callable[[QueryText, int], Iterable[Any]]
    | Index
    | tuple[Index | str | os.PathLike[str], RetrieverSpec | Retriever]
)
"""What a row can be made from. A path may also name a TREC run or another index."""

Rankers: TypeAlias = Ranker | Sequence[Ranker] | Mapping[str, Ranker]


def line_up(
    rankers: Rankers, dataset: Dataset, overrides: Mapping[str, Any], **open_options: Any
) -> dict[str, Row]:
    """Label -> row, dense first. Labels that would share a file are numbered.

    `open_options` are for `Index.open`, where a row names another index by its folder.
    """
    if isinstance(rankers, Mapping):
        given = [(str(label), ranker) for label, ranker in rankers.items()]
    else:
        single = isinstance(rankers, str | Retriever) or not isinstance(rankers, Iterable)
        listed: Any = [rankers] if single else rankers
        given = [(_label(ranker), ranker) for ranker in listed]
    rows: dict[str, Row] = {}
    for name, ranker in [(BASELINE, BASELINE), *given]:
        row = make_row(ranker, dataset, overrides, **open_options)
        if not _alike(rows.get(name), row):
            label, number = name, 1
            while file_name(label) in map(file_name, rows):
                label = f"{name[:90]}-{(number := number + 1)}"
            rows[label] = row
    settings = [row.retriever for row in rows.values() if isinstance(row, SearchRow)]
    if overrides and not any(isinstance(s, Mapping) and overrides.keys() <= s.keys() for s in settings):
        raise InputError(f"none of the retrievers has settings to change ({', '.join(overrides)})")
    return rows


def make_row(ranker: Any, dataset: Dataset, overrides: Mapping[str, Any], **open_options: Any) -> Row:
    """The `Row` for one `Ranker`. `overrides` replace settings of a graph retriever that is given by name."""
    if isinstance(ranker, Index) or _is_index_folder(ranker):
        ranker = ranker, "mg2rag"
    if _is_pair(ranker):
        other = ranker[0] if isinstance(ranker[0], Index) else Index.open(ranker[0], **open_options)
        return _search_row(ranker[1], overrides, other)
    if network_of(ranker) is not None:
        return SearchRow(ranker)
    if callable(ranker) and not isinstance(ranker, Retriever):
        return FunctionRow(ranker)
    if isinstance(ranker, str | os.PathLike) and is_run_file(Path(ranker).expanduser()):
        return RunFileRow(Path(ranker).expanduser(), dataset)
    return _search_row(ranker, overrides)


def _search_row(spec: Any, overrides: Mapping[str, Any], other: Index | None = None) -> SearchRow:
    """An object or a checkpoint keeps the settings that it was made with, and a baseline takes none."""
    if isinstance(spec, Retriever):
        return SearchRow(spec, other, isinstance(spec.settings, BaselineSettings))
    if not isinstance(spec, str | os.PathLike | Mapping):
        raise InputError(
            "a row is a retriever, its name or settings, a function(query, k), a TREC run, an index, "
            f"or (index, retriever); not {type(spec).__name__}"
        )
    if not isinstance(spec, Mapping) and is_checkpoint(spec):
        return SearchRow(spec, other)
    values = spec if isinstance(spec, Mapping) else read_settings(spec, "retrievers")
    settings = parse_settings(values, _label(spec))
    if not isinstance(settings, BaselineSettings):
        settings = parse_settings({**values, **overrides}, _label(spec))
    baseline = isinstance(settings, BaselineSettings) or settings.method == "paper"
    return SearchRow(settings.model_dump(mode="json"), other, baseline)


def _label(ranker: Any) -> str:
    if _is_pair(ranker):
        return f"{_label(ranker[1])} on {_label(ranker[0])}"
    if isinstance(ranker, Index):
        return ranker.path.name
    if isinstance(ranker, Mapping):
        return str(ranker.get("method", "mg2rag"))
    if isinstance(ranker, str | os.PathLike):
        path = Path(ranker)
        return (path.stem if path.suffix in (".yaml", ".yml", ".trec", ".run") else path.name) or "retriever"
    return getattr(ranker, "__name__", type(ranker).__name__).strip("<>")


def _is_pair(ranker: object) -> bool:
    match ranker:
        case [Index() | str() | os.PathLike(), _]:
            return True
    return False


def _is_index_folder(ranker: object) -> bool:
    if not isinstance(ranker, str | os.PathLike) or is_bundled(ranker):
        return False
    return (Path(ranker).expanduser() / MANIFEST).is_file()


def _alike(row: Row | None, other: Row) -> bool:
    if not (isinstance(row, SearchRow) and isinstance(other, SearchRow)):
        return False
    return row.other is other.other and row.retriever == other.retriever

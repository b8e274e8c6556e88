"""Reading a TREC run: lines of `query Q0 document rank score tag`."""

import math
import re
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from ..documents.opening import located, read_lines, suffix
from ..errors import InputError

_LINE = re.compile(r"(\S+)\s+\S+\s+(\S+)\s+(\d+)(?:\.0*)?\s+(\S+)(?:\s+\S+)?")


class RunFile(NamedTuple):
    """The rankings in a TREC run file."""

    rankings: dict[str, list[str]]
    """A query's id -> document ids by falling score, and equal scores by falling id, as in trec_eval."""
    reordered: list[str]
    """The queries for which the file's ranks give another order."""


def is_run_file(path: Path) -> bool:
    """Whether a file is a TREC run: by its extension or, unless that means settings, by its first line."""
    if suffix(path) in (".trec", ".run"):
        return True
    if suffix(path) in (".yaml", ".yml", ".json") or not path.is_file():
        return False
    with located(path):
        first = next((line.strip() for line in read_lines(path) if line.strip()), "")
    return bool(_LINE.fullmatch(first)) and not first.startswith("#")


def read_run(path: Path) -> RunFile:
    """Read a TREC run. A malformed line is an `InputError` that names it."""
    entries: dict[str, list[tuple[float, str, int]]] = {}
    with located(path):
        for number, line in enumerate(read_lines(path), 1):
            if line.strip():
                with located(f"{path}, line {number}"):
                    query, document, rank, score = _parse(line.strip())
                entries.setdefault(query, []).append((score, document, rank))
    run = RunFile({}, [])
    for query, found in entries.items():
        _, documents, ranks = zip(*sorted(found, reverse=True), strict=True)
        run.rankings[query] = list(documents)
        if any(earlier > later for earlier, later in pairwise(ranks)):
            run.reordered.append(query)
    return run


def _parse(line: str) -> tuple[str, str, int, float]:
    if not (match := _LINE.fullmatch(line)):
        raise InputError("expected `query Q0 document rank score tag`, with %20 for a space in an id")
    try:
        score = float(match[4])
    except ValueError:
        score = math.nan
    if math.isnan(score):
        raise InputError(f"the score must be a number, not {match[4]!r}")
    return match[1], match[2], int(match[3]), score

"""JSON and JSON Lines."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ...errors import InputError
from .. import limits
from ..opening import located, read_bytes, read_lines
from ..values import wrong_type

_DECODER = json.JSONDecoder(strict=False)  # a raw tab inside a string is not ambiguous
_NOT_SPACE = re.compile(r"[^\s\ufeff]")


def read_jsonl(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """(line, object) for each line that is not blank."""
    for number, line in enumerate(read_lines(path), 1):
        with located(f"{path}, line {number}"):
            if line.lstrip().startswith("["):
                raise InputError("expected one JSON object a line; name a file that holds an array *.json")
            records = [_object(value) for value in _values(line.rstrip(), "column {0.colno}")]
        yield from ((number, record) for record in records)


def read_json(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """(count, object) for an array of objects, one object or several, {id: object} or {name: array}."""
    text = read_bytes(path, limits.MAX_FILE_BYTES).decode("utf-8-sig")
    values = list(_values(text, "line {0.lineno}, column {0.colno}"))
    for number, value in enumerate(_unwrapped(values[0]) if len(values) == 1 else values, 1):
        with located(f"{path}, record {number}"):
            record = _object(value)
        yield number, record


def _values(text: str, position: str) -> Iterator[Any]:
    end = 0
    while start := _NOT_SPACE.search(text, end):
        try:
            value, end = _DECODER.raw_decode(text, start.start())
        except json.JSONDecodeError as error:
            near = text[max(error.pos - 15, 0) : error.pos + 15]
            raise InputError(
                f"not valid JSON at {position.format(error)}, near {near!r}: {error.msg}"
            ) from None
        except ValueError as error:
            raise InputError(f"not valid JSON ({error})") from None
        yield value


def _unwrapped(value: Any) -> list[Any]:
    if not isinstance(value, dict):
        return value if isinstance(value, list) else [value]
    if not {key.lower() for key in value} & {"_id", "id", "text"}:
        if value and all(isinstance(item, dict) for item in value.values()):
            return [item if item.keys() & {"_id", "id"} else {"_id": k, **item} for k, item in value.items()]
        tables = [v for v in value.values() if v and isinstance(v, list) and isinstance(v[0], dict)]
        if len(tables) == 1:
            return tables[0]
    return [value]


def _object(value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise wrong_type("a record", "a JSON object", value)
    return value

"""JSON and JSON Lines."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ...errors import InputError
from .. import limits
from ..opening import decode, located, read_bytes, read_lines
from ..values import wrong_type
from .fields import DOCUMENT

_NOT_SPACE = re.compile(r"[^\s\ufeff]")
_COLLECTIONS = {"documents", "docs", "data", "records", "rows", "items", "results", "corpus", "queries"}


def _fields(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        for key, value in pairs:
            if value != fields[key]:
                raise InputError(f"the field {key!r} is given twice, with different values")
    return fields


_DECODER = json.JSONDecoder(strict=False, object_pairs_hook=_fields)  # a raw tab in a string is not ambiguous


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
    text = decode(read_bytes(path, limits.MAX_FILE_BYTES))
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
        except InputError:
            raise
        except ValueError as error:
            raise InputError(f"not valid JSON ({error})") from None
        yield value


def _unwrapped(value: Any) -> list[Any]:
    """The records in a file's one value. What is written around a list of them is kept as `collection`."""
    if not isinstance(value, dict):
        return value if isinstance(value, list) else [value]
    if _is_record(value):
        return [value]
    if value and all(isinstance(item, dict) for item in value.values()):
        return [item if item.keys() & {"_id", "id"} else {"_id": k, **item} for k, item in value.items()]
    tables = [key for key, v in value.items() if v and isinstance(v, list) and isinstance(v[0], dict)]
    if len(tables) != 1:
        return [value]
    records, around = value[tables[0]], {key: item for key, item in value.items() if key != tables[0]}
    if all(isinstance(item, int | float | None) for item in around.values()):  # a version or a count
        return records
    titled = any(key.lower() in ("title", "headline") for key in around)  # then a list of authors is its own
    written = any(key.lower() in DOCUMENT["text"] for key in records[0])
    if tables[0].lower() in _COLLECTIONS or written or (_is_record(records[0]) and not titled):
        return [{"collection": around, **_object(record)} for record in records]
    return [value]


def _is_record(value: dict[str, Any]) -> bool:
    own = (key.lower() for key, item in value.items() if not isinstance(item, dict | list) or key == "text")
    return any(key in (*DOCUMENT["id"], *DOCUMENT["text"]) for key in own)


def _object(value: Any) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise wrong_type("a record", "a JSON object", value)
    return value

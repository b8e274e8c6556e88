"""Files of records (JSONL, JSON, CSV, TSV, Parquet), and records as documents and queries."""

import json
import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..errors import InputError
from . import limits
from .document import Document, ImageSource, Query
from .opening import EmptyFile, located, suffix
from .readers.delimited import read_delimited
from .readers.fields import DOCUMENT, QUERY
from .readers.json_files import read_json, read_jsonl
from .readers.parquet import read_parquet
from .values import clean_id, clean_json, wrong_type

Record = dict[str, Any]

_ON_THE_WEB = re.compile(r"(?i)(?:(?!file:)[a-z][a-z\d]+:)?//")

READERS: dict[str, Callable[[Path], Iterator[tuple[int, Record]]]] = {
    ".jsonl": read_jsonl,
    ".ndjson": read_jsonl,
    ".json": read_json,
    ".csv": read_delimited,
    ".tsv": read_delimited,
    ".parquet": read_parquet,
}


def read_records(path: str | os.PathLike[str]) -> Iterator[tuple[int, Record]]:
    """Stream (line, record). In JSON and Parquet, which have no lines, records are counted from 1."""
    path = Path(path)
    with located(path):
        if suffix(path) not in READERS:
            raise InputError(f"expected a file of records ({', '.join(READERS)})")
        yield from READERS[suffix(path)](path)


def place(path: Path, number: int) -> str:
    """Where record `number` of `read_records(path)` is, for a message."""
    return f"{path}, {'record' if suffix(path) in ('.json', '.parquet') else 'line'} {number}"


def read_queries(path: str | os.PathLike[str]) -> list[Query]:
    """The queries in a file of records. If the file has no ids, they are numbered from 1."""
    path = Path(path)
    queries: dict[str, tuple[int, Query]] = {}
    for number, fields, others in _split(path, QUERY, ""):
        with located(place(path, number)):
            images = [path.parent / i if isinstance(i, str) else i for i in _images(fields.get("image"))]
            if len(images) > 1:
                raise InputError(f"a query has one image, not {len(images)}")
            if images and isinstance(images[0], Path) and not images[0].is_file():
                raise InputError(f"no such image file: {images[0]}")
            if not fields.keys() & {"text", "image"}:
                raise InputError(f"a query needs a `text` or an `image` field; found {list(others)}")
            query = Query(_text(fields.get("text")), images[0] if images else None, fields["id"])
            first, same = queries.setdefault(query.id, (number, query))
            if same != query:
                raise InputError(f"id {query.id!r} is also that of a different query at {place(path, first)}")
    return [query for _, query in queries.values()]


def record_documents(
    path: Path, source: str, find_image: Callable[[str | bytes], ImageSource | None], origin: str = ""
) -> Iterator[tuple[str, Document]]:
    """(place, document) for each record. One with no text field is spelled out as `column: value` lines."""
    for number, fields, others in _split(path, DOCUMENT, f"{source}#"):
        with located(place(path, number)):
            others = clean_json({k: v for k, v in others.items() if v is not None and v != ""}, "the record")
            metadata = _parsed(fields.get("metadata"), "{") or {}
            if not isinstance(metadata, Mapping):
                raise wrong_type("metadata", "an object", metadata)
            text = _text(fields["text"]) if "text" in fields else _spelled_out(others)
            links = _images(fields.get("images"))
            if remote := [link for link in links if isinstance(link, str) and _ON_THE_WEB.match(link)]:
                others["image_urls"] = remote
            document = Document(
                id=fields["id"],
                text=text,
                title=_text(fields.get("title")),
                images=[image for link in links if link not in remote and (image := find_image(link))],
                metadata=_merged(others, metadata),
                **_graph_fields(others),
                source=source,
                origin=origin if fields["id"].startswith(f"{source}#") else "",
            )
            limits.check(len(document.text), limits.MAX_TEXT_BYTES, "characters")
        yield place(path, number), document


def _merged(others: Record, metadata: Mapping[str, Any]) -> Record:
    """Other fields join the metadata. One whose name is taken there becomes `record.<name>`."""
    renamed = {f"record.{k}" if metadata.get(k, v) != v else k: v for k, v in others.items()}
    return {**renamed, **metadata}


def _graph_fields(others: Record) -> Record:
    """`links`, `triples` and `aliases`, each if it has the shape that `Document` takes. URLs are no links."""
    fields = {}
    for key, value in others.items():
        if (name := key.strip().lower()) in ("links", "triples", "aliases"):
            with suppress(InputError):
                items = _listed(value)
                if name != "links" or not any("://" in str(item) for item in items):
                    fields[name] = getattr(Document("record", **{name: items}), name)  # type: ignore[arg-type]
    return fields


def _listed(value: Any) -> list[Any]:
    """A list, or one in a table's cell: as JSON, as pandas writes it, or separated by `|`."""
    if isinstance(value, str) and re.fullmatch(r"\['.*'\]|\[\]", value):
        value = re.findall(r"'(.*?)'", value)
    if isinstance(value, str) and re.match(r'\[\s*(?:["\[]|[\d,\s]+\]$)', value):
        value = _parsed(value, "[")
    if isinstance(value, str):
        return [item.strip() for item in value.split("|") if item.strip()]
    return value if isinstance(value, list) else [value]


def _is_filled(value: Any) -> bool:
    return (
        value is not None
        and value == value
        and value != []
        and not (isinstance(value, str) and not value.strip())
    )


def _split(
    path: Path, names: dict[str, tuple[str, ...]], prefix: str
) -> Iterator[tuple[int, Record, Record]]:
    """(line, known fields, other fields). Either every record has an id or none does."""
    first: tuple[int, bool] | None = None
    for count, (number, record) in enumerate(read_records(path), 1):
        others, keys = dict(record), {key.strip().lower(): key for key in record}
        fields = {}
        for field, aliases in names.items():
            present = [keys[alias] for alias in aliases if alias in keys]
            if present:
                fields[field] = others.pop(next((k for k in present if _is_filled(record[k])), present[0]))
        with located(place(path, number)):
            given = clean_id(fields["id"]).strip() if _is_filled(fields.get("id")) else ""
        first = first or (number, bool(given))
        if first[1] != bool(given):
            raise InputError(
                f"{place(path, first[0] if given else number)}: the record has no id (`_id` or `id`)"
            )
        yield number, {**fields, "id": given or f"{prefix}{count}"}, others
    if first is None:
        raise EmptyFile(f"{path}: holds no records")


def _text(value: Any) -> Any:
    """A title such as 1984 is text. So is pandas' NaN for an empty cell, and a list of paragraphs."""
    if type(value) in (int, float):
        return str(value).removesuffix(".0") if value == value else ""
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return "\n\n".join(item.strip() for item in value)
    return value


def _spelled_out(record: Record) -> str:
    def spell(value: Any) -> str:
        if isinstance(value, dict):
            return "; ".join(f"{key}: {spell(item)}" for key, item in value.items())
        return ", ".join(map(spell, value)) if isinstance(value, list) else str(value)

    return "\n\n".join(f"{key}: {spell(value)}" for key, value in record.items())


def _parsed(value: Any, opening: str) -> Any:
    """A table's cell may hold a list or an object as JSON."""
    if not (isinstance(value, str) and value.startswith(opening)):
        return value
    try:
        return json.loads(value)
    except ValueError:
        raise InputError(f"{value[:80]!r} is not valid JSON") from None


def _images(value: Any) -> list[str | bytes]:
    """A path, paths separated by `|`, a list, or the {bytes, path} of Hugging Face datasets."""
    links: list[str | bytes] = []
    for item in _listed(value):
        if isinstance(item, dict) and item.keys() & {"bytes", "path"}:
            item = item.get("bytes") or item.get("path")
        if isinstance(item, str | bytes):
            links.append(item.strip().replace("\\", "/") if isinstance(item, str) else item)
        elif item is not None and item == item:
            raise wrong_type("an image", "a path", item)
    return [link for link in links if link]

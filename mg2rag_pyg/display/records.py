"""Hits and answers as plain data, ready for `json.dumps`."""

import os
from dataclasses import asdict
from typing import Any

from ..documents import ImageSource
from ..generation import Answer
from ..retrieval.hits import Hit, Results


def to_json(found: Results | Answer) -> dict[str, Any]:
    """Results as their `query`, `match` and `hits`, or an answer as its fields, its text under `answer`."""
    query = {"id": found.query.id, "text": found.query.text, "image": _image_name(found.query.image)}
    if not isinstance(found, Answer):
        return {"query": query, "match": found.match, "hits": [hit_record(hit) for hit in found]}
    return {
        "query": query,
        "answer": found.text,
        "reply": found.reply,
        "truncated": found.truncated,
        "prompt": found.prompt,
        "passages": [hit_record(hit) for hit in found.passages],
        "images": [_image_name(image) for image in found.images],
    }


def hit_record(hit: Hit) -> dict[str, Any]:
    """Every field of `hit`, in JSON's types."""
    return _plain(asdict(hit) | {"chain": [asdict(step) for step in hit.chain]})


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _image_name(image: ImageSource | None) -> str | None:
    if isinstance(image, str | os.PathLike):
        return os.fspath(image)
    return None if image is None else "<in memory>"

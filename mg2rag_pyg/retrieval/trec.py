"""TREC run files."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import quote

import numpy as np

from .hits import Results


def trec_id(text: str) -> str:
    """Columns are separated by white space, so any inside an id is percent-encoded."""
    return re.sub(r"\s", lambda space: quote(space[0]), text)


def write_run(path: str | os.PathLike[str], results: Iterable[Results], tag: str) -> None:
    """One line a document. Evaluators sort by score, so a tie is lowered by the least that they can see."""
    lines = []
    for number, hits in enumerate(results):
        query, score = trec_id(hits.query.id or str(number)), np.float32(np.inf)
        documents: dict[str, float] = {}
        for hit in hits:
            documents.setdefault(hit.document_id, hit.score)
        for rank, (document, own) in enumerate(documents.items(), 1):
            score = min(np.float32(own), np.nextafter(score, np.float32(-np.inf)))
            lines.append(f"{query} Q0 {trec_id(document)} {rank} {score:.9g} {trec_id(tag)}\n")
    Path(path).write_text("".join(lines), "utf-8")

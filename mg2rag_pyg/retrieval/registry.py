"""From what a user calls a retriever to the retriever."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

from ..errors import InputError
from ..settings import bundled, read_settings
from .baselines import BM25, Dense, Hybrid
from .dualg import DualG
from .flow import ExplainedMG2RAG, ExplainedPaper
from .retriever import Retriever
from .settings import parse_settings
from .space import SearchSpace

RetrieverSpec: TypeAlias = str | os.PathLike[str] | Mapping[str, Any]
"""A preset's name, a YAML file, a mapping of settings, or a checkpoint folder."""

_CLASSES: dict[str, type[Retriever]] = {
    "mg2rag": ExplainedMG2RAG,
    "paper": ExplainedPaper,
    "dense": Dense,
    "bm25": BM25,
    "hybrid": Hybrid,
}


def load_retriever(spec: RetrieverSpec, space: SearchSpace, models: Mapping[str, Any]) -> Retriever:
    """`models` are the identities of the index's models."""
    if isinstance(spec, Mapping):
        settings = parse_settings(spec)
    else:
        try:
            values = read_settings(spec, "retrievers")
        except InputError:
            # A bundled name comes before a folder's, as a preset's does. `./dualg` is the folder.
            shipped = {path.name: path for path in bundled("models").glob("*")}
            if not (folder := shipped.get(str(spec), Path(spec).expanduser())).is_dir():
                raise
            return DualG(folder, space, models)
        settings = parse_settings(values, spec)
    return _CLASSES[settings.method](space, settings)

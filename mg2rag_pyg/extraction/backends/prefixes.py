"""What a text model expects before a query and before a passage."""

import re
from pathlib import Path
from typing import Any

from ..config import TextConfig
from ..runtime import cached_folder

# The E5 models need prefixes and do not declare them. A copy may have lost its name, its model card or both.
_E5_NAME = re.compile(r"\be5-(small|base|large)(?!-instruct)")
_E5_CARD = b'should start with "query: " or "passage: "'
_E5_WEIGHTS = {"652ff499b0139ad9"}  # e5-small-v2


def prefixes(model: Any, config: TextConfig, weights: str) -> tuple[str, str]:
    """Those of a query and of a passage: as configured, else as the model declares, else E5's for an E5.

    Args:
        model: A `SentenceTransformer`.
        weights: Its `runtime.fingerprint`.
    """
    query, passage = ("query: ", "passage: ") if _is_e5(config.model, weights) else ("", "")
    query = model.prompts.get("query") or query
    passage = model.prompts.get("document") or model.prompts.get("passage") or passage
    return (
        query if config.query_prefix is None else config.query_prefix,
        passage if config.passage_prefix is None else config.passage_prefix,
    )


def _is_e5(name: str, weights: str) -> bool:
    if _E5_NAME.search(name) or weights in _E5_WEIGHTS:
        return True
    card = Path(cached_folder(name) or name, "README.md")
    return card.is_file() and _E5_CARD in card.read_bytes()

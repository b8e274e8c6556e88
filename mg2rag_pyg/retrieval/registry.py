"""From what a user calls a retriever to the retriever."""

import json
import os
from collections.abc import Hashable, Mapping
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias

import xxhash
from torch import nn
from torch_geometric.data import HeteroData

from ..errors import InputError
from ..settings import bundled, read_settings
from .baselines import BM25, Dense, Hybrid, ImageSearch
from .dualg.checkpoint import CONFIG, WEIGHTS, find_checkpoint
from .dualg.retriever import DualG, network_of
from .mg2rag.retriever import MG2RAG
from .reranker import Reranker
from .retriever import Retriever
from .settings import parse_settings

NamedRetriever: TypeAlias = str | os.PathLike[str] | Mapping[str, Any] | nn.Module
"""A preset's name, a YAML file, a mapping of settings, a checkpoint folder, or a trained network."""

RetrieverSpec: TypeAlias = Retriever | NamedRetriever

_BASELINES = {"dense": Dense, "image": ImageSearch, "bm25": BM25, "hybrid": Hybrid}


def load_retriever(spec: NamedRetriever, graph: HeteroData) -> Retriever:
    if isinstance(spec, nn.Module):
        return DualG(graph, spec)
    if isinstance(spec, Mapping):
        settings = parse_settings(spec)
    elif is_checkpoint(spec):
        return DualG(graph, find_checkpoint(spec))
    elif Path(spec).suffix == ".ckpt":
        raise InputError(f"{spec} is a Lightning file: pass `DualGModule.load_from_checkpoint` of it")
    else:
        settings = parse_settings(read_settings(spec, "retrievers"), spec)
    values = settings.model_dump(exclude_unset=True)
    if settings.method in _BASELINES:
        return _BASELINES[settings.method](graph)
    return Reranker(Hybrid(graph), **values) if settings.method == "rerank" else MG2RAG(graph, **values)


def is_checkpoint(name: str | os.PathLike[str]) -> bool:
    """Whether it names a trained retriever's folder, and not a preset or a file of settings."""
    return str(name) not in _presets() and find_checkpoint(name).is_dir()


def is_bundled(name: str | os.PathLike[str]) -> bool:
    """Whether it names a preset or a bundled checkpoint. Those come before a path: `./dense` is the path."""
    return str(name) in _presets() or find_checkpoint(name).parent == bundled("models")


def cache_key(spec: NamedRetriever) -> Hashable:
    """Equal for two specs that give the same retriever. A file or folder counts by what it now holds."""
    if isinstance(spec, Mapping):
        return json.dumps(dict(spec), default=str)
    if (network := network_of(spec)) is not None:
        weights = b"".join(own.cpu().float().numpy().tobytes() for own in network.state_dict().values())
        return id(network), xxhash.xxh3_128_digest(weights)
    if not isinstance(spec, str | os.PathLike):
        raise InputError(
            f"`retriever` must be a Retriever, a name, a path or settings, not {type(spec).__name__}"
        )
    if str(spec) in _presets():
        return str(spec)
    path = find_checkpoint(spec)
    files = (file for file in (path, path / CONFIG, path / WEIGHTS) if file.is_file())
    return str(path), *(xxhash.xxh3_128_digest(file.read_bytes()) for file in files)


@cache
def _presets() -> frozenset[str]:
    return frozenset(Path(path).stem for path in (bundled("configs") / "retrievers").glob("*.yaml"))

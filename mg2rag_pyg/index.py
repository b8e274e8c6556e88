"""The index that users hold."""

import gc
import json
import os
import warnings
from bisect import bisect_left
from collections.abc import Collection, Iterable, Sequence
from functools import partial
from pathlib import Path
from threading import RLock
from typing import TYPE_CHECKING, Any, Literal, Self, overload

from .documents import Document, Query
from .documents.values import clean_id
from .errors import InputError, StorageError
from .extraction.config import ConfigSource, ModelConfig, load_config
from .extraction.engines import load_engine
from .extraction.models import Models
from .extraction.runtime import resolve_device
from .graph.edits import tracked
from .graph.entities import Entity, find_entity
from .graph.restrict import restrict
from .retrieval.filters import Where
from .retrieval.hits import Results
from .retrieval.prepare import prepare
from .retrieval.queries import QueryBatch, encode_queries
from .retrieval.registry import RetrieverSpec
from .retrieval.retriever import Retriever
from .retrieval.search import Searcher
from .storage.manifest import MANIFEST, read_manifest
from .storage.merge import merged
from .storage.plan import Changes, Request
from .storage.snapshot import Snapshot, read_snapshot
from .storage.sources import Prune, as_names
from .storage.update import update
from .storage.writer import delete_superseded, open_writer

if TYPE_CHECKING:
    import torch
    from torch_geometric.data import HeteroData

    from .generation import Answer, Generator

# Not Sequence[str | Query], which a single string would match.
Queries = list[str] | list[str | Query] | tuple[str | Query, ...] | Sequence[Query] | QueryBatch


class Index:
    """Documents and their images as a graph, in a folder. Get one from `Index.build` or `Index.open`.

    It shows the folder as it was when opened, or when last changed through this object. Any number of
    threads may search it, also while one adds or removes. `close`, or the end of a `with` block, releases its
    files and models. It pickles as its path, so a copy opens the latest commit.
    """

    def __init__(self, path: str | os.PathLike[str], models: Models, device: str = "auto") -> None:
        self.path, self.models, self.changes = Path(path).expanduser().absolute(), models, Changes()
        self._device = device
        self._approximate: bool | None = None
        self._snapshot: Snapshot | None = None
        self._searcher: Searcher | None = None
        self._lock = RLock()  # held while those two change
        self._generator: Generator | None = None

    @classmethod
    def build(
        cls,
        documents: Iterable[Document],
        path: str | os.PathLike[str],
        *,
        config: ConfigSource | None = None,
        device: str = "auto",
        trust_remote_code: bool = False,
        prune: Prune = False,
        replace: bool = False,
        engine: Literal["local", "ray"] = "local",
        progress: bool = True,
        **models: Any,
    ) -> Self:
        """Create the index at `path`, or update the one that is there, as `add` does.

        Args:
            config: A preset's name, a YAML file or a mapping. By default, the index's own or `default`.
            models: Your own `parser`, `text`, `joint` or `grounding` object.
        """
        folder = Path(path).expanduser()
        if config is None:
            stored = read_manifest(folder) if (folder / MANIFEST).is_file() else None
            settings = stored.config if stored and stored.documents else ModelConfig()
        else:
            settings = load_config(config)
        index = cls(path, Models(settings, resolve_device(device), trust_remote_code, **models), device)
        index.models.from_index = config is None
        index._update(_addition(documents, prune, replace), engine, progress)
        return index

    @classmethod
    def open(
        cls,
        path: str | os.PathLike[str],
        *,
        device: str = "auto",
        trust_remote_code: bool = False,
        approximate: bool | None = None,
        **models: Any,
    ) -> Self:
        """Open an index. Its models load when first needed; pass again any that you gave as objects.

        Args:
            approximate: Whether a CPU searches vectors approximately. By default, only in a large index.
        """
        snapshot = read_snapshot(Path(path).expanduser().absolute())
        manifest = snapshot.manifest
        index = cls(
            path, Models(manifest.config, resolve_device(device), trust_remote_code, **models), device
        )
        index.models.from_index, index._approximate = True, approximate
        index.models.continue_from(manifest.config, manifest.models)
        index._show(snapshot)
        return index

    def add(
        self,
        documents: Iterable[Document] | Document,
        *,
        prune: Prune = False,
        replace: bool = False,
        engine: Literal["local", "ray"] = "local",
        progress: bool = True,
    ) -> Changes:
        """Add new documents and replace changed ones, by id. Unchanged documents reach no model.

        A file that `read_documents` read whole also loses the records that it no longer holds.

        Args:
            prune: Also remove what is not among these: from the folders that were read, or, for documents
                that you made, from all that came from no file. A function chooses by `source` instead.
            replace: Let a file's document take over an id that belongs to another file.
        """
        self._require_open()
        return self._update(_addition(documents, prune, replace), engine, progress)

    def remove(self, ids: Collection[str | os.PathLike[str]] | str | os.PathLike[str]) -> Changes:
        """Remove documents, with their text and images, from the disk. An unknown name removes nothing.

        Args:
            ids: Ids, or the `source` or path of a file, or of a folder with a `/` at its end.
        """
        self._require_open()
        return self._update(Request(remove=as_names(ids)), "local", False)

    def _update(self, request: Request, engine: str, progress: bool) -> Changes:
        run = load_engine(engine, self._device)
        with open_writer(self.path) as writer:
            self.changes = update(writer, request, self.models, run, progress)
            snapshot = self._snapshot  # a search in another thread may replace it with a private merge
            if snapshot is None or snapshot.manifest != read_manifest(self.path):
                self._show(snapshot := read_snapshot(self.path))  # first, as Windows keeps a mapped file
            if writer.sweep(snapshot):
                gc.collect()  # a caught exception may be all that still holds it
                for path in writer.sweep(snapshot):
                    warnings.warn(f"{path} is in use, so a later update or close deletes it", stacklevel=3)
            if snapshot.recent is None:
                prepare(snapshot)
            return self.changes

    def _show(self, snapshot: Snapshot | None) -> None:
        with self._lock:
            self._snapshot, self._searcher = snapshot, None

    def _require_open(self) -> Snapshot:
        if (snapshot := self._snapshot) is None:
            raise StorageError(f"{self.path} was closed: open it again with `Index.open`")
        return snapshot

    @property
    def searcher(self) -> Searcher:
        """It is made when first needed, so that many small additions in a row cost one merge."""
        with self._lock, tracked():
            if self._searcher is None:
                self._snapshot = merged(self._require_open(), prepare)
                self._searcher = Searcher(self._snapshot, self.models.device, self._approximate)
            return self._searcher

    def close(self) -> None:
        """Release the files, the device's memory and the models. Hits that you keep hold their own share."""
        self._show(None)
        self._generator = None
        self.models = self.models.recipe(self.models.device)
        delete_superseded(self.path)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        options: dict[str, Any] = {"device": self._device, "trust_remote_code": self.models.trust_remote_code}
        options.update(self.models.given, approximate=self._approximate)
        return partial(type(self).open, **options), (self.path,)

    @overload
    def search(
        self,
        query: str | Query,
        k: int = ...,
        *,
        retriever: RetrieverSpec = ...,
        group: bool = ...,
        fold: bool = ...,
        where: Where | None = ...,
        ids: Collection[str] | None = ...,
    ) -> Results: ...

    @overload
    def search(
        self,
        query: Queries,
        k: int = ...,
        *,
        retriever: RetrieverSpec = ...,
        group: bool = ...,
        fold: bool = ...,
        where: Where | None = ...,
        ids: Collection[str] | None = ...,
    ) -> list[Results]: ...

    def search(
        self,
        query: str | Query | Queries,
        k: int = 10,
        *,
        retriever: RetrieverSpec = "mg2rag",
        group: bool = False,
        fold: bool = True,
        where: Where | None = None,
        ids: Collection[str] | None = None,
    ) -> Results | list[Results]:
        """The best k chunks for a query, or for each of several.

        Args:
            retriever: A `Retriever`, or `mg2rag`, `paper`, `dense`, `bm25`, `hybrid`, `rerank`, `dualg`,
                another preset, a YAML file, a mapping of settings or a checkpoint folder.
            group: Return the best chunk of each of k documents.
            fold: Return copies of a passage as one hit, which lists the others. `group` never folds.
            where, ids: Search only the documents with this metadata, or with these ids.
        """
        if isinstance(k, bool) or not hasattr(k, "__index__") or k < 1:
            raise InputError(f"k must be a whole number of at least 1, not {k!r}")
        searcher, single = self.searcher, isinstance(query, str | Query)
        chosen, allowed = searcher.retriever(retriever), searcher.filters.allowed(where, ids)
        if not isinstance(query, QueryBatch):
            query = encode_queries(_as_queries(query), self.models, searcher.snapshot.graph, chosen.needs)
        results = searcher.search(query, int(k), chosen, allowed, group, fold)
        return results[0] if single else results

    def encode(self, queries: Sequence[str | Query]) -> QueryBatch:
        """Run the encoders once, to search with several retrievers."""
        return encode_queries(_as_queries(queries), self.models, self.searcher.snapshot.graph)

    def retriever(self, spec: RetrieverSpec = "mg2rag") -> Retriever:
        """The module that `search` uses for `spec`, on this index's device."""
        return self.searcher.retriever(spec)

    def ask(
        self,
        query: str | Query,
        k: int = 5,
        *,
        retriever: RetrieverSpec = "mg2rag",
        where: Where | None = None,
        ids: Collection[str] | None = None,
        generator: "Generator | None" = None,
        **options: Any,
    ) -> "Answer":
        """Search, then answer from the hits. `options` are those of `generation.answer`."""
        from .generation import answer, check_options, load_generator, needs_model

        check_options(options)
        results = self.search(query, k, retriever=retriever, where=where, ids=ids)
        if generator is None and needs_model(results, options.get("budget")):
            generator = self._generator = self._generator or load_generator(device=str(self.models.device))
        return answer(results, generator, **options)

    @property
    def graph(self) -> "HeteroData":
        """The graph that searches walk, on the CPU. An edit to it holds until the next commit.

        Edit a `clone()`, and give that to a retriever, to leave the named retrievers as they are.
        """
        return self.searcher.graph

    @property
    def device(self) -> "torch.device":
        """Where its models and named retrievers run."""
        return self.models.device

    def entity(self, name: str, *, where: Where | None = None, ids: Collection[str] | None = None) -> Entity:
        """An entity with its relations and chunks, as the documents that pass the filters have them."""
        searcher = self.searcher
        graph, allowed = searcher.snapshot.graph, searcher.filters.allowed(where, ids)
        if allowed is not None and len(allowed):
            graph = restrict(graph, allowed)
        return find_entity(graph, searcher.snapshot.rows, name)

    def document(self, id: str) -> Document:
        """A stored document's id, text, title, metadata and source."""
        searcher = self.searcher
        ids, rows = searcher.filters.ids, searcher.snapshot.rows
        if (row := bisect_left(ids, id := clean_id(id))) == len(ids) or ids[row] != id:
            raise InputError(f"{self.path} has no document with the id {id!r}")
        [fields] = rows.select(["id", "text", "title", "metadata", "source"]).slice(row, 1).to_pylist()
        return Document(**fields | {"metadata": json.loads(fields["metadata"])})

    @property
    def ids(self) -> list[str]:
        """Ascending. `graph["chunk"].document` indexes this."""
        return list(self.searcher.filters.ids)

    def __len__(self) -> int:
        return sum(map(len, self._require_open().segments))

    def __repr__(self) -> str:
        state = "closed" if self._snapshot is None else f"{len(self):,} documents"
        return f"Index({str(self.path)!r}, {state})"

    def info(self) -> dict[str, Any]:
        return self.searcher.snapshot.info()


def _addition(documents: Iterable[Document] | Document, prune: Prune, replace: bool) -> Request:
    documents = [documents] if isinstance(documents, Document) else documents
    if isinstance(documents, str | os.PathLike) or not isinstance(documents, Iterable):
        raise InputError(f"expected Documents, not {documents!r}: `read_documents` makes them from files")
    return Request(documents, prune, replace)


def _as_queries(queries: str | Query | Iterable[str | Query]) -> list[Query]:
    if isinstance(queries, str | Query) or not isinstance(queries, Iterable):
        queries = [queries]
    return [query if isinstance(query, Query) else Query(query) for query in queries]

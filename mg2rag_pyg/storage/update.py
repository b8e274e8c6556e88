"""Bringing an index up to date: work out what is new, extract only that, and commit."""

import json
import os
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from io import BytesIO
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from PIL.Image import Image
from tqdm.auto import tqdm

from ..documents import Document
from ..documents.images import load_image
from ..errors import InputError, ModelError
from ..extraction.digest import document_digest
from ..extraction.engines import Engine, Job
from ..extraction.extract import embed_joint, extract
from ..extraction.models import Models
from ..extraction.pictures import IMAGE_SIDE, decode, with_images
from ..extraction.schema import SCHEMA
from .manifest import MANIFEST, Manifest
from .snapshot import Snapshot, image_path, is_whole_jpeg
from .writer import Writer

_WINDOW = 200_000  # characters of work between two entries in the journal
_IMAGE = 12_000  # an image costs about as much as this many characters

_Label = tuple[str, str, str]  # a document's digest, source and metadata


@dataclass(frozen=True)
class Changes:
    """How many documents an update added, replaced, found unchanged and removed."""

    added: int = 0
    replaced: int = 0
    unchanged: int = 0
    removed: int = 0


def update(
    writer: Writer,
    old: Snapshot | None,
    documents: Iterable[Document],
    drop: Callable[[str, str], bool],
    models: Models,
    engine: Engine,
    progress: bool,
) -> Changes:
    """Upsert `documents`, and remove each other one for which `drop(id, source)` holds.

    All input is read before any model runs, so bad input is reported at once.
    """
    pool = _Pool(writer, old, models)
    before = dict(pool.labels)
    with tqdm(documents, "reading", unit=" documents", delay=2, leave=False, disable=not progress) as bar:
        wanted, todo, origins = _read(bar, pool, writer)
    former = old.manifest.origins if old else {}
    for id, label in wanted.items():
        if before.get(id, label) != label and not drop(id, label[1]):
            _refuse_namesake(id, former.get(label[1], ""), origins.get(label[1], ""))
    kept = {id: label for id, label in before.items() if id not in wanted and not drop(id, label[1])}
    after = dict(sorted({**kept, **wanted}.items()))
    if not after and not old:
        raise InputError("there are no documents to index")
    if not (writer.folder / MANIFEST).exists():
        writer.write_manifest(Manifest(config=models.config))

    def run(job: Job, windows: Sequence[Any], costs: Sequence[int], name: str) -> None:
        layout = "{l_bar}{bar}| {elapsed}, {remaining} left"
        with tqdm(desc=name, total=sum(costs), bar_format=layout, disable=not (progress and windows)) as bar:
            for number, table in engine(job, windows, models):
                pool.check_widths(table)
                pool.add(writer.record(table, Manifest(config=models.config, models=models.identities)))
                bar.update(costs[number])

    todo.sort(key=_cost)  # texts of like length batch without padding
    spans, costs = _windows(list(map(_cost, todo)))
    run(extract, [todo[span] for span in spans], costs, f"indexing {len(todo):,} documents")

    for id, (digest, _, _) in wanted.items():
        if digest not in pool.row:
            raise InputError(
                f"an image of document {id!r} changed while it was being indexed: index it again"
            )

    digests = [digest for digest, _, _ in after.values()]
    joint = models.config.joint is not None and (
        models.config.photo_search == "always" or any(pool.row[digest].images for digest in digests)
    )
    if joint and (lacking := [digest for digest in digests if not pool.row[digest].joint]):
        table = pool.take(lacking)
        spans, costs = _windows([4 * size + 100 for size in pc.utf8_length(table["text"]).to_pylist()])
        run(embed_joint, [table[span] for span in spans], costs, "embedding text for photo search")

    origins = {s: former[s] for _, s, _ in kept.values() if s in former} | origins
    manifest = Manifest(
        config=models.config, models=models.identities, joint=joint, origins=dict(sorted(origins.items()))
    )
    if (
        old
        and after == before
        and manifest == old.manifest.model_copy(update={"documents": None, "graph": None})
    ):
        writer.sweep(old.rows, old.manifest)
    else:
        table = pool.take(digests)
        for position, name in ((1, "source"), (2, "metadata")):
            values = pa.array([label[position] for label in after.values()], pa.large_string())
            table = table.set_column(SCHEMA.get_field_index(name), name, values)
        writer.commit(table, manifest)
    same = sum(before.get(id) == label for id, label in wanted.items())
    added = len(wanted.keys() - before.keys())
    return Changes(added, len(wanted) - added - same, same, len(before.keys() - after.keys()))


def _refuse_namesake(id: str, former: str, origin: str) -> None:
    """A file may replace one of its name that has moved away, but not one that is still in its place."""
    with suppress(OSError):
        if not os.path.samefile(former, origin):  # noqa: PTH121, as Path("") is the working directory
            raise InputError(
                f"{origin} would replace {former}, as both have the id {id!r}. To keep both, rename one "
                "folder or index their common parent; to replace it, `mg2rag remove` that id first, or use "
                "--prune to keep only what this run reads"
            )


@dataclass(frozen=True)
class _Row:
    number: int
    images: list[str]
    joint: bool


class _Pool:
    """Every extraction at hand, by digest: the committed ones, the journal's, and this run's."""

    def __init__(self, writer: Writer, old: Snapshot | None, models: Models) -> None:
        self.tables, self.size = [SCHEMA.empty_table()], 0
        self.row: dict[str, _Row] = {}
        self.labels: dict[str, _Label] = {}
        self.widths: dict[str, int] = {}
        if old:
            ids, *label = (old.rows[name].to_pylist() for name in ("id", "digest", "source", "metadata"))
            self.labels = dict(zip(ids, zip(*label, strict=True), strict=True))
            self.add(pa.table(old.rows))
        for manifest, table in writer.journal():
            try:
                models.continue_from(manifest.config, manifest.models)
            except ModelError:  # the work of other models is of no use
                continue
            self.add(table)

    def check_widths(self, table: pa.Table) -> None:
        """Vectors are stored end to end, so a user's encoder that changed under its name would garble all."""
        for column in ("chunks_text", "chunks_joint", "images_joint"):
            level, space = column.split("_")
            sizes = pc.list_value_length(table[column])
            if total := pc.sum(sizes).as_py():
                width = total // pc.sum(pc.list_value_length(table[level]).filter(sizes.is_valid())).as_py()
                if self.widths.setdefault(space, width) != width:
                    raise ModelError(
                        f"the {space} model gives vectors of width {width}, but this index's have "
                        f"{self.widths[space]}: build a new index"
                    )

    def add(self, table: pa.Table) -> None:
        self.check_widths(table)
        images = [[image["digest"] for image in own] for own in table["images"].to_pylist()]
        joint = table["chunks_joint"].is_valid().to_pylist()
        for number, digest in enumerate(table["digest"].to_pylist()):
            if joint[number] or digest not in self.row:
                self.row[digest] = _Row(self.size + number, images[number], joint[number])
        self.tables.append(table.replace_schema_metadata())
        self.size += len(table)

    def take(self, digests: Collection[str]) -> pa.Table:
        return pa.concat_tables(self.tables).take(pa.array([self.row[d].number for d in digests], pa.int64()))


def _read(
    documents: Iterable[Document], pool: _Pool, writer: Writer
) -> tuple[dict[str, _Label], list[Document], dict[str, str]]:
    """Each document's label; those that need extraction, whose pixels wait on disk; each source's origin."""
    labels: dict[str, _Label] = {}
    todo, origins = [], {}
    for document in documents:
        if not isinstance(document, Document):
            raise InputError(f"expected a Document, not {type(document).__name__}")
        try:
            document = with_images(document, Image, _encode)
            label = document_digest(document), document.source, json.dumps(dict(document.metadata))
            if row := pool.row.get(label[0]):
                for figure, digest in zip(document.figures, row.images, strict=False):
                    if not is_whole_jpeg(image_path(writer.folder, digest)):
                        writer.write_image(digest, decode(figure.image)[1])
            elif document.id not in labels:
                for figure in document.figures:
                    load_image(figure.image, max_side=32)  # a damaged one is better found now than in an hour
                todo.append(with_images(document, bytes, writer.spool))
        except InputError as error:
            raise InputError(f"document {document.id!r}: {error}") from error
        if labels.setdefault(document.id, label) != label:
            raise InputError(f"id {document.id!r} names two different documents")
        if document.origin:
            origins[document.source] = document.origin
    return labels, todo, origins


def _encode(image: Image) -> bytes:
    load_image(image, max_side=IMAGE_SIDE).save(data := BytesIO(), "PNG", compress_level=1)
    return data.getvalue()


def _cost(document: Document) -> int:
    return 100 + len(document.text) + _IMAGE * len(document.images)


def _windows(costs: Sequence[int]) -> tuple[list[slice], list[int]]:
    """Consecutive slices that each cost about `_WINDOW`, and what they cost."""
    spans, totals, start, total = [], [], 0, 0
    for end, cost in enumerate(costs, 1):
        total += cost
        if total >= _WINDOW or end == len(costs):
            spans.append(slice(start, end))
            totals.append(total)
            start, total = end, 0
    return spans, totals

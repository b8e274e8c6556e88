"""Bringing an index up to date: work out what is new, extract only that, and commit."""

import json
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from io import BytesIO
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from PIL.Image import Image
from tqdm.auto import tqdm

from ..documents import Document
from ..documents.images import load_image
from ..errors import InputError
from ..extraction.digest import document_digest
from ..extraction.engines import Engine, Job, window_size
from ..extraction.extract import extract
from ..extraction.joint_text import embed_joint, name_vectors
from ..extraction.models import Models
from ..extraction.pictures import IMAGE_SIDE, decode, with_images
from .manifest import MANIFEST, Manifest, read_manifest
from .migration import complete_rows
from .pool import Pool
from .snapshot import image_path, is_whole_jpeg, read_snapshot
from .sources import Label, Prune, Sources, labels_of
from .writer import Writer

_IMAGE = 12_000  # an image costs about as much as this many characters
_JOINT_TEXT = 2000  # and a text in the joint space as this many


@dataclass(frozen=True)
class Changes:
    """How many documents an update added, replaced, found unchanged and removed."""

    added: int = 0
    replaced: int = 0
    unchanged: int = 0
    removed: int = 0


@dataclass(frozen=True)
class Request:
    """What to change. `Index.add` and `Index.remove` define the fields."""

    documents: Iterable[Document] = ()
    prune: Prune = False
    replace: bool = False
    remove: Collection[str] = ()


def update(writer: Writer, request: Request, models: Models, engine: Engine, progress: bool) -> Changes:
    """Commit the `request`. The caller then lets go of the last commit, and calls `writer.sweep`.

    All input is read before any model runs, so bad input is reported at once.
    """
    old = None
    if (writer.folder / MANIFEST).exists() and read_manifest(writer.folder).documents:
        old = read_snapshot(writer.folder)  # not the caller's: another process may have committed since
        models.continue_from(old.manifest.config, old.manifest.models)
    before = labels_of(old.rows) if old else {}
    pool, sources = Pool(writer, old, models), Sources(before, old.manifest.origins if old else {})
    sources.follow(request.documents)
    with tqdm(
        request.documents, "reading", unit=" documents", delay=2, leave=False, disable=not progress
    ) as bar:
        wanted, todo = _read(bar, sources, pool, writer)
    after, origins = sources.merge(wanted, request.prune, request.replace, request.remove)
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

    todo = pool.reuse(todo)
    todo.sort(key=_cost)  # texts of like length batch without padding
    window = window_size(models.device)
    spans, costs = _windows(list(map(_cost, todo)), window)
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
    if joint and (lacking := {digest for digest in digests if not pool.row[digest].joint}):
        table = _labelled(pool, {id: label for id, label in after.items() if label.digest in lacking})
        spans, costs = _windows(_joint_costs(table, models.config.photo_text == "all"), window)
        models.known_names = name_vectors(pool.rows_naming(table))
        try:
            run(embed_joint, [table[span] for span in spans], costs, "embedding text for photo search")
        finally:
            models.known_names = {}

    manifest = Manifest(config=models.config, models=models.identities, joint=joint, origins=origins)
    former = old and old.manifest.model_copy(update={"documents": None, "graph": None})
    if after != before or manifest != former:
        writer.commit(complete_rows(_labelled(pool, after), models.config.parser), manifest)
    if before.keys() <= after.keys():  # else the journal goes too, as it may hold what is to be forgotten
        changed = {id for id, label in after.items() if before.get(id) != label}
        for entry, images in pool.unfinished(changed):
            writer.keep(entry, images)
    same = sum(before.get(id) == after[id] for id in wanted)
    added = len(wanted.keys() - before.keys())
    return Changes(added, len(wanted) - added - same, same, len(before.keys() - after.keys()))


def _labelled(pool: Pool, labels: dict[str, Label]) -> pa.Table:
    """These documents' rows. A row may have been extracted under another id, source or metadata."""
    table = pool.take([label.digest for label in labels.values()])
    columns = {name: [getattr(label, name) for label in labels.values()] for name in Label._fields}
    for name, values in {"id": list(labels), **columns}.items():
        table = table.set_column(table.column_names.index(name), name, pa.array(values, pa.large_string()))
    return table


def _read(
    documents: Iterable[Document], sources: Sources, pool: Pool, writer: Writer
) -> tuple[dict[str, Label], list[Document]]:
    """Each document's label, and those that need extraction, whose pixels wait on disk."""
    labels: dict[str, Label] = {}
    todo = []
    for document in documents:
        if not isinstance(document, Document):
            raise InputError(f"expected a Document, not {type(document).__name__}")
        document = sources.admit(document)
        try:
            document = with_images(document, Image, _encode)
            label = Label(document_digest(document), document.source, json.dumps(dict(document.metadata)))
            if row := pool.row.get(label.digest):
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
    return labels, todo


def _encode(image: Image) -> bytes:
    load_image(image, max_side=IMAGE_SIDE).save(data := BytesIO(), "PNG", compress_level=1)
    return data.getvalue()


def _cost(document: Document) -> int:
    return 100 + len(document.text) + _IMAGE * len(document.images)


def _joint_costs(table: pa.Table, every_level: bool) -> list[int]:
    """The same for embedding rows' text in the joint space."""
    if every_level:
        return [4 * size + 100 for size in pc.utf8_length(table["text"]).to_pylist()]
    images = pc.list_value_length(table["images"]).to_pylist()
    return [_JOINT_TEXT * (1 + 2 * count) for count in images]


def _windows(costs: Sequence[int], size: int) -> tuple[list[slice], list[int]]:
    """Consecutive slices that each cost about `size`, and what they cost."""
    spans, totals, start, total = [], [], 0, 0
    for end, cost in enumerate(costs, 1):
        total += cost
        if total >= size or end == len(costs):
            spans.append(slice(start, end))
            totals.append(total)
            start, total = end, 0
    return spans, totals

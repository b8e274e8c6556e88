"""Reading all of an update's input, and working out what changes. No model runs, so faults show at once."""

import json
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from io import BytesIO

import pyarrow as pa
from PIL.Image import Image
from tqdm.auto import tqdm

from ..documents import Document
from ..documents.images import image_digest, load_image
from ..errors import InputError
from ..extraction.digest import document_digest
from ..extraction.engines import Window
from ..extraction.pictures import IMAGE_SIDE, decode, with_images
from .capacity import check_size
from .labels import Label, table_of
from .pool import Pool
from .snapshot import image_path, is_whole_jpeg
from .sources import Prune, Sources
from .spool import Spool
from .writer import Writer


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


@dataclass(frozen=True)
class Plan:
    """What an update does.

    Attributes:
        kept: The listing of the documents that stay as they are.
        changed: The labels of those that are added or replaced.
        windows: Those of them that need the models, and `extracted` their number.
        origins: The next manifest's.
    """

    changes: Changes
    kept: pa.Table
    changed: pa.Table
    windows: list[Window]
    extracted: int
    origins: dict[str, str]


def make_plan(
    request: Request, origins: Mapping[str, str], pool: Pool, writer: Writer, window: int, progress: bool
) -> Plan:
    """`origins` are the last manifest's, and `window` is what a window of work may cost."""
    before, spool = pool.committed, Spool(writer)
    sources = Sources(before, origins)
    sources.follow(request.documents)
    with tqdm(
        request.documents, "reading", unit=" documents", delay=2, leave=False, disable=not progress
    ) as bar:
        wanted, text_bytes = _read(bar, sources, pool, spool, writer)
    removed, origins = sources.merge(wanted, request.prune, request.replace, request.remove)

    former = {id: label for id in wanted if (label := before.get(id))}
    changed = {id: label for id, label in wanted.items() if label != former.get(id)}
    replaced = former.keys() & changed.keys()
    changes = Changes(len(wanted) - len(former), len(replaced), len(former) - len(replaced), len(removed))
    if spool.ids:
        others = before.without(removed | former.keys())["bytes"]
        check_size(len(others) + len(wanted), int(others.to_numpy().sum()) + text_bytes)
    moved = pool.adopt_moved(spool.blocks()) if sources.files else set()
    windows = spool.windows(window, done=moved)
    kept = before.without(removed | replaced)
    return Plan(changes, kept, table_of(changed), windows, len(spool.ids) - len(moved), origins)


def _read(
    documents: Iterable[Document], sources: Sources, pool: Pool, spool: Spool, writer: Writer
) -> tuple[dict[str, Label], int]:
    """Each document's label, and the bytes of all their text. Those that need extraction go to the spool."""
    labels: dict[str, Label] = {}
    text_bytes = 0
    for document in documents:
        if not isinstance(document, Document):
            raise InputError(f"expected a Document, not {type(document).__name__}")
        document = sources.admit(document)
        try:
            document = with_images(document, Image, _encode)
            label = Label(document_digest(document), document.source, json.dumps(dict(document.metadata)))
            if pool.has(document.id, label.digest):
                _restore_images(document, writer)
            elif document.id not in labels:
                for figure in document.figures:
                    load_image(figure.image, max_side=32)  # a damaged one is better found now than in an hour
                spool.append(with_images(document, bytes, writer.spool))
        except InputError as error:
            raise InputError(f"document {document.id!r}: {error}") from error
        if document.id not in labels:
            text_bytes += len(document.text.encode())
        if labels.setdefault(document.id, label) != label:
            raise InputError(f"id {document.id!r} names two different documents")
        if spool.ids:
            check_size(len(labels), text_bytes)
    return labels, text_bytes


def _restore_images(document: Document, writer: Writer) -> None:
    for figure in document.figures:
        if not is_whole_jpeg(image_path(writer.folder, digest := image_digest(figure.image))):
            writer.write_image(digest, decode(figure.image)[1])


def _encode(image: Image) -> bytes:
    load_image(image, max_side=IMAGE_SIDE).save(data := BytesIO(), "PNG", compress_level=1)
    return data.getvalue()

"""Get an index of exactly a dataset's documents, and count what the dataset names but does not have."""

import os
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from PIL import Image

from ..documents import Document, ImageSource, Query
from ..documents.images import image_digest, load_image
from ..errors import InputError
from ..extraction.config import load_config
from ..extraction.models import Models
from ..graph.columns import Items
from ..index import Index
from ..storage.manifest import MANIFEST, read_manifest
from .dataset import Dataset, NoCorpus, Question
from .report import Audit


def prepare(
    index: Index | str | os.PathLike[str], dataset: Dataset, **options: Any
) -> tuple[Index, Dataset, Audit]:
    """Open and check the index, or build it. The dataset comes back without its unusable query images."""
    audit = Audit()
    questions = [_usable(question, audit) for question in dataset.questions]
    if len(audit.unasked) == len(questions):
        raise InputError(
            f"no question has a text or a readable image, such as {audit.missing_query_images[0]}"
        )
    if not isinstance(index, Index) and not _is_finished(Path(index).expanduser()):
        index = Index.build(_readable(dataset.documents(), audit), index, **options)
    else:
        if not isinstance(index, Index):
            config = options.pop("config", None)
            index = Index.open(index, **options)
            if config is not None:  # so that the command which built the index can be run again
                built = index.searcher.snapshot.manifest
                wanted = Models(load_config(config), index.models.device, False, **index.models.given)
                wanted.continue_from(built.config, built.models)
        try:
            _check(index, dataset, audit)
        except NoCorpus:
            audit.corpus_checked = False
    gold = {id for question in questions for id in question.gold}
    audit.absent_gold = sorted(gold.difference(index.ids))
    if gold and len(audit.absent_gold) == len(gold):
        raise InputError(
            f"no gold id is in the corpus: they look like {min(gold)!r}, and its ids like {index.ids[:3]}"
        )
    return index, replace(dataset, questions=questions), audit


def _is_finished(folder: Path) -> bool:
    return (folder / MANIFEST).exists() and read_manifest(folder).documents is not None


def _check(index: Index, dataset: Dataset, audit: Audit) -> None:
    """Refuse an index unless its ids, titles, text and images are the dataset's."""
    rows = index.searcher.snapshot.rows
    images, row_of = Items.of(rows, "images"), {id: row for row, id in enumerate(index.ids)}
    digests = images["digest"]

    def same(document: Document, row: int) -> bool:
        sources = [figure.image for figure in document.figures]
        return (
            (rows["title"][row].as_py(), rows["text"][row].as_py()) == (document.title, document.text)
            and (
                any(isinstance(source, Image.Image) for source in sources)  # these are indexed re-encoded
                or set(map(image_digest, sources)) == set(digests[images.first[row] : images.first[row + 1]])
            )
        )

    absent, changed, extra = [], [], dict.fromkeys(row_of)
    for document in _readable(dataset.documents(), audit, set(digests)):
        extra.pop(document.id, None)
        if document.id not in row_of:
            absent.append(document.id)
        elif not same(document, row_of[document.id]):
            changed.append(document.id)
    faults = {"not in the index": absent, "only in the index": list(extra), "different": changed}
    if found := [f"{len(ids):,} {fault}, such as {ids[0]!r}" for fault, ids in faults.items() if ids]:
        raise InputError(
            f"the index is not of {dataset.name}'s corpus (documents: {'; '.join(found)}); "
            "name a new folder to build one that is"
        )


def _readable(
    documents: Iterable[Document], audit: Audit, indexed: Collection[str] = ()
) -> Iterator[Document]:
    for document in documents:
        figures = [f for f in document.figures if _loads(f.image, audit.missing_document_images, indexed)]
        yield document if len(figures) == len(document.images) else replace(document, images=figures)


def _usable(question: Question, audit: Audit) -> Question:
    query = question.query
    if query.image is None or _loads(query.image, audit.missing_query_images):
        return question
    if query.text:
        return replace(question, query=Query(query.text, id=query.id))
    audit.unasked.append(query.id)
    return question


def _loads(image: ImageSource, missing: list[str], indexed: Collection[str] = ()) -> bool:
    try:
        if not indexed or image_digest(image) not in indexed:
            load_image(image, 64)
    except InputError:
        missing.append(os.fspath(image) if isinstance(image, str | os.PathLike) else "<in memory>")
        return False
    return True

"""Get an index of exactly a dataset's documents, and count what the dataset names but does not have."""

import os
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from PIL import Image

from ..documents import Document, ImageSource, Query
from ..documents.files import read_documents
from ..documents.folder import Folder
from ..documents.images import SUFFIXES, image_digest, load_image
from ..documents.opening import suffix
from ..errors import InputError
from ..extraction.config import load_config
from ..extraction.models import ROLES, Models
from ..index import Index
from ..storage.manifest import MANIFEST, read_manifest
from .dataset import Dataset, NoCorpus, Page, Question
from .lookup import Lookup
from .report import Audit
from .stored import Stored

_OPEN_OPTIONS = ("device", "trust_remote_code", *ROLES)
_BUILD_OPTIONS = ("config", "engine", "progress")


def check_index_options(index: object, options: Collection[str]) -> None:
    """Refuse the keywords that `prepare` would have no use for."""
    for name in options:
        if name not in (known := _OPEN_OPTIONS + _BUILD_OPTIONS):
            raise InputError(f"unknown keyword {name!r}; those for the index are {', '.join(known)}")
        if isinstance(index, Index):
            raise InputError(f"{name!r} is for an index given by its folder, and this one is already open")


def prepare(
    index: Index | str | os.PathLike[str], dataset: Dataset, **options: Any
) -> tuple[Index, Dataset, Audit]:
    """Open and check the index, or build it.

    The dataset comes back without its unusable query images, with the files that it names spelt as the
    index's ids, and with each question that is itself a document barred from finding that document.
    """
    audit = Audit()
    questions = [_usable(question, audit) for question in dataset.questions]
    if len(audit.unasked) == len(questions):
        raise InputError(
            f"no question has a text or a readable image, such as {audit.missing_query_images[0]}"
        )
    if not isinstance(index, Index) and not is_finished(Path(index).expanduser()):
        index = Index.build(_readable(dataset.documents(), audit), index, **options)
    else:
        if not isinstance(index, Index):
            index = Index.open(index, **{name: options[name] for name in options.keys() - _BUILD_OPTIONS})
            if (
                config := options.get("config")
            ) is not None:  # so that the command which built the index can be run again
                built = index.searcher.snapshot.manifest
                wanted = Models(load_config(config), index.models.device, False, **index.models.given)
                wanted.continue_from(built.config, built.models)
        try:
            _check(index, dataset, audit)
        except NoCorpus:
            audit.corpus_checked = False
    lookup, stored = Lookup(index), Stored(index)
    questions = [_excluding_itself(_with_file_ids(question, lookup), stored) for question in questions]
    gold = {id for question in questions for id in question.gold}
    audit.absent_gold = sorted(gold.difference(index.ids))
    if gold and len(audit.absent_gold) == len(gold):
        raise InputError(
            f"no gold id is in the corpus: they look like {min(gold)!r}, and its ids like {index.ids[:3]}"
        )
    return index, replace(dataset, questions=questions), audit


def is_finished(folder: Path) -> bool:
    """Whether the folder holds an index that can be opened."""
    return (folder / MANIFEST).exists() and read_manifest(folder).documents is not None


def _with_file_ids(question: Question, lookup: Lookup) -> Question:
    if not question.pages:
        return question
    gold = {lookup.file_id(name): relevance for name, relevance in question.gold.items()}
    pages = tuple(Page(lookup.file_id(name), number) for name, number in question.pages)
    return replace(question, gold=gold, pages=pages)


def _excluding_itself(question: Question, stored: Stored) -> Question:
    """A question is a document if it has the document's id, and its words or its photo. Gold stays gold."""
    query = question.query
    if query.id not in stored.row_of or query.id in question.gold:
        return question
    content = stored[query.id]
    if query.image is not None:
        itself = not isinstance(query.image, Image.Image) and image_digest(query.image) in content.images
    else:
        forms = content.text, content.title, f"{content.title} {content.text}"
        itself = _words(query.text) in map(_words, forms)
    return replace(question, excluded=(query.id,)) if itself else question


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.casefold())


def _compare_documents(index: Index, dataset: Dataset, audit: Audit) -> tuple[list[str], ...]:
    """The ids that the index lacks, that only it has, and that it has with other content."""
    stored = Stored(index)
    absent, changed, extra = [], [], dict.fromkeys(stored.row_of)
    for document in _readable(dataset.documents(), audit, set(stored.digests)):
        extra.pop(document.id, None)
        if document.id not in stored.row_of:
            absent.append(document.id)
        elif not stored.holds(document):
            changed.append(document.id)
    return absent, list(extra), changed


def _compare_files(index: Index, files: Path) -> tuple[list[str], ...]:
    """The same by file, reading only those that the index lacks or that were touched since its commit."""
    stored, committed = Stored(index), (index.path / MANIFEST).stat().st_mtime_ns
    texts: dict[str, set[str]] = {}
    for content in map(stored.__getitem__, stored.row_of):
        texts.setdefault(content.source, set()).add(content.text)

    def read(path: Path) -> set[str]:
        try:
            return {document.text for document in read_documents(path, on_skip=lambda *_: None)}
        except InputError:  # indexing skips it too
            return set()

    absent, changed = [], []
    folder = Folder(files, False, lambda *_: None)
    for path in folder.files():
        name, status = folder.name(path), path.stat()
        if name not in texts:
            if suffix(path) not in SUFFIXES and read(path):  # an image may belong to a document
                absent.append(name)
        elif max(status.st_mtime_ns, status.st_ctime_ns) > committed and read(path) != texts[name]:
            changed.append(name)
        texts.pop(name, None)
    return absent, list(texts), changed


def _check(index: Index, dataset: Dataset, audit: Audit) -> None:
    """Refuse an index unless its documents are the dataset's."""
    if dataset.files is None:
        absent, extra, changed = _compare_documents(index, dataset, audit)
    else:
        absent, extra, changed = _compare_files(index, dataset.files)
    faults = {"not in the index": absent, "only in the index": extra, "different": changed}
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

"""Merging the recent documents into the index's rows and graph, which the first search of a commit needs."""

import atexit
import shutil
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from ..errors import StorageError
from .labels import Labels
from .manifest import MANIFEST
from .segments import LABELS, Selection
from .snapshot import Snapshot, read_snapshot
from .writer import Writer, open_writer


def merged(snapshot: Snapshot, prepare: Callable[[Snapshot], None]) -> Snapshot:
    """The same documents, with none recent. It is committed, so that no other reader need do it again.

    If the folder is read-only, is being written, has moved on or is gone, the result is this process's alone.
    Otherwise `prepare` is called with it, before the next writer may start.
    """
    if snapshot.recent is None:
        return snapshot
    if not (snapshot.folder / MANIFEST).is_file():  # a writer would make the folder again
        return _merged_in_private(snapshot)
    with suppress(StorageError), open_writer(snapshot.folder, merging=True) as writer:
        latest = read_snapshot(snapshot.folder)
        if _listing(latest).select(LABELS).equals(_listing(snapshot).select(LABELS)):
            if latest.recent is not None:
                latest.verify()
                files = dict(enumerate(latest.segment_files))
                writer.commit(Selection(_listing(latest), files), latest.manifest)
                del latest  # Windows keeps a mapped file
                writer.delete_superseded()
                prepare(read_snapshot(snapshot.folder))
            return read_snapshot(snapshot.folder)
    return _merged_in_private(snapshot)


def _merged_in_private(snapshot: Snapshot) -> Snapshot:
    scratch = Path(tempfile.mkdtemp(prefix="mg2rag-"))
    try:
        Writer(scratch).commit(
            Selection(_listing(snapshot), dict(enumerate(snapshot.segments))), snapshot.manifest
        )
        own = read_snapshot(scratch)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)  # mapped files stay readable
        if scratch.exists():
            atexit.register(shutil.rmtree, scratch, ignore_errors=True)
    return replace(own, folder=snapshot.folder)


def _listing(snapshot: Snapshot) -> pa.Table:
    return Labels(snapshot.segments).listing.sort_by("id")

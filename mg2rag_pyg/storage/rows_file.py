"""An Arrow file of rows. It holds one batch, so that each column is one array on the disk."""

import hashlib
import mmap
import sys
from pathlib import Path

import pyarrow as pa
import xxhash

from ..extraction.schema import SCHEMA
from .migration import upgrade_rows
from .validate import check_rows

_NO_RESERVE = 0x4000  # MAP_NORESERVE, without which Linux maps no file that is larger than the memory


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()


def map_file(path: Path) -> pa.Buffer:
    """A file's bytes, copy-on-write: a write to a view of them spares the file."""
    with path.open("rb") as file:
        if sys.platform == "linux":
            return pa.py_buffer(mmap.mmap(file.fileno(), 0, flags=mmap.MAP_PRIVATE | _NO_RESERVE))
        return pa.py_buffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))


def read_rows(path: Path, check: bool = False) -> pa.RecordBatch:
    """The rows, memory-mapped. What was read of them leaves this process's memory when they are dropped."""
    rows = pa.ipc.open_file(map_file(path)).get_batch(0)
    if check:
        rows.validate(full=True)
    rows = upgrade_rows(rows)
    if check:
        check_rows(rows)
    return rows


def write_rows(path: Path, rows: pa.RecordBatch) -> None:
    options = pa.ipc.IpcWriteOptions(allow_64bit=True)  # a vector column may have over 2³¹ numbers
    with pa.OSFile(str(path), "wb") as sink, pa.ipc.new_file(sink, rows.schema, options=options) as file:
        file.write(rows)


def one_batch(table: pa.Table) -> pa.RecordBatch:
    return pa.record_batch([table[name].combine_chunks() for name in SCHEMA.names], schema=SCHEMA)

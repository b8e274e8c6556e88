"""A commit must fit in the memory of the machine that makes it, which limits an index's size."""

import ctypes
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil
import pyarrow as pa

from ..errors import InputError

_PER_DOCUMENT, _PER_BYTE = 1000, 9  # bytes that a commit holds for a document, and for a byte of its text


@cache
def machine_memory() -> int:
    """Bytes of memory and swap, or the limit of this container if that is lower."""
    total = psutil.virtual_memory().total + psutil.swap_memory().total
    with suppress(OSError, ValueError):
        return min(total, int(Path("/sys/fs/cgroup/memory.max").read_bytes()))
    return total


def release_memory() -> None:
    """Give the system back what Arrow and NumPy have freed. Their allocators would keep gigabytes of it."""
    pa.default_memory_pool().release_unused()
    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "malloc_trim"):
        libc.malloc_trim(0)


def check_size(documents: int, text_bytes: int) -> None:
    """Refuse an index of this size if its commit would run out of memory."""
    if _PER_DOCUMENT * documents + _PER_BYTE * text_bytes > machine_memory():
        raise InputError(
            f"{documents:,} documents with {text_bytes / 1e6:,.0f} MB of text are over the limit of an index "
            f"on this machine, whose {machine_memory() / 1e9:.1f} GB of memory must hold its graph: "
            "divide them among several indexes, or use a machine with more memory"
        )

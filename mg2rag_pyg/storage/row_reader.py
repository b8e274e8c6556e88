"""Reading a few rows of a huge table of vectors from its file, and not through its mapping."""

import os
import weakref
from contextlib import suppress

import torch
from torch import Tensor

from .snapshot import Snapshot

HUGE = 2**30  # bytes. A smaller table is soon mapped whole, and is then faster to read that way


class RowReader:
    """Touching a mapped row makes the system read and map up to a megabyte around it. This reads only it."""

    def __init__(self, descriptor: int, offset: int, width: int) -> None:
        self.descriptor, self.offset, self.width = descriptor, offset, width
        weakref.finalize(self, os.close, descriptor)

    def __call__(self, rows: Tensor) -> Tensor:
        """[..., width] the float16 vectors of some `rows` [...]."""
        size = 2 * self.width
        places = (self.offset + size * rows).flatten().tolist()
        read = bytearray().join([os.pread(self.descriptor, size, place) for place in places])
        return torch.frombuffer(read, dtype=torch.float16).view(*rows.shape, self.width)


def row_reader(snapshot: Snapshot, vectors: Tensor) -> RowReader | None:
    """A reader of `vectors`, if they are huge and lie in the snapshot's file, which is still there."""
    if vectors.nbytes < HUGE or not hasattr(os, "posix_fadvise"):
        return None
    mapping = snapshot.rows["id"].buffers()[-1]
    while mapping.parent is not None:
        mapping = mapping.parent
    if 0 <= (offset := vectors.data_ptr() - mapping.address) < mapping.size:
        with suppress(OSError):
            descriptor = os.open(snapshot.segment_files[0], os.O_RDONLY)
            reader = RowReader(descriptor, offset, vectors.size(1))
            os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_RANDOM)
            return reader
    return None

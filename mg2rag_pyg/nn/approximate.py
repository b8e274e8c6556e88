"""Candidates for the nearest rows of a large table of vectors, from FAISS."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, BinaryIO

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize, pad

SCANNED = 160
"""A query reads this many rows for each root of their number: 36% of 200,000, and 6% of 8,000,000."""

_MOST_CELLS, _SAMPLES_A_CELL, _ITERATIONS = 2048, 48, 6
_STRETCH = 4  # of the direction that all vectors share
_DRIFT = 2  # the factor by which a table may grow or shrink before its cells are found again
_TILE = 2**16  # rows converted at a time


@dataclass
class ApproximateIndex:
    """An inverted file of 4-bit product codes (André et al., 2015), at two dimensions a code.

    Embeddings crowd around their mean μ, and a query is mostly μ too, so a code's error along μ would
    outweigh all others. Rows are therefore centred and stretched along μ, and queries shrunk to match,
    which leaves each query's products in the same order. Cells are found with that direction left out.

    Attributes:
        centre: μ [D].
        keys: [N] a fingerprint of each row, by which `follow` recognises it in another table.
        trained_on: The number of rows when the cells were found.
    """

    index: Any
    centre: Tensor
    keys: np.ndarray
    trained_on: int

    @classmethod
    def of(cls, vectors: Tensor) -> "ApproximateIndex":
        """The index of `vectors` [N, D], a tensor on the CPU with at least 16 rows."""
        import faiss

        cells = min(round(2 * math.sqrt(len(vectors))), _MOST_CELLS, len(vectors) // 16)
        chosen = torch.randperm(len(vectors), generator=torch.Generator().manual_seed(0))
        sample, codes = vectors[chosen[: _SAMPLES_A_CELL * cells]].float(), 2 * -(-vectors.size(1) // 4)
        index = faiss.index_factory(2 * codes, f"IVF{cells},PQ{codes}x4fs", faiss.METRIC_INNER_PRODUCT)
        index.pq.cp.min_points_per_centroid = 1
        made = cls(index, sample.mean(0), _fingerprints(vectors), len(vectors))
        centres = faiss.Kmeans(index.d, cells, niter=_ITERATIONS, spherical=True, min_points_per_centroid=1)
        centres.train(made._stretched(sample - made.centre, 0))
        index.quantizer.add(centres.centroids)
        index.train(made._stretched(sample - made.centre, _STRETCH))
        made._add(vectors, torch.arange(len(vectors)))
        return made

    def candidates(self, queries: Tensor, k: int, allowed: Tensor | None = None) -> Tensor:
        """[B, k or more] rows that probably include each query's best among the `allowed` [N], then -1."""
        import faiss

        k = max(k, self.index.d // 3)  # wide vectors are of pictures, which codes order less well for a text
        rows = len(self.keys) if allowed is None else int(allowed.count_nonzero())
        options = faiss.SearchParametersIVF(nprobe=math.ceil(self.index.nlist * SCANNED / math.sqrt(rows)))
        if allowed is not None:
            options.sel = selector = faiss.IDSelectorBitmap(np.packbits(allowed.numpy(), bitorder="little"))
            options.referenced_objects = [selector]
        return torch.from_numpy(
            self.index.search(self._stretched(queries, 1 / _STRETCH), k, params=options)[1]
        )

    def follow(self, vectors: Tensor) -> bool:
        """Become the index of `vectors`, by coding only the rows that are new.

        Returns False, and is then of no use, if the cells would not suit them: the table has changed much,
        or a cell has lost most of its rows, which its centre would go on describing.
        """
        keys = _fingerprints(vectors)
        _, old, new = np.intersect1d(self.keys, keys, assume_unique=True, return_indices=True)
        if len(keys) > _DRIFT * min(self.trained_on, len(old)) or _DRIFT * len(keys) < self.trained_on:
            return False
        moved = np.full(len(self.keys), -1)
        moved[old] = new
        shrunk = []
        for cell, rows in self._cells():
            rows[:] = moved[rows]
            if gone := np.count_nonzero(rows < 0):
                if 2 * gone > len(rows):
                    return False
                shrunk.append(cell)
        if shrunk:
            self._remove_unnumbered(shrunk)
        self.keys = keys
        self._add(vectors, torch.from_numpy(np.setdiff1d(np.arange(len(keys)), new, assume_unique=True)))
        return True

    def write(self, file: BinaryIO) -> None:
        import faiss

        for array in (self.centre.numpy(), self.keys, np.array(self.trained_on)):
            np.save(file, array)
        faiss.write_index(self.index, faiss.PyCallbackIOWriter(file.write))

    @classmethod
    def read(cls, file: BinaryIO) -> "ApproximateIndex":
        import faiss

        centre, keys, trained_on = (np.load(file) for _ in range(3))
        index = faiss.read_index(faiss.PyCallbackIOReader(file.read))
        return cls(index, torch.from_numpy(centre), keys, int(trained_on))

    def _stretched(self, x: Tensor, factor: float) -> np.ndarray:
        """`x` [n, D] scaled along μ, and padded to the index's width."""
        rows, along = x.numpy(), self._along
        stretched = np.zeros((len(rows), self.index.d), np.float32)
        stretched[:, : len(along)] = rows + (factor - 1) * np.einsum("nd,d->n", rows, along)[:, None] * along
        return stretched

    @cached_property
    def _along(self) -> np.ndarray:
        return normalize(self.centre, dim=0).numpy()

    def _add(self, vectors: Tensor, rows: Tensor) -> None:
        for tile in rows.split(_TILE):
            self.index.add_with_ids(
                self._stretched(vectors[tile].float() - self.centre, _STRETCH), tile.numpy()
            )

    def _cells(self) -> Iterator[tuple[int, np.ndarray]]:
        """Each cell that has rows, with a writable view of their numbers."""
        import faiss

        lists = self.index.invlists
        for cell in range(self.index.nlist):
            if size := lists.list_size(cell):
                yield cell, faiss.rev_swig_ptr(lists.get_ids(cell), size)

    def _remove_unnumbered(self, cells: list[int]) -> None:
        """Remove the rows numbered -1. FAISS leaves codes behind in a cell's last block, so wipe that."""
        import faiss

        self.index.remove_ids(faiss.IDSelectorRange(-1, 0))
        lists = faiss.downcast_InvertedLists(self.index.invlists)
        blank = np.zeros(self.index.code_size, np.uint8)
        for cell in cells:
            whole, used = divmod(lists.list_size(cell), lists.n_per_block)
            if used:
                codes = faiss.rev_swig_ptr(lists.get_codes(cell), (whole + 1) * lists.block_size)
                for place in range(used, lists.n_per_block):
                    lists.packer.pack_1(blank, place, codes[None, -lists.block_size :])


def _fingerprints(vectors: Tensor) -> np.ndarray:
    """[N] distinct hashes of the rows as float16. Equal rows are numbered, in their order."""
    words = -(-vectors.size(1) // 2)
    weights = np.random.PCG64(0).random_raw(words) | 1
    tiles = (pad(tile.half(), (0, tile.size(1) % 2)).numpy().view(np.uint32) for tile in vectors.split(2**12))
    key = np.concatenate([tile @ weights for tile in tiles])
    order = key.argsort(stable=True)
    ordered = key[order]
    key[order] += (np.arange(len(key)) - ordered.searchsorted(ordered)).astype(np.uint64)
    return key

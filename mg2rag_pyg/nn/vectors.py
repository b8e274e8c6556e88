"""Cosine search: a low-precision scan or an approximate index picks candidates, and float32 ranks them."""

from collections.abc import Callable
from functools import cached_property

import torch
from torch import Tensor
from torch.nn.functional import pad
from torch.utils.weak import WeakIdKeyDictionary

from ..errors import InputError
from .approximate import ApproximateIndex
from .topk import stable_topk, top_positions

APPROXIMATE_FROM = 50_000
"""The rows from which a table gets an approximate index. A filter that allows fewer stays exact."""

SAMPLE = 4096  # rows behind the mean and covariance
CPU_SCORES, GPU_SCORES = 2**24, 2**29  # scores held at once
CACHED = 2**18  # numbers in a tile that should stay in a CPU's cache
SMALL = 2**22  # numbers in a table that a CPU keeps as float32


def has_int8_product() -> bool:
    """Whether torch has a fast int8 matrix product on this CPU. It takes AVX-512 VNNI, switched on."""
    capabilities: dict = getattr(torch.cpu, "get_capabilities", dict)()
    in_use = torch.backends.cpu.get_cpu_capability() == "AVX512"
    return in_use and torch.backends.mkldnn.is_available() and capabilities.get("avx512_vnni", False)


class VectorTable:
    """Unit vectors [N, D], stored in float16 (a memory map will do) and searched by cosine.

    On a CPU with VNNI the scan reads an int8 copy, made at the first search; elsewhere it reads the table.
    Every cosine that is returned is a float32 sum of its own, so it does not depend on the batch.

    Args:
        approximate: Gives the table's `ApproximateIndex`, or None, when a CPU first searches it.
        read: Gives the vectors [..., D] of some rows [...], if there is a better way than indexing the table.

    >>> VectorTable(torch.eye(3).half()).search(torch.tensor([[0.0, 0.6, 0.8]]), k=2)
    (tensor([[0.8000, 0.6000]]), tensor([[2, 1]]))
    """

    def __init__(
        self,
        vectors: Tensor,
        device: torch.device | str = "cpu",
        approximate: Callable[[Tensor], ApproximateIndex | None] | None = None,
        read: Callable[[Tensor], Tensor] | None = None,
    ) -> None:
        if vectors.dim() != 2:
            raise InputError(f"vectors must have shape [rows, width], not {list(vectors.shape)}")
        self.vectors = vectors.detach().to(device)
        self.int8 = self.vectors.is_cpu and has_int8_product() and vectors.numel() > SMALL
        self._find_index = approximate if self.vectors.is_cpu else None
        self._read = read if self.vectors.is_cpu else None
        self._narrowed = WeakIdKeyDictionary()

    def __len__(self) -> int:
        return self.vectors.shape[0]

    def search(self, queries: Tensor, k: int, allowed: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """(cosine, row), both [B, min(k, N)], best first and with ties to the lower row.

        Rows outside `allowed` [N], which must not be edited afterwards, come last with a cosine of -inf.
        """
        self._check(queries)
        if allowed is not None and allowed.is_cpu and (narrowed := self._narrow(allowed)):
            rows, table = narrowed
            cosine, best = table.search(queries, k)
            missing = 0, min(k, len(self)) - cosine.size(1)
            return pad(cosine, missing, value=-torch.inf), pad(rows[best], missing)
        rows = self._candidates(queries.detach().float(), k + k // 2 + 48, allowed)
        cosine = self.score(queries, rows)
        if allowed is not None:
            cosine = cosine.masked_fill(~allowed[rows], -torch.inf)
        cosine, best = stable_topk(cosine, k)
        return cosine, rows.gather(1, best)

    def score(self, queries: Tensor, rows: Tensor) -> Tensor:
        """The cosines [B, K] of each query with its `rows` [B, K]. Row -1 is the last, as in indexing."""
        self._check(queries)
        if not rows.numel() or not len(self):
            return queries.new_zeros(rows.shape, dtype=torch.float32)
        queries = queries.float().unsqueeze(1)
        if not rows.is_cpu:
            return (self.vectors[rows] * queries).sum(2)
        step, rows = max(1, CACHED // (rows.size(1) * queries.size(2))), rows % len(self)
        tiles = (
            zip(queries.split(step), rows.split(step), strict=True) if step < len(rows) else [(queries, rows)]
        )
        parts = [self._rows(own).float().mul_(query).sum(2) for query, own in tiles]
        return torch.cat(parts) if len(parts) > 1 else parts[0]

    def mean(self, queries: Tensor) -> Tensor:
        """[B, 1] the mean of each query's cosines, qᵀμ: exact up to 4,096 rows, and from a sample beyond."""
        self._check(queries)
        if not len(self):
            return queries.new_zeros(len(queries), 1)
        return (queries.double() @ self._mean[:, None]).float()

    def deviation(self, queries: Tensor) -> Tensor:
        """[B, 1] their standard deviation, √(qᵀΣq), from the same rows. It is at least 1e-6."""
        self._check(queries)
        if not len(self):
            return queries.new_ones(len(queries), 1)
        q = queries.double()  # so that rounding, which varies with the batch, is lost in float32
        variance = torch.bmm((q @ self._covariance).unsqueeze(1), q.unsqueeze(2)).squeeze(2)
        return variance.clamp_min_(1e-12).float().sqrt()

    def _check(self, queries: Tensor) -> None:
        if queries.dim() != 2 or (len(self) and queries.size(1) != self.vectors.size(1)):
            raise InputError(f"queries must be [batch, {self.vectors.size(1)}], not {list(queries.shape)}")

    def _candidates(self, queries: Tensor, count: int, allowed: Tensor | None) -> Tensor:
        """[B, min(count, N)] ascending rows, among which each query's best are."""
        n = len(self)
        if count >= n or not len(queries):
            return torch.arange(n, device=queries.device).expand(len(queries), -1)
        if self._index:
            rows = self._index.candidates(queries, count, allowed).sort().values
            if rows[:, 0].min() >= 0:  # else more are wanted than the cells that it reads hold
                return rows
        step = max(1, (CPU_SCORES if queries.is_cpu else GPU_SCORES) // n)
        scores = queries.new_empty(min(step, len(queries)), n, dtype=self._scan_dtype)
        parts = []
        for part in queries.split(step) if step < len(queries) else [queries]:
            rough = self._scan(part, scores[: len(part)])
            if allowed is not None:
                rough.masked_fill_(~allowed, -torch.inf)
            parts.append(top_positions(rough, count))
        return (torch.cat(parts) if len(parts) > 1 else parts[0]).sort().values

    @cached_property
    def _index(self) -> ApproximateIndex | None:
        return self._find_index(self.vectors) if self._find_index else None

    def _narrow(self, allowed: Tensor) -> "tuple[Tensor, VectorTable] | None":
        """The allowed rows and a table of them, if they are few. It is kept for as long as the mask is."""
        if allowed not in self._narrowed:
            rows = allowed.nonzero()[:, 0]
            worth_a_copy = self.vectors.numel() > SMALL and len(rows) < len(self) / 4
            few = len(rows) < APPROXIMATE_FROM and (worth_a_copy or self._index)
            self._narrowed[allowed] = (rows, VectorTable(self.vectors[rows])) if few else None
        return self._narrowed[allowed]

    @cached_property
    def _readable(self) -> Tensor:
        """The table in the form that a CPU reads fastest."""
        return self.vectors.float() if self.vectors.numel() <= SMALL else self.vectors

    @property
    def _scan_dtype(self) -> torch.dtype:
        return torch.float32 if self.vectors.is_cpu else self.vectors.dtype

    def _scan(self, queries: Tensor, out: Tensor) -> Tensor:
        """Fill `out` [B, N] with scores that order each query's rows nearly as its cosines do."""
        if not queries.is_cpu:
            return torch.mm(queries.to(out.dtype), self.vectors.T, out=out)
        if self.int8:
            (codes, scale), query_codes = self._codes, _to_int8(queries.clone())[0]
            for rows in _tiles(len(self), CACHED // len(queries)):
                product = torch._int_mm(query_codes, codes[rows].T)
                out[:, rows].copy_(product).mul_(scale[rows])
        elif self._readable.dtype == torch.float32:
            torch.mm(queries, self._readable.T, out=out)
        elif len(queries) == 1:
            out[0] = self.vectors.mv(queries[0].to(self.vectors.dtype))
        else:  # CPUs multiply float16 matrices slowly
            tiles = _tiles(len(self), SMALL // 4 // queries.size(1))
            buffer = queries.new_empty(tiles[0].stop, queries.size(1))
            for rows in tiles:
                tile = self.vectors[rows]
                torch.mm(queries, buffer[: len(tile)].copy_(tile).T, out=out[:, rows])
        return out

    def _rows(self, rows: Tensor) -> Tensor:
        if self._read:
            return self._read(rows)
        return torch.embedding(self._readable, rows) if rows.is_cpu else self.vectors[rows]

    def _sample(self) -> Tensor:
        size = min(len(self), SAMPLE)
        return self._rows(torch.arange(size, device=self.vectors.device) * len(self) // size).double()

    @cached_property
    def _mean(self) -> Tensor:
        return self._sample().mean(0)

    @cached_property
    def _covariance(self) -> Tensor:
        centred = self._sample() - self._mean
        return centred.T @ centred / len(centred)

    @cached_property
    def _codes(self) -> tuple[Tensor, Tensor]:
        """int8 rows and their scales. Embeddings crowd around their mean, so that is taken off first."""
        codes, scale = torch.empty_like(self.vectors, dtype=torch.int8), torch.empty(len(self)).float()
        mean = self._mean.float()
        for rows in _tiles(len(self), CACHED // len(mean)):
            codes[rows], scale[rows] = _to_int8(self.vectors[rows].to(torch.float32, copy=True).sub_(mean))
        return codes, scale


def _to_int8(x: Tensor) -> tuple[Tensor, Tensor]:
    """(codes, scale) with x ≈ codes × scale, row by row. Overwrites x."""
    scale = torch.maximum(x.amax(1), -x.amin(1)).clamp_min(1e-20) / 127
    return x.div_(scale[:, None]).round_().to(torch.int8), scale


def _tiles(total: int, size: int) -> list[slice]:
    size = max(size, 256)
    return [slice(start, start + size) for start in range(0, total, size)]

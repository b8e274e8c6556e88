"""Exact cosine search."""

import torch
from torch import Tensor


def stable_topk(scores: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """The min(k, N) largest of each row of `scores` [B, N], sorted, with ties to the lower index."""
    values, indices = scores.sort(dim=1, descending=True, stable=True)
    return values[:, :k], indices[:, :k]


class VectorTable:
    """Unit vectors [N, D], searched by cosine."""

    def __init__(self, vectors: Tensor, device: torch.device | str = "cpu") -> None:
        self.vectors = vectors.to(device, torch.float32)

    def __len__(self) -> int:
        return len(self.vectors)

    def search(self, queries: Tensor, k: int, allowed: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """(cosine, row), both [B, min(k, N)]. A row that is not `allowed` [N] comes last, at -inf."""
        scores = queries @ self.vectors.T
        return stable_topk(scores if allowed is None else scores.masked_fill(~allowed, -torch.inf), k)

    def score(self, queries: Tensor, rows: Tensor) -> Tensor:
        """The cosines [B, K] of each query with its `rows` [B, K]."""
        return (self.vectors[rows] * queries[:, None]).sum(-1)

    def moments(self, queries: Tensor) -> tuple[Tensor, Tensor]:
        """Mean and standard deviation [B, 1] of each query's cosines. The deviation is at least 1e-6."""
        if not len(self):
            return queries.new_zeros(len(queries), 1), queries.new_ones(len(queries), 1)
        std, mean = torch.std_mean(queries @ self.vectors.T, 1, correction=0, keepdim=True)
        return mean, std.clamp_min(1e-6)

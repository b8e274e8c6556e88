"""The edges of one type, or the entries of one incidence matrix, by their source."""

from typing import Self

import torch
from torch import Tensor

from ...graph.ragged import Ragged, pointers, with_padding


class Neighbours(Ragged):
    """`Ragged` over pairs. A position reads their `target` and `values`, and -1 reads padding."""

    def __init__(self, ptr: Tensor, target: Tensor, **values: Tensor) -> None:
        self._point(ptr)
        self.target, self.values = target, values

    @classmethod
    def from_pairs(
        cls, index: Tensor, size: int, device: torch.device, **values: tuple[Tensor, float]
    ) -> Self:
        """From `index` [2, n], with `size` sources. `values` has one for each pair, and one for padding."""
        source, target = index
        if (source[1:] < source[:-1]).any():
            source, order = source.sort(stable=True)
            target, values = target[order], {name: (own[order], fill) for name, (own, fill) in values.items()}
        padded = {name: with_padding(own, fill).to(device) for name, (own, fill) in values.items()}
        return cls(pointers(source, size).to(device), with_padding(target, -1).to(device), **padded)

    def targets(self, sources: Tensor, limit: int | None = None) -> Tensor:
        """[..., width] each source's first `limit` targets, then -1."""
        return self.target.take(self.padded(sources, limit))

"""The edges of one type, or the entries of one incidence matrix, by their source."""

import torch
from torch import Tensor

from ...graph.ragged import Ragged, with_padding


class Neighbours(Ragged):
    """`Ragged` over pairs `index` [2, n]. A position reads their `target` and `values`, and -1 reads padding.

    Args:
        size: The number of sources.
        values: For each name, a value for each pair, and the value of padding.
    """

    def __init__(
        self, index: Tensor, size: int, device: torch.device, **values: tuple[Tensor, float]
    ) -> None:
        source, target = index
        if (source[1:] < source[:-1]).any():
            source, order = source.sort(stable=True)
            target, values = target[order], {name: (own[order], fill) for name, (own, fill) in values.items()}
        super().__init__(source, size, device)
        self.target = with_padding(target, -1).to(device)
        self.values = {name: with_padding(own, fill).to(device) for name, (own, fill) in values.items()}

    def targets(self, sources: Tensor, limit: int | None = None) -> Tensor:
        """[..., width] each source's first `limit` targets, then -1."""
        return self.target[self.padded(sources, limit)]

"""Lists of uneven length, such as each chunk's sentences or each node's edges, in CSR form."""

import torch
from torch import Tensor
from torch.nn.functional import pad


def with_padding(values: Tensor, fill: float = 0) -> Tensor:
    """`values` with one more entry at the end, so that the index -1, which marks padding, reads `fill`."""
    return pad(values, (0, 1), value=fill)


def expand(first: Tensor, count: Tensor, size: int | None = None) -> tuple[Tensor, Tensor]:
    """The runs `first[i] … first[i] + count[i] - 1` end to end: (i, position) for each of their members.

    Giving `size`, the sum of `count`, spares a wait for the device.

    >>> expand(torch.tensor([5, 0]), torch.tensor([2, 1]))
    (tensor([0, 0, 1]), tensor([5, 6, 0]))
    """
    run = torch.repeat_interleave(count, output_size=size)
    return run, (first + count - count.cumsum(0))[run] + torch.arange(len(run), device=run.device)


def pointers(owner: Tensor, size: int) -> Tensor:
    """[size + 2] where each owner starts in an ascending `owner` [N], with a last owner that has nothing."""
    return pad(torch.bincount(owner, minlength=size + 1).cumsum(0), (1, 0))


class Ragged:
    """The positions in an ascending `owner` [N], grouped by owner. Owner -1 has none.

    >>> Ragged(torch.tensor([0, 0, 2]), size=3).padded(torch.tensor([0, 1, 2, -1])).tolist()
    [[0, 1], [-1, -1], [2, -1], [-1, -1]]
    """

    def __init__(self, owner: Tensor, size: int, device: torch.device | None = None) -> None:
        self._point(pointers(owner, size).to(device))

    @classmethod
    def at(cls, ptr: Tensor) -> "Ragged":
        """From the place where each owner's positions start, and where the last one's end."""
        ragged = object.__new__(cls)
        ragged._point(ptr)
        return ragged

    def _point(self, ptr: Tensor) -> None:
        self.ptr, self._spans = ptr, ptr.unfold(0, 2, 1)
        self.steps = torch.arange(max(int(ptr.diff().max()), 1), device=ptr.device)

    def padded(self, owners: Tensor, limit: int | None = None) -> Tensor:
        """[..., width]: each owner's first `limit` positions, then -1. The width does not depend on them."""
        span = self._spans[owners]
        position = span[..., :1] + self.steps[:limit]
        return position.masked_fill_(position >= span[..., 1:], -1)

    def flat(self, owners: Tensor, limit: int | None = None) -> tuple[Tensor, Tensor]:
        """(slot in `owners`, position) for the first `limit` positions of each owner."""
        first, end = self._spans[owners].unbind(1)
        return expand(first, end - first if limit is None else (end - first).clamp_max(limit))

    def of(self, owner: int) -> slice:
        return slice(*self._spans[owner].tolist())

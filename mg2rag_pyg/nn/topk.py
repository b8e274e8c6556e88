"""The k best of each row, with ties broken the same way on every device."""

import numpy as np
import torch
from torch import Tensor

BLOCK = 32  # scores that share one maximum
BY_BLOCKS = 2**14  # scores in all, from which those maxima save time
CPU_SORT, GPU_SORT = 256, 4096  # the longest row that is simply sorted


def stable_topk(scores: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """The min(k, N) largest of each row of `scores` [B, N], and their positions. Ties go to the lower.

    >>> stable_topk(torch.tensor([[1.0, 3.0, 1.0]]), 2)
    (tensor([[3., 1.]]), tensor([[1, 0]]))
    """
    if _sorts(scores, k):
        values, position = scores.sort(dim=1, descending=True, stable=True)
        return values[:, :k], position[:, :k]
    position = top_positions(scores, k)
    return scores.gather(1, position), position


def top_positions(scores: Tensor, k: int) -> Tensor:
    """`stable_topk`'s positions alone."""
    if _sorts(scores, k):
        return stable_topk(scores, k)[1]
    scores, k = scores.detach(), min(k, scores.size(1))
    if not scores.is_cpu:
        return _on_device(scores, k)
    return torch.from_numpy(_on_cpu(scores.float().numpy(), k))


def _sorts(scores: Tensor, k: int) -> bool:
    short = scores.size(1) <= (CPU_SORT if scores.is_cpu else GPU_SORT)
    return short or k < 1 or scores.dtype not in (torch.float32, torch.float16, torch.bfloat16)


def _on_device(scores: Tensor, k: int) -> Tensor:
    """float64 has 29 bits to spare. Each score is lowered in those by its position, so no two are equal."""
    position = torch.arange(1, scores.size(1) + 1, device=scores.device, dtype=torch.float64)
    if scores.dtype == torch.float16:  # any two differ by 2⁻²⁴ or more
        return torch.sub(scores, position, alpha=2**-25 / len(position)).topk(k).indices
    size = scores.abs().clamp_(1e-38, 1e38)
    return torch.addcmul(scores, size, position, value=-(2**-25) / len(position)).topk(k).indices


def _on_cpu(scores: np.ndarray, k: int) -> np.ndarray:
    """In NumPy, whose vectorised selection is several times torch's."""
    long = scores.shape[1] > 2 * BLOCK * k and scores.size > BY_BLOCKS
    return _by_blocks(scores, k) if long else _by_keys(scores, k)


def _by_blocks(scores: np.ndarray, k: int) -> np.ndarray:
    """The k best scores lie in the k best blocks, or past the last whole block."""
    (batch, n), offset = scores.shape, np.arange(BLOCK)
    whole, rows = n - n % BLOCK, np.arange(batch)[:, None]
    maxima = torch.from_numpy(scores)[:, :whole].unflatten(1, (-1, BLOCK)).amax(2).numpy()
    inside = (np.sort(_on_cpu(maxima, k))[:, :, None] * BLOCK + offset).reshape(batch, k * BLOCK)
    position = np.concatenate([inside, np.broadcast_to(np.arange(whole, n), (batch, n - whole))], axis=1)
    return position[rows, _by_keys(scores[rows, position], k)]


def _by_keys(scores: np.ndarray, k: int) -> np.ndarray:
    """One integer orders both: the float's sign and magnitude in its high half, the position in its low."""
    bits = scores.view(np.int32)
    key = ((bits & 0x7FFFFFFF) * np.sign(bits)).astype(np.int64)
    key *= -(2**32)
    key += np.arange(scores.shape[1])
    key.partition(k - 1)
    return np.sort(key[:, :k]) & 0xFFFFFFFF

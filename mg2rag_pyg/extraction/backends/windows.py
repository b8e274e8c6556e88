"""Vectors for parts of an image, from the one pass of SigLIP that the whole image needs anyway.

SigLIP pools its grid of patch tokens with one attention head. With that head masked to a square window of
patches, the result is the window's vector in the joint space.
"""

from itertools import product
from typing import Any

import torch
from torch import Tensor

from ..roles import Box

_LAYOUT = ((1 / 2, 3), (1 / 5, 5))  # a window's side as a share of the image's, and how many lie along it


def window_boxes(grid: int) -> list[Box]:
    """Squares of whole patches, evenly spread over a `grid` × `grid` of them. None is the whole image."""
    boxes = []
    for share, count in _LAYOUT:
        side = max(1, round(share * grid))
        starts = [round(step * (grid - side) / (count - 1)) for step in range(count)]
        for top, left in product(starts, starts) if side < grid else ():
            boxes.append((left / grid, top / grid, (left + side) / grid, (top + side) / grid))
    return list(dict.fromkeys(boxes))


def outside_masks(boxes: list[Box], grid: int) -> Tensor:
    """[boxes, patches] which patches lie outside each box."""
    centre = (torch.arange(grid) + 0.5) / grid
    y, x = torch.cartesian_prod(centre, centre).T
    left, top, right, bottom = torch.tensor(boxes).T[:, :, None]
    return (x < left) | (x > right) | (y < top) | (y > bottom)


def pool_windows(head: Any, patches: Tensor, outside: Tensor) -> Tensor:
    """[images, boxes, width]: SigLIP's pooling `head` on `patches` [images, patches, width], for each box."""
    probes = head.probe.expand(len(patches), len(outside), -1)
    pooled = head.attention(probes, patches, patches, attn_mask=outside, need_weights=False)[0]
    return pooled + head.mlp(head.layernorm(pooled))

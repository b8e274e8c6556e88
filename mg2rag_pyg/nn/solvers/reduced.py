"""PageRank by a few steps on what is left of a small graph when its low-degree nodes are eliminated."""

import torch
from torch import Tensor

from .elimination import build_system
from .transition import Edges

ROUNDS = 2


class Reduced:
    """(1 − α) (I − α W)⁻¹ r₀ by the Neumann series on the core, as `elimination` defines it, in float64.

    The number of steps is fixed for the graph: it leaves at most `tolerance` of any r₀ unplaced.
    """

    def __init__(self, edges: Edges, num_nodes: int, damping: float, tolerance: float) -> None:
        self.system = system = build_system(edges, num_nodes, damping, ROUNDS, torch.float64)
        self.damping = damping
        self.steps, unplaced, backwards = 0, system.mass, system.core.t()
        while ((unplaced := backwards @ unplaced) > tolerance * system.mass).any():
            self.steps += 1

    def __call__(self, restart: Tensor) -> Tensor:
        """[nodes, queries] in and out."""
        # A matrix of one column takes several times as long as a vector.
        step, b = (torch.addmv, restart[:, 0]) if restart.size(1) == 1 else (torch.addmm, restart)
        z = start = self.system.gather @ b
        for _ in range(self.steps):
            z = step(start, self.system.core, z)
        return (self.system.spread @ torch.cat([b, z])).mul_(1 - self.damping).view_as(restart)

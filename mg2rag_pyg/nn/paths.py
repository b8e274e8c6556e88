"""Viterbi decoding of the strongest paths through a graph."""

import torch
from torch import Tensor


def viterbi(start: Tensor, edge_index: Tensor, edge_score: Tensor, steps: int) -> tuple[Tensor, Tensor]:
    """The best path of at most `steps` edges into every node.

        δ₀(v) = start(v),    δₜ(v) = max(δₜ₋₁(v), maxᵤ δₜ₋₁(u) + edge_score(u → v))

    Scores are logs of activations, with -inf where no path may start or pass. A batch is a disjoint union
    of graphs, as PyG makes it. Ties go to the shorter path, then to the lower source node. If no edge scores
    above 0, no path visits a node twice.

    Shapes:
        start: [N]. edge_index: [2, E]. edge_score: [E].
        Returns δ [N], and the paths [N, steps + 1], which end in their node and are padded on the left with
        -1. A node that nothing reaches has δ = -inf, and itself as its path.

    >>> edge_index = torch.tensor([[0, 1, 0], [1, 2, 2]])
    >>> start, edge_score = torch.tensor([0.0, -9, -9]), torch.tensor([-1.0, -1, -3])
    >>> viterbi(start, edge_index, edge_score, steps=2)[1].tolist()
    [[-1, -1, 0], [-1, 0, 1], [0, 1, 2]]
    """
    (source, target), size = edge_index, len(start)
    node = torch.arange(size, device=start.device)[:, None]
    score, path = start, torch.cat([node.new_full((size, steps), -1), node], dim=1)
    for _ in range(steps):
        offer = score[source] + edge_score
        best = score.scatter_reduce(0, target, offer, "amax")
        winner = source.masked_fill(offer < best[target], size - 1)
        parent = source.new_full((size,), size - 1).scatter_reduce_(0, target, winner, "amin")
        path = torch.where((best > score)[:, None], torch.cat([path[parent, 1:], node], dim=1), path)
        score = best
    return score, path

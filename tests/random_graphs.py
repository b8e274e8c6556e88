"""Seeded graphs for the tests of propagation, and PageRank by a dense solve."""

import pytest
import torch

DEVICES = ["cpu", "cuda"][: 1 + torch.cuda.is_available()]
on_every_device = pytest.mark.parametrize("device", DEVICES)


def random_graph(seed, nodes, edges, directed):
    """Hubs, leaves, isolated and dangling nodes, self-loops, parallel edges and zero weights."""
    torch.manual_seed(seed)
    edge_index = (torch.rand(2, edges) ** torch.tensor([[3], [1]]) * nodes * 0.9).long()
    weight = torch.randn(edges).mul(2).exp() * (torch.rand(edges) > 0.05)
    if directed:
        return torch.where(torch.rand(edges) < 0.5, edge_index, edge_index.flip(0)), weight
    return torch.cat([edge_index, edge_index.flip(0)], 1), weight.repeat(2)


def corpus_graph(documents):
    """(edge_index, weight, nodes): chunks first, then power-law entities, with asymmetric weights."""
    torch.manual_seed(0)
    rank = ((100 * documents) ** torch.rand(documents * 8)).long()
    _, entity, df = rank.unique(return_inverse=True, return_counts=True)
    mention = torch.stack([torch.arange(documents).repeat_interleave(8), entity + documents])
    weight = torch.cat([df[entity] ** -0.5, 1 + 9 * (torch.arange(len(entity)) % 8 == 0)])
    return torch.cat([mention, mention.flip(0)], 1), weight, documents + len(df)


def dense_pagerank(restart, edge_index, weight, damping):
    """(1 − α)(I − α W)⁻¹ r₀ in float64, for restart [nodes, queries]. Dangling mass is dropped."""
    n = len(restart)
    adj_t = torch.zeros(n, n).double().index_put(tuple(edge_index.flip(0)), weight.double(), accumulate=True)
    walk = adj_t / adj_t.sum(0).where(adj_t.sum(0) > 0, 1)
    start = restart.double() / restart.double().sum(0).clamp_min(1e-300)
    return torch.linalg.solve(torch.eye(n) - damping * walk, (1 - damping) * start)

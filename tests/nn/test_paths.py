import math

import pytest
import torch
from random_graphs import on_every_device
from torch_geometric.data import Batch, Data

from mg2rag_pyg.nn import viterbi


def random_case(seed, nodes=6, edges=12):
    """Loops, parallel and barred edges, positive scores, and nodes where no path starts."""
    torch.manual_seed(seed)
    start, score = (torch.randn(n).masked_fill(torch.rand(n) < 0.4, -math.inf) for n in (nodes, edges))
    return Data(start=start, edge_index=torch.randint(nodes, (2, edges)), score=score, num_nodes=nodes)


def every_path(case, steps):
    edges = list(zip(*case.edge_index.tolist(), case.score.tolist(), strict=True))
    paths = longest = [(score, [node]) for node, score in enumerate(case.start.tolist())]
    for _ in range(steps):
        longest = [(total + s, [*path, v]) for total, path in longest for u, v, s in edges if u == path[-1]]
        paths = paths + longest
    return paths


@on_every_device
@pytest.mark.parametrize("steps", [0, 1, 4])
def test_a_batch_equals_brute_force_on_each_graph(device, steps):
    cases = [random_case(seed) for seed in range(30)]
    batch = Batch.from_data_list(cases).to(device)
    score, path = viterbi(batch.start, batch.edge_index, batch.score, steps)
    for case, first in zip(cases, batch.ptr.tolist(), strict=False):
        paths = every_path(case, steps)
        for node in range(case.num_nodes):
            best, nodes = max((p for p in paths if p[1][-1] == node), key=lambda p: p[0])
            assert score[first + node].item() == pytest.approx(best, abs=1e-5)
            assert [v - first for v in path[first + node].tolist() if v >= 0] == nodes


def test_ties_go_to_the_shorter_path_and_the_lower_source():
    edge_index = torch.tensor([[1, 0, 2, 0], [2, 2, 3, 3]])
    path = viterbi(torch.tensor([0.0, 0, -5, -5]), edge_index, torch.zeros(4), 3)[1]
    assert path[2:].tolist() == [[-1, -1, 0, 2], [-1, -1, 0, 3]]


def test_graphs_with_no_edges_or_no_nodes():
    none = torch.zeros(2, 0, dtype=torch.long), torch.zeros(0)
    assert viterbi(torch.zeros(2), *none, 1)[1].tolist() == [[-1, 0], [-1, 1]]
    assert viterbi(torch.zeros(0), *none, 1)[1].shape == (0, 2)

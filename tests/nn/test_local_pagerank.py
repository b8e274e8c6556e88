import pytest
import torch
from random_graphs import corpus_graph, dense_pagerank, random_graph

from mg2rag_pyg.errors import InputError
from mg2rag_pyg.nn import LocalPageRank, PersonalizedPageRank

PATHS = [("cpu", True), ("cpu", False), ("cpu", None), ("cuda", None)][: 3 + torch.cuda.is_available()]
on_every_path = pytest.mark.parametrize(("device", "push"), PATHS)


def restart_of(node, mass, nodes):
    return torch.zeros(len(node), nodes).scatter_add_(1, node, mass).T


@on_every_path
@pytest.mark.parametrize("damping", [0, 0.15, 0.85])
@pytest.mark.parametrize(("directed", "edges"), [(True, 150), (True, 600), (False, 70), (False, 300)])
def test_approaches_the_exact_result(device, push, damping, directed, edges):
    edge_index, weight = random_graph(edges, 100, edges, directed)
    node, mass = torch.randint(100, (20, 30)), torch.rand(20, 30) * (torch.rand(20, 30) > 0.3)
    mass[3] = mass[19] = 0
    local = LocalPageRank(edge_index.to(device), weight.to(device), 100, damping, 1e-9, push)
    out = local(node.where(mass > 0, -1).to(device), mass.to(device)).at(
        torch.arange(100).repeat(20, 1).to(device)
    )
    expected = dense_pagerank(restart_of(node, mass, 100), edge_index, weight, damping)
    assert (out.cpu().T - expected).abs().sum(0).max() < 1e-5


@on_every_path
def test_top_ten_overlaps_with_exact_in_any_batch(device, push):
    edge_index, weight, nodes = corpus_graph(3000)
    node = torch.cat([torch.randint(3000, (50, 100)), torch.randint(nodes, (50, 100))], 1)
    mass = torch.rand(50, 200) ** -0.5
    exact = PersonalizedPageRank(0.8, dangling="drop")(restart_of(node, mass, nodes), edge_index, weight)
    local = LocalPageRank(edge_index.to(device), weight.to(device), nodes, 0.8, push=push)
    node, mass = node.to(device), mass.to(device)
    score, best = local(node, mass).top(10, 3000)
    assert (best.cpu()[:, :, None] == exact[:3000].T.topk(10).indices[:, None]).sum() / 500 >= 0.99
    for i in (0, 17, 49):
        alone = local(node[i : i + 1].flip(1), mass[i : i + 1].flip(1)).top(10, 3000)
        assert alone[1].equal(best[i : i + 1])
        torch.testing.assert_close(alone[0][0], score[i], atol=0, rtol=0 if push else 1e-5)


@on_every_path
def test_top_filters_breaks_ties_and_pads(device, push):
    # Entity 5 leads to chunks 3, 1 and 2, the last at twice the weight. Chunks 0 and 4 are out of reach.
    edge_index, weight = torch.tensor([[5, 5, 5], [3, 1, 2]]).to(device), torch.tensor([1.0, 1, 2]).to(device)
    local = LocalPageRank(edge_index, weight, 6, 0.5, push=push)
    mass = local(torch.tensor([[5, 5], [0, 0]]).to(device), torch.tensor([[1.0, 2], [0, 0]]).to(device))
    score, node = mass.top(7, 5)
    assert node.tolist() == [[2, 1, 3, -1, -1, -1, -1], [-1] * 7]
    assert score[0].tolist() == pytest.approx([1 / 8, 1 / 16, 1 / 16, 0, 0, 0, 0])
    allowed = torch.tensor([True, True, False, True, True]).to(device)
    assert mass.top(1, 5, allowed)[1].tolist() == [[1], [-1]]
    assert mass.top(2, 0)[1].tolist() == [[-1, -1]] * 2
    assert mass.at(torch.tensor([[5, -1, 4]] * 2).to(device)).tolist() == [[0.5, 0, 0], [0, 0, 0]]


@on_every_path
@pytest.mark.parametrize(("nodes", "batch", "width"), [(0, 1, 1), (1, 1, 0), (1, 0, 3), (3, 2, 2)])
def test_no_edges_and_no_seeds(device, push, nodes, batch, width):
    none = torch.zeros(2, 0, dtype=torch.long, device=device)
    local = LocalPageRank(none, none[0].float(), nodes, 0.8, push=push)
    score, node = local(none.new_zeros(batch, width), none.new_zeros(batch, width).float()).top(2, nodes)
    assert score.tolist() == [[0, 0]] * batch
    assert node.tolist() == [[-1, -1]] * batch


def test_push_stays_near_its_seeds():
    edge_index, weight, nodes = corpus_graph(20000)
    mass = LocalPageRank(edge_index, weight, nodes, 0.8, 1e-4)(torch.tensor([[7]]), torch.ones(1, 1))
    assert 8 < mass.score.count_nonzero() < nodes / 10


@pytest.mark.parametrize(
    ("node", "mass", "message"),
    [([[2]], [[1.0]], "under 2"), ([[0]], [[-1.0]], "not negative"), ([0], [1.0], r"\[B, S\]")],
)
def test_bad_seeds_are_named(node, mass, message):
    local = LocalPageRank(torch.tensor([[0], [1]]), torch.ones(1), 2, 0.8)
    with pytest.raises(InputError, match=message):
        local(torch.tensor(node), torch.tensor(mass))

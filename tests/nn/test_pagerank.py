import copy

import pytest
import torch
from random_graphs import corpus_graph, dense_pagerank, on_every_device, random_graph
from torch_geometric import EdgeIndex
from torch_geometric.nn import MessagePassing

from mg2rag_pyg.errors import InputError
from mg2rag_pyg.nn import PersonalizedPageRank
from mg2rag_pyg.nn.solvers.elimination import build_system

either_cache = pytest.mark.parametrize("cached", [False, True])
either_direction = pytest.mark.parametrize("directed", [False, True])
PAIR = torch.tensor([[0, 1], [1, 0]])


def l1(a, b):
    return (a.cpu().double() - b.cpu()).abs().sum(0).max()


def seeds(nodes, queries):
    return torch.zeros(nodes, queries).scatter_(0, torch.randint(nodes, (3, queries)), torch.rand(3, queries))


@on_every_device
@either_cache
@either_direction
@pytest.mark.parametrize("damping", [0.15, 0.5, 0.85, 0.99])
@pytest.mark.parametrize(("nodes", "edges"), [(5, 4), (60, 60), (300, 500), (300, 3000)])
def test_equals_igraph(device, cached, directed, damping, nodes, edges):
    igraph = pytest.importorskip("igraph")
    edge_index, weight = random_graph(edges, nodes, edges, directed)
    restart = torch.cat([seeds(nodes, 3), torch.rand(nodes, 1)], 1)
    kept = weight > 0
    graph = igraph.Graph(nodes, edge_index.T[kept].tolist(), directed=True)
    weights = weight[kept].tolist()
    expected = [
        graph.personalized_pagerank(damping=damping, reset=column, weights=weights)
        for column in restart.T.tolist()
    ]
    ppr = PersonalizedPageRank(damping, cached=cached)
    out = ppr(restart.to(device), edge_index.to(device), weight.to(device))
    assert l1(out, torch.tensor(expected, dtype=torch.float64).T) < 1e-5


@on_every_device
@either_cache
@pytest.mark.parametrize(
    ("damping", "expected"),
    [
        (0.15, [0.02862, 0.23409, 0.11418, 0.10779, 0.39489, 0.08272, 0.01756]),
        (0.85, [0.14436, 0.13239, 0.02015, 0.09463, 0.22972, 0.20831, 0.05627]),
    ],
)
def test_worked_case_drops_the_isolated_mass(device, cached, damping, expected):
    half = torch.tensor([[0, 0, 1, 1, 0, 4, 3], [4, 5, 5, 6, 3, 5, 4]], device=device)
    weight = torch.tensor([1, 1, 1, 1, 1, 2, 0.7], device=device).repeat(2)
    restart = torch.tensor([0, 1.2, 0.6, 0.5, 2, 1 / 6, 0], device=device)
    ppr = PersonalizedPageRank(damping, cached=cached, dangling="drop")
    assert ppr(restart, torch.cat([half, half.flip(0)], 1), weight).tolist() == pytest.approx(
        expected, abs=1e-5
    )


SHAPES = {
    "path": [(i, i + 1) for i in range(399)],
    "cycle": [(i, (i + 1) % 400) for i in range(400)],
    "star": [(0, i) for i in range(1, 400)],
    "tree": [(i // 6, i) for i in range(1, 400)],
    "grid": [(i, j) for i in range(400) for j in (i + 1, i + 20) if j < 400],
    "bipartite": [(i, j) for i in range(20) for j in range(20, 50)],
}


@either_direction
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("rounds", [0, 2])
def test_fixed_step_count_is_enough(shape, directed, rounds):
    """The iteration as a GPU runs it, on slowly mixing and periodic graphs."""
    edge_index = torch.tensor(SHAPES[shape]).T
    edge_index = edge_index if directed else torch.cat([edge_index, edge_index.flip(0)], 1)
    weight, restart = torch.ones(edge_index.size(1)), torch.eye(400)[:, [0, 30, 399]]
    restart[:, 1] *= shape != "grid"  # an empty column beside the others
    system = build_system((*edge_index, weight), 400, 0.85, rounds, torch.float32)
    out = 0.15 * PersonalizedPageRank().solve(system, restart)
    assert system.symmetric != directed
    assert l1(out, dense_pagerank(restart, edge_index, weight, 0.85)) < 1e-5


@either_direction
def test_no_step_reads_from_the_device(directed):
    system = build_system(
        (*(graph := random_graph(0, 99, 900, directed))[0], graph[1]), 99, 0.85, 2, torch.float
    )
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        PersonalizedPageRank().solve(system, torch.eye(99)[:, :2])
    events = profile.events()
    assert sum(event.name == "aten::_sparse_mm" for event in events) > 10
    assert not [event for event in events if event.name == "aten::item" and event.cpu_parent is None]


def test_elimination_leaves_a_small_core():
    edge_index, weight, nodes = corpus_graph(500)
    system = build_system((*edge_index, weight), nodes, 0.85, 2, torch.float32)
    assert len(system.mass) < nodes / 3
    assert system.core._nnz() < len(weight) * 2 / 3


@on_every_device
@either_cache
@either_direction
def test_weights_and_restarts_of_any_scale(device, cached, directed):
    edge_index, weight = random_graph(1, 200, 900, directed)
    weight, restart = weight * 10.0 ** (edge_index.sum(0) % 25 - 12), seeds(200, 3)
    ppr = PersonalizedPageRank(cached=cached, dangling="drop")
    out = ppr((restart * torch.tensor([1e-25, 1, 1e25])).to(device), edge_index.to(device), weight.to(device))
    assert l1(out, dense_pagerank(restart, edge_index, weight, 0.85)) < 1e-5


@on_every_device
@either_direction
def test_columns_are_independent_and_the_input_is_kept(device, directed):
    edge_index, weight = (x.to(device) for x in random_graph(2, 100, 500, directed))
    restart = seeds(100, 33).to(device)
    restart[:, 4] = 0
    before, ppr = restart.clone(), PersonalizedPageRank(cached=True)
    out = ppr(restart, edge_index, weight)
    assert out[:, 4].eq(0).all()
    assert restart.equal(before)
    assert l1(out, torch.stack([ppr(column, edge_index, weight) for column in restart.T], 1)) < 5e-6
    assert ppr(restart[:, :1], edge_index, weight).shape == (100, 1)


@on_every_device
@either_cache
def test_nothing_to_propagate(device, cached):
    ppr, no_edges = PersonalizedPageRank(cached=cached), PAIR[:, :0].to(device)
    restart = torch.tensor([1, 3], device=device)
    assert ppr(restart, no_edges).tolist() == pytest.approx([0.25, 0.75])
    assert ppr(restart[:, None].repeat(1, 2), no_edges)[:, 1].tolist() == pytest.approx([0.25, 0.75])
    assert PersonalizedPageRank(0, cached=cached)(restart, PAIR.to(device)).tolist() == [0.25, 0.75]
    assert ppr(restart[:0], no_edges).shape == (0,)
    assert ppr(restart.new_zeros(2, 0), no_edges).shape == (2, 0)


@on_every_device
@either_cache
@pytest.mark.parametrize("form", ["csr", "coo", "csc", "int32", "EdgeIndex", "SparseTensor"])
def test_graph_forms_agree(device, cached, form):
    edge_index, weight = (x.to(device) for x in random_graph(3, 80, 500, directed=True))
    coo = torch.sparse_coo_tensor(edge_index.flip(0), weight, (80, 80), check_invariants=True)
    if form == "SparseTensor":
        graph = [pytest.importorskip("torch_sparse").SparseTensor.from_torch_sparse_coo_tensor(coo)]
    else:
        graph = {
            "csr": [coo.to_sparse_csr()],
            "coo": [coo],
            "csc": [coo.to_sparse_csc()],
            "int32": [edge_index.int(), weight],
            "EdgeIndex": [EdgeIndex(edge_index), weight],
        }[form]
    restart, ppr = seeds(80, 2).to(device).requires_grad_(), PersonalizedPageRank(cached=cached)
    out, expected = ppr(restart, *graph), PersonalizedPageRank()(restart, edge_index, weight)
    assert l1(out, expected) < 5e-6
    assert l1(ppr(restart[:, 0], *graph), expected[:, 0]) < 5e-6
    grads = [torch.autograd.grad(x.square().sum(), restart)[0] for x in (out, expected)]
    torch.testing.assert_close(*grads, atol=1e-4, rtol=1e-4)


def test_mass_moves_by_message_passing():
    ppr, calls = PersonalizedPageRank(), []
    ppr.register_message_and_aggregate_forward_hook(lambda *_: calls.append(1))
    ppr(torch.tensor([1.0, 0]), PAIR)
    assert isinstance(ppr, MessagePassing)
    assert len(calls) > 2


@on_every_device
@either_cache
@either_direction
@pytest.mark.parametrize("dangling", ["restart", "drop"])
def test_gradients_equal_those_of_a_dense_solve(device, cached, directed, dangling):
    edge_index, weight = random_graph(4, 40, 200, directed)
    restart, weight = torch.rand(40, 18).double().requires_grad_(), (weight.double() + 0.1).requires_grad_()
    expected, direction = dense_pagerank(restart, edge_index, weight, 0.85), torch.randn(40, 18).double()
    expected = expected / expected.sum(0) if dangling == "restart" else expected
    ppr = PersonalizedPageRank(tol=1e-10, cached=cached, dangling=dangling)
    out = ppr(restart.to(device), edge_index.to(device), weight.to(device)).cpu()
    torch.testing.assert_close(out, expected, atol=1e-9, rtol=0)
    torch.testing.assert_close(
        *(torch.autograd.grad(x, (restart, weight), direction) for x in (out, expected))
    )


@on_every_device
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_and_autocast(device, dtype):
    edge_index, weight = (x.to(device) for x in random_graph(5, 50, 300, directed=False))
    restart, weight = seeds(50, 2).to(device, dtype).requires_grad_(), weight.to(dtype)
    with torch.autocast(device, dtype):
        out = PersonalizedPageRank()(restart, edge_index, weight)
        out[0].sum().backward()
    assert out.dtype == torch.float32
    assert l1(out, PersonalizedPageRank()(restart.float(), edge_index, weight.float())) < 1e-6
    assert restart.grad.isfinite().all()


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_the_cache_follows_the_graph(mode):
    with mode():
        edge_index, weight = random_graph(6, 50, 200, directed=True)
        restart, ppr = seeds(50, 2), PersonalizedPageRank(cached=True)

        def check(*graph):
            assert l1(ppr(restart, *graph), PersonalizedPageRank(ppr.damping)(restart, *graph)) < 5e-6
            return ppr._cache[2]

        assert check(edge_index, weight) is check(edge_index, weight) is check(edge_index + 0, weight + 0)
        weight[::2] = 7
        check(edge_index, weight)
        edge_index[1] = edge_index[1].roll(1)
        check(edge_index, weight)
        check(edge_index.flip(0), weight)
        check(edge_index)
        ppr.damping = 0.5
        check(edge_index)
        assert copy.deepcopy(ppr)(restart, edge_index).equal(ppr(restart, edge_index))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((torch.tensor([1.0, -1]), PAIR), "restart values must be finite and not negative, but one is -1"),
        ((torch.tensor([1.0, torch.nan]), PAIR), "one is nan"),
        ((torch.ones(2, 2, 2), PAIR), "restart must be a dense tensor"),
        ((torch.ones(1), PAIR), "names node 1, but there are 1 nodes"),
        ((torch.ones(2), -PAIR), "names node -1"),
        ((torch.ones(2), PAIR.float()), "must be int64"),
        ((torch.ones(2), PAIR.tolist()), "not list"),
        ((torch.ones(2), PAIR, torch.ones(3)), r"shape \[2\]"),
        ((torch.ones(2), PAIR, torch.tensor([1, torch.inf])), "edge weights must be finite"),
        ((torch.ones(2), PAIR, torch.tensor([1, -2])), "one is -2"),
        ((torch.ones(2), torch.eye(3).to_sparse()), r"shape \[3, 3\], but restart has 2"),
        ((torch.ones(2), torch.eye(2).to_sparse(), torch.ones(2)), "leave out edge_weight"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(InputError, match=message):
        PersonalizedPageRank()(*arguments)


@pytest.mark.parametrize("setting", [{"damping": 1}, {"damping": -0.1}, {"tol": 0}, {"dangling": "keep"}])
def test_bad_settings_are_named(setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        PersonalizedPageRank(**setting)

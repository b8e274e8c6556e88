import numpy as np
import pytest
import torch
from random_graphs import on_every_device
from torch.nn.functional import normalize

from mg2rag_pyg.errors import InputError
from mg2rag_pyg.extraction.runtime import model_dtype
from mg2rag_pyg.nn import VectorTable, stable_topk, vectors

SCANS = [("cpu", True), ("cpu", False), ("cuda", False)][: 2 + torch.cuda.is_available()]
on_every_scan = pytest.mark.parametrize(("device", "int8"), SCANS)


def embeddings(rows, seed=0):
    """Unit vectors that crowd around one direction, with cosines near 0.8, as a text encoder's do."""
    torch.manual_seed(seed)
    return normalize(torch.randn(rows, 96) + torch.linspace(-3.5, 3.5, 96))


@pytest.fixture(autouse=True)
def as_if_large(monkeypatch):
    """The tables of 20,000 rows are too large for a float32 copy."""
    monkeypatch.setattr(vectors, "SMALL", 10**6)


def table_of(rows, device, int8):
    table = VectorTable(rows.half(), device)
    table.int8 = int8
    return table


@on_every_device
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.float64, torch.int64])
@pytest.mark.parametrize(("n", "k"), [(0, 3), (5, 9), (300, 400), (1000, 0), (1000, 64), (70001, 7)])
@pytest.mark.parametrize("spread", [1, 300])
def test_stable_topk_is_a_stable_sort(device, dtype, n, k, spread):
    torch.manual_seed(n)
    scores = (torch.randn(4, n) * spread).round().to(device, dtype)
    scores[1] = -scores[1].abs()
    if dtype.is_floating_point:
        scores[1, ::2] += 0  # both 0.0 and -0.0
        scores[2, 3:] = -torch.inf
    scores[3, -1:] = 5000
    expected = scores.cpu().sort(descending=True, stable=True)
    values, index = stable_topk(scores, k)
    assert values.cpu().equal(expected.values[:, :k])
    assert index.cpu().equal(expected.indices[:, :k])


@on_every_scan
def test_search_is_exact_in_any_batch_and_tiling(device, int8, monkeypatch):
    rows, queries = embeddings(20003).half(), embeddings(40, seed=1)
    table = table_of(rows, device, int8)
    exact = (queries.double() @ rows.double().T).topk(30)
    queries = queries.to(device)
    cosine, row = table.search(queries, 30)
    torch.testing.assert_close(cosine.cpu(), exact.values.float(), atol=1e-6, rtol=0)
    assert cosine.equal(table.score(queries, row))
    for name in ("CPU_SCORES", "GPU_SCORES", "CACHED"):
        monkeypatch.setattr(vectors, name, 2**16)
    for part in (slice(7, 8), slice(3, 20)):
        with torch.autocast(device):
            again = table.search(queries[part], 30)
        assert again[0].equal(cosine[part])
        assert again[1].equal(row[part])


@on_every_scan
def test_duplicates_come_in_row_order(device, int8):
    rows = embeddings(5000)
    rows[10::7] = rows[10]
    row = table_of(rows, device, int8).search(rows[[10, 10]].to(device), 20)[1]
    assert row.tolist() == [list(range(10, 150, 7))] * 2


@on_every_scan
@pytest.mark.parametrize("n", [20, 3000, 20000])
def test_filter_applies_before_the_top_k(device, int8, n):
    allowed = torch.zeros(n, dtype=torch.bool, device=device)
    allowed[[2, 11, n - 1]] = True
    cosine, row = table_of(embeddings(n), device, int8).search(embeddings(1, 1).to(device), 5, allowed)
    assert sorted(row[0, :3].tolist()) == [2, 11, n - 1]
    assert cosine[0].isfinite().tolist() == [True, True, True, False, False]


@on_every_device
@pytest.mark.parametrize(("n", "tolerance"), [(500, 1e-6), (30000, 2e-3)])
def test_moments_match_the_cosines(device, n, tolerance):
    rows, queries = embeddings(n).half(), embeddings(5, seed=1)
    std, mean = torch.std_mean(queries @ rows.float().T, 1, correction=0, keepdim=True)
    table = VectorTable(rows, device)
    moments = table.mean(queries.to(device)), table.deviation(queries.to(device))
    torch.testing.assert_close(moments, (mean, std), atol=tolerance, rtol=0, check_device=False)


@on_every_device
@pytest.mark.parametrize(("n", "batch"), [(0, 2), (1, 2), (100, 0)])
def test_tiny_tables_and_empty_batches(device, n, batch):
    table, queries = VectorTable(embeddings(n).half(), device), embeddings(batch, 1).to(device)
    cosine, row = table.search(queries, 3)
    assert cosine.shape == row.shape == table.score(queries, row).shape == (batch, min(n, 3))
    mean, std = table.mean(queries), table.deviation(queries)
    assert mean.shape == std.shape == (batch, 1)
    assert ((cosine - mean) / std).isfinite().all()


def test_a_memory_map_is_searched_and_left_alone(tmp_path):
    rows = embeddings(300).half()
    np.save(tmp_path / "rows.npy", rows.numpy())
    mapped = torch.from_numpy(np.load(tmp_path / "rows.npy", mmap_mode="r+"))
    assert VectorTable(mapped).search(rows[[42]].float(), 1)[1].item() == 42
    assert mapped.equal(rows)


def test_queries_of_another_width_are_refused():
    with pytest.raises(InputError, match=r"\[batch, 96\], not \[1, 8\]"):
        VectorTable(embeddings(3).half()).search(torch.ones(1, 8), 1)


def test_a_cpu_with_avx512_switched_off_takes_the_float_routes(monkeypatch):
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: "AVX2")
    assert not vectors.has_int8_product()
    assert model_dtype(torch.device("cpu")) == torch.float32

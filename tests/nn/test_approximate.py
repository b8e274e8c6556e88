import io

import pytest
import torch
from torch.nn.functional import normalize

from mg2rag_pyg.nn import VectorTable, approximate, vectors
from mg2rag_pyg.nn.approximate import ApproximateIndex


def clustered(rows, seed, width=64):
    """Around one direction, and closer within each of 40 subjects."""
    subjects = 2 + 0.6 * torch.randn(40, width, generator=torch.Generator().manual_seed(0))
    random = torch.Generator().manual_seed(seed)
    own = subjects[torch.randint(40, (rows,), generator=random)]
    return normalize(own + 0.8 * torch.randn(rows, width, generator=random))


@pytest.fixture(autouse=True)
def as_if_large(monkeypatch):
    monkeypatch.setattr(vectors, "APPROXIMATE_FROM", 500)
    monkeypatch.setattr(approximate, "SCANNED", 20)  # a third of 4,000 rows


def overlap(index, rows, allowed=None):
    queries = clustered(50, 9, rows.size(1))
    cosine, found = VectorTable(rows, approximate=lambda _: index).search(queries, 10, allowed)
    assert cosine.equal(VectorTable(rows).score(queries, found))
    exact = VectorTable(rows).search(queries, 10, allowed)[1]
    return float((exact[:, :, None] == found[:, None]).any(2).float().mean())


def as_bytes(index):
    index.write(file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize("width", [64, 67])
def test_the_best_rows_are_found_and_scored_exactly(width):
    rows = clustered(4000, 1, width).half()
    index = ApproximateIndex.read(io.BytesIO(as_bytes(ApproximateIndex.of(rows))))
    assert overlap(index, rows) >= 0.98
    assert overlap(index, rows, torch.arange(4000) % 3 == 0) >= 0.98


def test_a_narrow_filter_and_a_deep_search_are_exact():
    rows = clustered(4000, 1).half()
    misleading = ApproximateIndex.of(clustered(4000, 2).half())
    assert overlap(misleading, rows) < 0.2
    assert overlap(misleading, rows, torch.arange(4000) % 9 == 0) == 1
    table, query = VectorTable(rows, approximate=lambda _: misleading), clustered(1, 3)
    assert table.search(query, 2000)[1].equal(VectorTable(rows).search(query, 2000)[1])
    cosine, row = table.search(query, 3, torch.arange(4000) == 77)
    assert row[0, 0] == 77 and cosine[0].isfinite().tolist() == [True, False, False]


def test_it_follows_rows_that_come_go_move_and_repeat():
    rows = clustered(4000, 1).half()
    index = ApproximateIndex.of(rows)
    for seed in (2, 3):
        rows = torch.cat([clustered(300, seed).half(), rows[20:].flip(0), rows[100:110]])
        assert index.follow(rows)
        assert sorted(row for _, own in index._cells() for row in own) == list(range(len(rows)))
        assert overlap(index, rows) >= 0.98
    assert not index.follow(clustered(4000, 4).half())


def test_a_removed_row_leaves_no_trace():
    rows = clustered(4000, 1).half()
    stored, results = as_bytes(ApproximateIndex.of(rows)), set()
    for seed in (2, 3):
        index = ApproximateIndex.read(io.BytesIO(stored))
        assert index.follow(torch.cat([rows, clustered(5, seed).half()])) and index.follow(rows)
        results.add(as_bytes(index))
    assert results == {stored}


def test_the_cells_are_found_again_when_one_would_describe_what_is_gone():
    rows = clustered(4000, 1).half()
    index = ApproximateIndex.of(rows)
    kept = torch.ones(4000, dtype=torch.bool)
    kept[next(index._cells())[1].tolist()] = False
    assert not index.follow(rows[kept])

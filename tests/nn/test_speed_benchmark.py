import json
import runpy
from pathlib import Path

import pytest


def test_the_benchmark_runs_and_every_peer_agrees(tmp_path, monkeypatch):
    for peer in ("faiss", "igraph", "matplotlib"):
        pytest.importorskip(peer)
    options = ["--documents", "200", "--batches", "1", "17", "--seconds", "0", "--out", str(tmp_path)]
    monkeypatch.setattr("sys.argv", ["speed", "--sections", "layer", "propagation", "dense", *options])
    runpy.run_path(str(Path(__file__).parents[2] / "eval" / "speed"), run_name="__main__")

    results = json.loads((tmp_path / "speed.json").read_text("utf-8"))

    def agreements(section):
        return [peer["agreement"] for row in results[section] for peer in row["peers"].values()]

    assert max(agreements("layer")) < 1e-5
    assert min(agreements("propagation")) >= 0.99
    assert min(agreements("dense")) >= 0.999
    assert "authors' loop" in (tmp_path / "speed.md").read_text("utf-8")
    assert (tmp_path / "scaling.png").read_bytes().startswith(b"\x89PNG")

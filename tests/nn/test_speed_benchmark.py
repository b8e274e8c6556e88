import json
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture
def speed(tmp_path, monkeypatch):
    for peer in ("bm25s", "igraph", "matplotlib"):
        pytest.importorskip(peer)

    def run(*options):
        common = ["--documents", "200", "--batches", "1", "17", "--seconds", "0", "--device", "cpu"]
        monkeypatch.setattr("sys.argv", ["speed", *common, "--out", str(tmp_path), *map(str, options)])
        runpy.run_path(str(ROOT / "eval" / "speed"), run_name="__main__")
        return json.loads((tmp_path / "speed.json").read_text("utf-8"))["cpu"]

    return run


def test_every_peer_agrees_and_the_page_is_filled_in(speed, tmp_path):
    page = tmp_path / "page.md"
    page.write_bytes((ROOT / "docs" / "performance.md").read_bytes())
    speed("--sections", "layer", "propagation", "dense")
    results = speed(
        "--sections", "search", "photos", "--images", "60", "--page", page
    )  # adds to the first run

    def agreements(section):
        return [peer["agreement"] for row in results[section]["rows"] for peer in row["peers"].values()]

    assert max(agreements("layer")) < 1e-5
    assert min(agreements("propagation")) >= 0.99
    assert min(agreements("dense")) >= 0.999
    for row in (*results["search"]["rows"], *results["photos"]["rows"]):
        fused = row["case"]["retriever"] == "hybrid"  # its peer tokenises otherwise, and fuses shorter lists
        assert min(peer["agreement"] for peer in row["peers"].values()) >= (0.7 if fused else 0.97)
    text = page.read_text("utf-8")

    def block(name):
        return text.split(f"<!-- speed:{name} -->\n")[1].split("<!-- /speed -->")[0]

    assert "authors' path" in block("targets")
    assert "authors' loop" in (tmp_path / "speed.md").read_text("utf-8")
    assert "(scaling.png)" in block("plot")
    assert (tmp_path / "scaling.png").read_bytes().startswith(b"\x89PNG")


def test_an_index_needs_its_dataset(speed, capsys):
    with pytest.raises(SystemExit):
        speed("--index", "my.index")
    assert "one --dataset for each --index" in capsys.readouterr().err

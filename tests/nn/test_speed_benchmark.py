import io
import json
import runpy
import subprocess
from contextlib import redirect_stdout
from pathlib import Path

import pytest
from PIL import Image

from mg2rag_pyg.cli import main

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


def test_each_feature_gives_the_same_from_python_and_as_a_command(
    speed, tmp_path, monkeypatch, fake_defaults
):
    def in_this_process(command, run=subprocess.run, **options):
        if "mg2rag_pyg.cli" not in str(command):
            return run(command, **options)
        with redirect_stdout(printed := io.StringIO()):
            return subprocess.CompletedProcess(command, main(command[3:]), printed.getvalue(), "")

    photo, sets = tmp_path / "photos" / "red.png", [tmp_path / "text", tmp_path / "photos"]
    for data, more in zip(sets, ({}, {"image": photo.name}), strict=True):
        (data / "qrels").mkdir(parents=True)
        corpus = [{"_id": f"d{n}", "text": f"Name{n} met Name{n + 1}.", **more} for n in range(4)]
        (data / "corpus.jsonl").write_text("\n".join(map(json.dumps, corpus)))
        (data / "queries.jsonl").write_text(json.dumps({"_id": "q", "text": "Who met Name2?", **more}))
        (data / "qrels" / "train.tsv").write_text("q\td1\t1\n")
    Image.new("RGB", (64, 64), "red").save(photo)
    indexes = [data.with_suffix(".index") for data in sets]
    for data, index in zip(sets, indexes, strict=True):
        assert not main(["index", str(data / "corpus.jsonl"), "--out", str(index)])
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes" / "note.md").write_text("# Mill\n\nOrme Mill grinds oats.")

    monkeypatch.setattr(subprocess, "run", in_this_process)
    features = ["index", "files", "search", "filter", "photo", "page", "info", "eval", "add", "remove"]
    inputs = ["--index", *indexes, "--dataset", *sets, "--files", tmp_path / "notes"]
    results = speed("--sections", "features", "approximate", "--features", *features, *inputs)
    agreement = {
        tuple(row["case"].values()): row["peers"]["command"]["agreement"]
        for row in results["features"]["rows"]
    }
    assert {case[0] for case in agreement} == set(features)
    assert [case for case, same in agreement.items() if not same] == []
    assert {row["peers"]["exact"]["agreement"] for row in results["approximate"]["rows"]} == {1}

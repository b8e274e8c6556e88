"""Each script in examples/ runs as written, with the real default models."""

import re
import runpy
import sys
from pathlib import Path

import pytest
from wandb_runs import offline_wandb

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def run(default_models, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(EXAMPLES)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))

    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *arguments])
        runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        return capsys.readouterr().out

    return run


def test_own_folder(run, tmp_path):
    (notes := tmp_path / "notes").mkdir()
    (notes / "tides.txt").write_text("Tides are caused by the Moon.")
    (notes / "bread.md").write_text("# Bread\n\n## Baking\n\nBake the loaf for forty minutes.")
    changes, best, sentence, *_ = run("own_folder.py", "notes", "How long in the oven?").splitlines()
    assert "added=2" in changes and best.endswith("notes/bread.md  Baking") and "forty minutes" in sentence
    assert "forty minutes" in (tmp_path / "evidence.html").read_text("utf-8")
    assert "unchanged=2" in run("own_folder.py", "notes", "Why are there tides?")


def test_own_encoder(run):
    assert run("own_encoder.py") == "own encoder: ['ship', 'leader']\nprecomputed: ['ship', 'leader']\n"


def test_pyg_model(run):
    first, *_, last = map(float, re.findall(r"loss (\S+)", run("pyg_model.py")))
    assert last < 0.9 * first


def test_own_edges(run):
    before, after, chain = run("own_edges.py").splitlines()
    assert "errata" not in before and after.endswith("['paper', 'errata']") and chain.endswith("Corrections")


def test_learn_edge_weights(run):
    output = run("learn_edge_weights.py")
    first, *_, last = map(float, re.findall(r"loss (\S+)", output))
    before, after = map(float, re.findall(r"new questions: (\S+)", output))
    assert last < 0.8 * first and after > before


def test_compare_runs(run):
    table = run("compare_runs.py")
    assert all(
        re.search(rf"\b{row} +\|", table) for row in ("mg2rag", "reranked", "theirs", "overlap", "dense")
    )


def test_train_and_compare(run, tmp_path, monkeypatch):
    with offline_wandb(tmp_path / "logs", monkeypatch) as logs:
        recall = dict(re.findall(r"(\w+): recall@2 (\S+)", run("train_and_compare.py")))
    assert list(recall) == ["dense", "hybrid", "mg2rag", "trained"] and float(recall["trained"]) >= 90
    assert len(list(logs.glob("wandb/offline-run-*/*.wandb"))) == 2
    assert (tmp_path / "report" / "runs" / "trained.trec").exists()


@pytest.mark.filterwarnings("ignore:::lightning")
def test_own_layer(run):
    output = run("own_layer.py")
    assert "test/recall@5" in output
    assert all(re.search(rf"\b{row} +\|", output) for row in ("mg2rag", "GATv2"))

import json
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from threading import Thread

import pytest
import yaml
from wandb_runs import offline_wandb, read_run

from mg2rag_pyg import cli
from mg2rag_pyg.errors import MissingExtra
from mg2rag_pyg.evaluation import evaluate, load_dataset
from mg2rag_pyg.evaluation.tracking import start_run

SECRET = "made-up-key-5f1c"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    with offline_wandb(tmp_path / "tracking", monkeypatch) as folder:
        yield folder


def table(run, name):
    content = json.loads(run.artifacts[f"{name}.table.json"].read_text())
    return [dict(zip(content["columns"], row, strict=True)) for row in content["data"]]


def test_an_active_run_is_used_and_left_open(benchmark_folder, benchmark_index, folder):
    import wandb

    dataset = load_dataset(benchmark_folder, limit=3)
    with wandb.init(project="mine", name="training") as active:
        evaluate(benchmark_index, dataset, wandb="other")
        evaluate(benchmark_index, dataset, wandb=True, wandb_options={"name": "after", "tags": ["tuned"]})
        assert wandb.run is active
        active.log({"loss": 1})
    run = read_run(folder)
    assert (run.project, run.name, run.tags) == ("mine", "training", ["tuned"])
    assert {"mg2rag/recall@5", "after/mg2rag/recall@5", "loss"} <= {key for row in run.history for key in row}


def test_a_sweep_trial_logs_everything_and_no_secret(benchmark_folder, tmp_path, fakes, folder, monkeypatch):
    from wandb.sdk.launch.sweeps.utils import create_sweep_command_args

    sweep = yaml.safe_load((Path(__file__).parents[2] / "eval" / "sweep.yaml").read_text())
    trial = {name: space.get("values", [space.get("max")])[-1] for name, space in sweep["parameters"].items()}
    settings = create_sweep_command_args({"args": {name: {"value": value} for name, value in trial.items()}})
    program, command, _, *options, macro = sweep["command"]
    assert (program, macro) == ("mg2rag", "${args_no_hyphens}")
    (benchmark_folder / "qrels/test.tsv").rename(benchmark_folder / "qrels/train.tsv")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MG2RAG_API_KEY", SECRET)
    monkeypatch.setattr(sys, "argv", ["mg2rag", "--server", f"http://me:{SECRET}@localhost"])
    names = ["--wandb-name", "trial", "--wandb-group", "grid", "--wandb-tags", "a", "b"]
    assert cli.main([command, str(benchmark_folder), *names, *options, *settings["args_no_hyphens"]]) == 0

    run = read_run(folder)
    assert (run.project, run.exit_code) == ("mg2rag", 0)
    assert (run.name, run.group, run.tags) == ("trial", "grid", ["a", "b"])
    assert trial.items() <= run.config["evaluation"]["retrievers"]["mg2rag"].items()
    results = json.loads(run.artifacts["results.json"].read_text())
    assert run.history[0][sweep["metric"]["name"]] == results["metrics"]["mg2rag"]["recall@5"]["mean"]
    assert run.artifacts["runs/dense.trec"].read_text().startswith("photo Q0 ")
    assert "mg2rag/hit@5" in run.summary.keys() - run.history[0].keys()
    logged = next(row for row in table(run, "metrics") if row["measure"] == "recall@5")
    expected = results["metrics"][logged["retriever"]]["recall@5"]
    assert [logged[name] for name in ("mean", "low", "high")] == [
        expected[n] for n in ("mean", "low", "high")
    ]
    assert len(table(run, "recall_at_k_table")) == 2 * 10
    rows = table(run, "per_query")
    assert "It eats seeds" in rows[0]["gold_text"]
    assert any("→" in row["chains"] for row in rows)
    assert len(rows) == 2 * 12
    assert [(row["id"], row["retriever"]) for row in rows[1:3]] == [("photo", "mg2rag"), ("damaged", "dense")]
    assert all(
        run.artifacts[rows[1][name]["path"]].stat().st_size
        for name in ("query_image", "top_image", "gold_image")
    )
    assert not any(SECRET.encode() in path.read_bytes() for path in folder.rglob("*") if path.is_file())


def test_with_no_key_it_logs_offline_and_calls_nobody(folder, monkeypatch, capsys):
    calls = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            calls.append(self.path)
            self.send_error(404)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("WANDB_BASE_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.delenv("WANDB_MODE")
        with pytest.raises(ZeroDivisionError), start_run("team/project", job_type="eval"):
            raise ZeroDivisionError
        server.shutdown()
    run = read_run(folder)
    assert (run.project, run.exit_code, calls) == ("project", 1, [])
    assert "logged offline" in capsys.readouterr().err


def test_a_plain_install_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "wandb", None)
    with pytest.raises(MissingExtra, match=r"mg2rag-pyg\[wandb\]"), start_run("project", job_type="eval"):
        pass

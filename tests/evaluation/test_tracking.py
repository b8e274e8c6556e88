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
from mg2rag_pyg.evaluation.tracking import start_run

SECRET = "made-up-key-5f1c"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    with offline_wandb(tmp_path / "tracking", monkeypatch) as folder:
        yield folder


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
    assert cli.main([command, str(benchmark_folder), *options, *settings["args_no_hyphens"]]) == 0

    run = read_run(folder)
    assert (run.project, run.exit_code) == ("mg2rag", 0)
    assert trial.items() <= run.config["evaluation"]["retrievers"]["mg2rag"].items()
    results = json.loads(run.artifacts["results.json"].read_text())
    assert run.history[0][sweep["metric"]["name"]] == results["metrics"]["mg2rag"]["recall@5"]["mean"]
    assert run.artifacts["runs/dense.trec"].read_text().startswith("photo Q0 ")
    table = json.loads(run.artifacts["per_query.table.json"].read_text())
    rows = [dict(zip(table["columns"], row, strict=True)) for row in table["data"]]
    assert len(rows) == 2 * 12
    assert [(row["id"], row["retriever"]) for row in rows[1:3]] == [("photo", "mg2rag"), ("damaged", "dense")]
    assert all(run.artifacts[rows[1][name]["path"]].stat().st_size for name in ("query_image", "top_image"))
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

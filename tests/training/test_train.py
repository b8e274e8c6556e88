import csv
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import yaml
from fakes import FakeText, fake_models
from safetensors.torch import load_file
from torch_geometric.loader import DataLoader
from toy_training import films, write_benchmark
from wandb_runs import offline_wandb, read_run

from mg2rag_pyg import Index, cli
from mg2rag_pyg.errors import InputError, ModelError, StorageError
from mg2rag_pyg.evaluation import load_dataset
from mg2rag_pyg.nn import DualGNN
from mg2rag_pyg.training import DualGModule, QuestionData, load_training, reader, train

pytestmark = pytest.mark.filterwarnings("ignore:::lightning")


@pytest.fixture(scope="module")
def data(toy):
    """Also fills the cache, so that the command line needs none of the fake models."""
    return QuestionData(load_training(toy), **fake_models())


@pytest.fixture
def config(toy, tmp_path):
    return lambda **changes: load_training(toy, {"out": tmp_path / "out"} | changes)


@pytest.fixture
def command(toy, data, tmp_path):
    (tmp_path / "run.yaml").write_text(yaml.safe_dump(toy))
    return ["train", "--config", str(tmp_path / "run.yaml"), "--out", str(tmp_path / "out")]


def weights(folder):
    return load_file(folder / "model.safetensors")


def logged(folder, column):
    rows = [row for log in sorted(folder.glob("logs/*/metrics.csv")) for row in csv.DictReader(log.open())]
    return [float(row[column]) for row in rows if row.get(column)]


def test_training_learns_and_validates_as_search_ranks(config, data):
    run = config(epochs=8, lr=0.01)
    figures = train(run, data).training["best"]["figures"]
    assert (
        figures["films/recall@5"] == 1 and figures["contrastive"] < logged(run.out, "val/contrastive")[0] / 2
    )
    corpus = data.corpora[0]
    held = [question for question, held in zip(corpus.questions, corpus.held_out(0.25), strict=True) if held]
    for retriever, name in (run.out, "films/recall@5"), ("mg2rag", "films/training_free_recall@5"):
        found = corpus.index.search([q.query for q in held], 5, retriever=retriever, group=True)
        shares = [
            len({h.document_id for h in hits} & {*q.gold}) / 2 for hits, q in zip(found, held, strict=True)
        ]
        assert sum(shares) / len(held) == pytest.approx(figures[name])
    assert min(logged(run.out, "val/loss")) == pytest.approx(figures["loss"])
    assert {path.name for path in run.out.iterdir()} == {"config.json", "model.safetensors", "logs"}


@pytest.mark.parametrize(
    "losses", [{"qa": 0}, {"contrastive": 0}, {"contrastive": 0, "train_generator": True}]
)
def test_gradients_reach_both_networks_and_a_jointly_trained_generator(config, data, losses):
    torch.manual_seed(0)
    module = DualGModule(data.network(DualGNN(query_dim=(1024, 1024))), config(**losses))
    optimizer = torch.optim.SGD(module.parameters(), 1)
    for _ in range(3):  # the fusion and the query's bias start at zero, and shield what is before them
        optimizer.zero_grad()
        module.read((batch := next(iter(DataLoader(data.training, 99)))).query)
        output = module.network(batch)
        scores = batch.query.prior + output.correction, batch.query.prior + output.routing
        sum(module.total(module.losses(batch, score)) for score in scores).backward()
        torch.nn.utils.clip_grad_norm_(module.parameters(), 1)  # as `train` does
        optimizer.step()
    silent = [name for name, weight in module.network.named_parameters() if not weight.grad.any()]
    if "contrastive" in losses:  # no photo has an answer here
        silent = [name for name in silent if not re.search("image|region|project.1", name)]
    assert set(silent) <= {
        "networks.micro.first.phrase__names__region.weight",
        "networks.micro.first.phrase__names__region.bias",
    }
    if "train_generator" in losses:
        assert module.reader.model.get_input_embeddings().weight.grad.any()
    else:
        assert module.reader is None


def test_a_jointly_trained_generator_is_saved(config, data, toy):
    run = config(train_generator=True, generator_lr=0.01, epochs=1)
    train(run, data)
    pairs = [pair for example in data.training for pair in example.query.pairs]
    before, after = (
        reader.Reader(str(name))(pairs).mean() for name in (toy["generator"], run.out / "generator")
    )
    assert after > before


def test_likelihoods_are_the_models_own_and_nothing_is_computed_twice(config, data, toy, monkeypatch):
    store, model = data.training[0].query, reader.Reader(toy["generator"])
    for (prompt, answer), cached in zip(store.pairs, store.log_likelihood[0], strict=False):
        prompt, answer = (model.tokenizer(text, return_tensors="pt").input_ids for text in (prompt, answer))
        assert cached == pytest.approx(
            -model.model(prompt, labels=answer).loss.item() * answer.numel(), abs=0.1
        )
    monkeypatch.delattr(reader.Reader, "forward")
    again = QuestionData(config(seed=5), **(models := fake_models()))
    assert not models["text"].seen and not models["joint"].seen
    assert torch.equal(again.training[0].query.log_likelihood, store.log_likelihood)


def test_gold_only_and_answer_only_questions_mix(config, toy, tmp_path):
    cases = list(films())
    write_benchmark(
        tmp_path / "films",
        [(d, {"text": q["text"]} if i % 3 == 0 else q, g) for i, (d, q, g) in enumerate(cases)],
    )
    qrels = tmp_path / "films/qrels/train.tsv"
    lines = qrels.read_text().splitlines()
    qrels.write_text("\n".join(line[:-1] + "0" if line.startswith("q1") else line for line in lines))
    run = config(data=tmp_path, datasets=["films"])
    data = QuestionData(run, **fake_models())
    labels = {(bool(example.query.golds), bool(example.query.pairs)) for example in data.training}
    assert labels == {(True, True), (True, False), (False, True)}
    train(run, data)
    assert all(0 < value < 99 for name in ("qa", "contrastive") for value in logged(run.out, f"train/{name}"))


def test_the_qa_loss_alone_never_looks_at_gold(config, data, tmp_path):
    train(config(contrastive=0), data)
    blind = QuestionData(run := config(contrastive=0, out=tmp_path / "blind"), **fake_models())
    for example in blind.training + blind.validation:
        example.query.gold.fill_(-1)
        example.query.golds.zero_()
    train(run, blind)
    torch.testing.assert_close(weights(run.out), weights(tmp_path / "out"))


def test_a_killed_run_resumes_to_the_same_weights(config, data, tmp_path, monkeypatch):
    train(config(epochs=3, out=tmp_path / "whole"), data)
    step = DualGModule.training_step

    def dying(module, batch):
        if module.global_step == 6:
            raise MemoryError
        return step(module, batch)

    with monkeypatch.context() as patch, pytest.raises(MemoryError):
        patch.setattr(DualGModule, "training_step", dying)
        train(config(epochs=3), data)
    with pytest.raises(InputError, match="unfinished run with another seed"):
        train(config(epochs=3, seed=1), data)
    shutil.copytree(tmp_path / "out", tmp_path / "torn")
    (tmp_path / "torn/resume.ckpt").write_bytes(b"PK")
    with pytest.raises(StorageError, match="delete it"):
        train(config(epochs=3, out=tmp_path / "torn"), data)
    train(config(epochs=3), data)
    torch.testing.assert_close(weights(tmp_path / "out"), weights(tmp_path / "whole"))
    assert len(logged(tmp_path / "out", "val/loss")) == 3
    with pytest.raises(InputError, match="already holds"):
        train(config(epochs=3), data)


def test_it_stops_early(config, data):
    run = config(epochs=20, patience=2, lr=1e-30)
    assert train(run, data).training["best"]["epochs"] == 1
    assert len(logged(run.out, "val/loss")) == 3


def test_the_command_takes_overrides_and_mixed_precision(command, toy, tmp_path, capsys):
    assert cli.main([*command, "--set", "precision=bf16-mixed", "network.width=16", "lr=1e-2"]) == 0
    assert "films/recall@5" in capsys.readouterr().out
    saved = json.loads((tmp_path / "out/config.json").read_text())
    assert (saved["network"]["width"], saved["training"]["recipe"]["lr"]) == (16, 0.01)
    assert str(tmp_path) not in json.dumps(saved) and toy["data"] not in json.dumps(saved)
    first, second = logged(tmp_path / "out", "train/contrastive")
    assert second < first and weights(tmp_path / "out")["fuse.weight"].dtype == torch.float32


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("epoch=3", "unknown setting 'epoch'"),
        ("network.width=30", "network.width"),
        ("epochs.x=1", "not a group"),
        ("qa=0 contrastive=0", "cannot both be 0"),
        ("datasets=[flags] contrastive=0", "has a label"),
        ("datasets=[nowhere]", "no such file"),
        ("lr=1e30", "diverged"),
    ],
)
def test_bad_settings_are_named(command, capsys, setting, message):
    assert cli.main([*command, "--set", *setting.split()]) == 1
    assert message in capsys.readouterr().err


def test_a_file_as_out_is_refused_before_any_data_is_read(tmp_path):
    (tmp_path / "out").touch()
    with pytest.raises(InputError, match="is a file"):
        train({"datasets": ["nowhere"], "out": tmp_path / "out"})


def test_an_index_as_out_is_refused(tmp_path):
    (tmp_path / "mg2rag.json").touch()
    with pytest.raises(InputError, match="is an index"):
        train({"index": tmp_path, "out": tmp_path})


def test_a_wrong_override_is_not_blamed_on_the_file_alone(capsys):
    assert cli.main(["train", "--config", "dualg", "--set", "epoch=1"]) == 1
    assert "dualg, with epoch set: unknown setting 'epoch'" in capsys.readouterr().err


def test_the_command_can_trust_an_indexs_remote_code(tmp_path, monkeypatch, capsys):
    def refuse(path, **options):
        raise InputError(f"trusted: {options['trust_remote_code']}")

    monkeypatch.setattr(Index, "open", refuse)
    for flags in [], ["--trust-remote-code"]:
        assert cli.main(["train", "my.index", "--out", str(tmp_path), *flags]) == 1
        assert f"trusted: {bool(flags)}" in capsys.readouterr().err


def test_indexes_of_different_encoders_do_not_mix(config, toy, tmp_path):
    shutil.copytree(Path(toy["indexes"]) / "flags", tmp_path / "flags")
    documents = load_dataset(Path(toy["data"]) / "films", "train").documents()
    Index.build(documents, tmp_path / "films", progress=False, **fake_models() | {"text": FakeText("other")})
    with pytest.raises(ModelError, match="flags's index cannot join"):
        QuestionData(config(indexes=tmp_path))


def test_two_processes_train_as_one_with_twice_the_batch(command, config, data, tmp_path):
    same = {"datasets": ["films"], "validation": 0.2, "network.dropout": 0, "device": "cpu"}
    options = [f"{name}={value}" for name, value in same.items()]
    script = Path(sys.executable).with_name("mg2rag")
    done = subprocess.run(
        [script, *command, "--set", *options, "devices=2", "batch_size=4"],
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("Saved epoch") == 1
    train(config(**same, out=tmp_path / "one"))
    assert logged(tmp_path / "out", "val/loss") == pytest.approx(
        logged(tmp_path / "one", "val/loss"), rel=1e-3
    )


def test_wandb_gets_losses_recalls_chains_and_the_checkpoint(command, tmp_path, monkeypatch):
    with offline_wandb(tmp_path / "wandb", monkeypatch) as folder:
        options = ["--wandb", "toy", "--set", "wandb_options.group=mine", "lr=0.3", "epochs=4"]
        assert cli.main([*command, *options]) == 0
    run = read_run(folder)
    names = {name for row in run.history for name in row}
    assert {"train/contrastive", "train/qa", "val/recall@5", "val/training_free_recall@5"} <= names
    assert run.project == "toy" and run.config["training"]["epochs"] == 4
    best = json.loads((tmp_path / "out/config.json").read_text())["training"]["best"]
    assert run.summary["val/loss"] == pytest.approx(min(logged(tmp_path / "out", "val/loss")))
    assert run.summary["epoch"] == best["epochs"] - 1 and run.group == "mine"
    assert (
        run.artifacts["model.safetensors"].read_bytes() == (tmp_path / "out/model.safetensors").read_bytes()
    )
    chains = json.loads(run.artifacts["chains.table.json"].read_text())["data"]
    assert {row[0] for row in chains} == {"films", "flags"} and all("[chunk]" in row[-1] for row in chains)


def test_prepared_examples_are_refused_under_other_graph_settings(config, data):
    with pytest.raises(InputError, match="prepared with another `routed`"):
        train(config(routed=0), data)

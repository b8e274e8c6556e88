"""A researcher's own network, losses, callbacks and `Trainer`."""

from pathlib import Path

import pytest
from fakes import fake_models
from lightning import Trainer
from lightning.pytorch.callbacks import LambdaCallback
from torch_geometric.loader import DataLoader
from torch_geometric.nn import GATv2Conv

from mg2rag_pyg import Index
from mg2rag_pyg.errors import InputError, ModelError
from mg2rag_pyg.evaluation import evaluate, load_dataset
from mg2rag_pyg.nn import DualGNN
from mg2rag_pyg.nn.dual_graphs import FEATURES
from mg2rag_pyg.training import DualGModule, QuestionData, contrastive, train

pytestmark = pytest.mark.filterwarnings("ignore:::lightning")


@pytest.fixture(scope="module")
def films(toy):
    return Index.open(Path(toy["indexes"], "films"), **fake_models()), load_dataset(
        Path(toy["data"], "films"), "train"
    )


@pytest.fixture
def settings(toy, tmp_path):
    return toy | {"datasets": ["films"], "generator": None, "out": tmp_path / "out"}


@pytest.fixture(scope="module")
def data(films, toy):
    return QuestionData.of(*films, films[1], cache=toy["cache"], batch_size=16, standalone=True)


def quiet_trainer(**options):
    return Trainer(devices=1, logger=False, enable_checkpointing=False, enable_progress_bar=False, **options)


def scores(index, retriever):
    return [hit.score for hit in index.search("Who made Barica?", retriever=retriever)]


def test_a_plain_trainer_fits_tests_and_loads(films, toy, tmp_path):
    index, dataset = films
    data = QuestionData.of(
        index, dataset, dataset, cache=toy["cache"], batch_size=8, retriever={"damping": 0.5}
    )
    module = DualGModule(DualGNN(conv=GATv2Conv, conv_options={"heads": 2}))
    trainer = Trainer(max_epochs=4, devices=1, default_root_dir=tmp_path, enable_progress_bar=False)
    trainer.fit(module, data)
    [tested] = trainer.test(module, data, verbose=False)
    loaded = DualGModule.load_from_checkpoint(trainer.checkpoint_callback.best_model_path, weights_only=True)
    assert scores(index, loaded) == pytest.approx(scores(index, module), abs=1e-4)
    assert index.retriever(loaded).base.settings.damping == 0.5
    report = evaluate(index, dataset, {"mine": loaded, "mg2rag": "mg2rag"})
    assert report.metrics["mine"]["recall@1"].mean == pytest.approx(tested["test/recall@1"])
    assert report.metrics["mine"]["recall@2"].mean >= report.metrics["mg2rag"]["recall@2"].mean


def test_train_takes_a_network_losses_and_callbacks(films, settings):
    class Mine(DualGNN):
        pass

    epochs, network = [], Mine(width=8)
    losses = {
        "hard": lambda data, score: contrastive(data, 2 * score),
        "small": lambda _, score: score.var(1) / 99,
    }
    count = LambdaCallback(on_train_epoch_end=lambda trainer, _: epochs.append(trainer.current_epoch))
    trained = train(settings, network=network, losses=losses, callbacks=[count], **fake_models())
    assert epochs == [0, 1] and {"hard", "small"} <= trained.training["best"]["figures"].keys()
    assert network.fuse.weight.any() and scores(films[0], network) != scores(films[0], Mine(width=8))
    with pytest.raises(ModelError, match="Mine"):
        scores(films[0], trained)


def test_init_starts_from_a_checkpoint(films, settings, tmp_path):
    first = train(settings | {"network": {"width": 8}, "routed": 4}, **fake_models())
    same = train(settings | {"init": first, "out": tmp_path / "same", "epochs": 0}, **fake_models())
    tuned = train(settings | {"init": first, "out": tmp_path / "tuned"}, **fake_models())
    assert scores(films[0], same) == scores(films[0], first) != scores(films[0], tuned)
    assert (tuned.network.width, tuned.routed) == (8, 4)
    assert tuned.training["best"]["figures"]["loss"] < first.training["best"]["figures"]["loss"]
    with pytest.raises(InputError, match="`network` cannot be set with `init`"):
        QuestionData(settings | {"init": first, "network": {"width": 16}}, **fake_models())
    with pytest.raises(InputError, match="format 1"):
        QuestionData(
            settings | {"init": Path(__file__).parents[1] / "fixtures" / "checkpoint-1"}, **fake_models()
        )


def test_there_must_be_something_to_train_and_to_test_on(films, toy):
    with pytest.raises(InputError, match="needs `datasets`, or an `index`"):
        QuestionData({})
    with pytest.raises(InputError, match="no test questions"):
        QuestionData.of(*films, cache=toy["cache"]).test_dataloader()


@pytest.mark.parametrize("epochs", [-1, None])
def test_a_run_with_no_set_end_learns_at_the_full_rate(data, epochs):
    stop = LambdaCallback(on_train_epoch_end=lambda trainer, _: setattr(trainer, "should_stop", True))
    trainer = quiet_trainer(max_epochs=epochs, callbacks=[stop])
    trainer.fit(module := DualGModule(), data)
    assert trainer.optimizers[0].param_groups[0]["lr"] == pytest.approx(module.config.lr, rel=0.01)


def test_a_network_keeps_its_graphs_settings_from_a_loader_of_your_own(films, data):
    quiet_trainer(max_epochs=1).fit(module := DualGModule(), DataLoader(data.training[:4], 4))
    settings = films[0].retriever(module).settings
    assert settings.standalone and settings.encoders["text"].name == "fake-text"


def test_a_plain_trainer_predicts_and_its_network_is_saved_for_search(films, data, tmp_path):
    trainer = quiet_trainer(max_epochs=1)
    trainer.fit(module := DualGModule(), data)
    predicted = trainer.predict(module, data)
    assert sum(len(batch["chunk"]) for batch in predicted) == len(films[1].questions)
    module.save(tmp_path)
    first = data.corpora[0].questions[0].query
    [best] = films[0].search(first, 1, retriever=tmp_path)
    assert best.chunk == predicted[0]["chunk"][0, predicted[0]["score"][0].argmax()]
    assert scores(films[0], tmp_path) == scores(films[0], module)


def test_your_own_network_chooses_its_features_and_starts_from_init(films, settings, tmp_path, monkeypatch):
    class Mine(DualGNN):
        def __init__(self, width=8):
            super().__init__(
                width=width, features=FEATURES | {"macro": FEATURES["macro"] | {"concept": ["named"]}}
            )

    train(settings | {"epochs": 1, "routed": 4}, network=(first := Mine()), **fake_models())
    monkeypatch.setenv("FIRST", str(settings["out"]))
    again = settings | {"init": "$FIRST", "out": tmp_path / "again", "epochs": 0}
    with pytest.raises(ModelError, match="other layers or features"):
        train(again, network=Mine(16), **fake_models())
    train(again, network=(second := Mine()), **fake_models())
    assert first.fuse.weight.any() and scores(films[0], second) == scores(films[0], first)


def test_a_module_with_no_network_makes_that_of_its_config():
    assert DualGModule(config={"network": {"width": 8}}).network.settings["width"] == 8

"""Mixed precision, and the device of each process."""

import pytest
import torch
from fakes import fake_models

from mg2rag_pyg.training import DualGModule, QuestionData, load_training
from mg2rag_pyg.training import data as data_module


def test_float16_autocast_leaves_the_loss_and_gradients_of_a_trained_generator_finite(toy):
    config = load_training(toy, {"train_generator": True})
    data = QuestionData(config, **fake_models())
    module = DualGModule(data.network(), config)
    with torch.no_grad():  # a pretrained T5's activations pass float16's largest number
        module.reader.model.encoder.block[0].layer[1].DenseReluDense.wo.weight *= 2e5
    batch = next(iter(data.train_dataloader()))
    with torch.autocast("cpu", torch.float16):
        module.read(batch.query)
        loss = module.total(module.losses(batch, module(batch)))
    loss.backward()
    assert loss.isfinite()
    assert all(weight.grad.isfinite().all() for weight in module.parameters() if weight.grad is not None)


@pytest.mark.parametrize(
    ("device", "devices", "environment", "expected"),
    [
        ("cuda", 2, {}, "cuda:0"),
        ("cuda", 2, {"LOCAL_RANK": "1"}, "cuda:1"),
        ("cuda:2", 2, {"SLURM_LOCALID": "1"}, "cuda:3"),
        ("cuda:2", 1, {"LOCAL_RANK": "1"}, "cuda:2"),
        ("cpu", 2, {"LOCAL_RANK": "1"}, "cpu"),
    ],
)
def test_each_process_prepares_its_data_on_its_own_device(
    toy, monkeypatch, device, devices, environment, expected
):
    used, load = set(), data_module.Corpus.load

    def load_on_the_cpu(source, split, config, **models):
        used.add(config.device)
        return load(source, split, config.model_copy(update={"device": "cpu"}), **models)

    def likelihoods(name, pairs, cache, device):
        used.add(str(device))
        return torch.zeros(len(pairs))

    monkeypatch.setattr(torch.cuda, "device_count", lambda: 4)
    monkeypatch.setattr(data_module.Corpus, "load", load_on_the_cpu)
    monkeypatch.setattr(data_module, "frozen_likelihoods", likelihoods)
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    QuestionData(load_training(toy, {"device": device, "devices": devices}), **fake_models())
    assert used == {expected}

"""Fixtures shared by all tests. Each real default model is loaded at most once a run."""

from contextlib import nullcontext

import pytest


@pytest.fixture
def device(request):
    """See `devices.on_every_device`."""
    from devices import REAL_GPU
    from pretend_cuda import pretend_cuda

    with pretend_cuda(count=False) if request.param == "cuda" and not REAL_GPU else nullcontext():
        yield request.param


@pytest.fixture(scope="session")
def real_models():
    """The default models: `.parser`, `.text` and `.joint` each load on first use."""
    from mg2rag_pyg.extraction import ModelConfig
    from mg2rag_pyg.extraction.models import Models
    from mg2rag_pyg.extraction.runtime import resolve_device

    return Models(ModelConfig(), resolve_device())


@pytest.fixture(scope="session")
def nlp(real_models):
    return real_models.parser.nlp


@pytest.fixture
def default_models(real_models, monkeypatch):
    """Any index in this test, also one of `cli.main`, that needs a default model gets the run's one copy."""
    kind = type(real_models)
    load = kind._load

    def shared(models, role):
        default = getattr(models.config, role) == getattr(real_models.config, role)
        return real_models._get(role) if default and models is not real_models else load(models, role)

    monkeypatch.setattr(kind, "_load", shared)


@pytest.fixture
def fake_defaults(monkeypatch):
    """The fakes stand in for every named model, so that the command line needs no download."""
    from fakes import fake_models

    from mg2rag_pyg.extraction.models import Models

    models = fake_models()
    monkeypatch.setattr(Models, "_load", lambda self, role: models[role])
    return models

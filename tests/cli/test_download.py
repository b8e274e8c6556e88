import pytest
import sentence_transformers

from mg2rag_pyg import cli, generation
from mg2rag_pyg.errors import ModelError
from mg2rag_pyg.extraction.models import Models
from mg2rag_pyg.training import reader


@pytest.fixture
def loaded(monkeypatch, fake_defaults):
    """The name of each model that was loaded. SAM 3 is gated."""
    names = []

    def load(name, **options):
        if name == "facebook/sam3":
            raise ModelError(f"{name} is gated")
        names.append(name)

    def load_role(models, role):
        load(getattr(models.config, role).model)
        return fake_defaults[role]

    monkeypatch.setattr(Models, "_load", load_role)
    monkeypatch.setattr(generation, "load_generator", load)
    monkeypatch.setattr(sentence_transformers, "CrossEncoder", load)
    monkeypatch.setattr(reader, "Reader", load)
    return names


def test_every_default_model_is_fetched(loaded, capsys):
    assert cli.main(["download"]) == 0
    expected = ["en_core_web_sm", "e5-small", "siglip", "SmolVLM", "ms-marco-MiniLM", "flan-t5"]
    assert all(part in name for part, name in zip(expected, loaded, strict=True))
    assert "text: intfloat/e5-small-v2\n" in capsys.readouterr().out


def test_a_model_that_fails_is_reported_after_the_others_are_fetched(loaded, capsys):
    assert cli.main(["download", "--config", "paper", "--model", "my/model"]) == 1
    assert loaded[:3] == ["en_core_web_trf", "BAAI/EVA-CLIP-8B", "my/model"]
    assert capsys.readouterr().err == "mg2rag: facebook/sam3 is gated\n"

"""A stranger's index chooses the models. Nothing that it names may run code without consent."""

import json

import pytest
import tiny_models as tiny
import torch
from corpus import DOCUMENTS, build

from mg2rag_pyg import Document, Index, Query
from mg2rag_pyg.errors import ModelError


@pytest.fixture
def refused(tmp_path):
    """Check that an index whose manifest names this model refuses it, and that no mark is left."""

    def refused(role, message, **settings):
        index = build(DOCUMENTS, tmp_path / "index")
        manifest = json.loads((index.path / "mg2rag.json").read_text())
        manifest["config"][role] = settings
        (index.path / "mg2rag.json").write_text(json.dumps(manifest))
        others = {name: model for name, model in index.models.given.items() if name != role}
        new = Document("new", "A red Car.", images=DOCUMENTS[2].images)
        attempts = [
            lambda: Index.open(index.path, **others).add(new, progress=False),
            lambda: Index.build([new], index.path, progress=False, **others),
        ]
        if role in ("text", "joint"):
            attempts.append(lambda: Index.open(index.path, **others).search(Query("car", new.images[0])))
        for attempt in attempts:
            with pytest.raises(ModelError, match=message):
                attempt()
        assert not list(tmp_path.rglob("ran"))

    return refused


@pytest.mark.parametrize(
    ("role", "backend"),
    [
        ("joint", "eva-clip"),
        ("joint", "transformers"),
        ("grounding", "owl"),
        ("text", "sentence-transformers"),
    ],
)
def test_a_models_own_classes(refused, tmp_path, role, backend):
    refused(role, "trust.remote.code", model=tiny.eva_clip(tmp_path / "model"), backend=backend)


def test_a_sentence_transformers_module(refused, tmp_path):
    folder = tiny.sentence_model(model := tmp_path / "model")
    (model / "own.py").write_text(f"open({str(model / 'ran')!r}, 'w').close()\nclass Module: ...")
    (model / "modules.json").write_text(
        json.dumps([{"idx": 0, "name": "0", "path": "", "type": "own.Module"}])
    )
    refused("text", "trust_remote_code", model=folder)


@pytest.mark.parametrize("backend", ["transformers", "open_clip"])
def test_pickled_weights(refused, tmp_path, backend):
    class Mark:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    name = (tiny.clip if backend == "transformers" else tiny.open_clip)(model := tmp_path / "model")
    (weights,) = model.glob("*.safetensors")
    weights.unlink()
    torch.save({"x": Mark()}, model / weights.name.replace("model.safetensors", "pytorch_model.bin"))
    refused("joint", "(?i)weights.only", model=name, backend=backend)


@pytest.mark.parametrize("setting", [{"audio_cfg": {}}, {"text_cfg": {"hf_model_name": "own"}}])
def test_an_open_clip_config(refused, tmp_path, setting):
    (tmp_path / "open_clip_config.json").write_text(json.dumps({"model_cfg": setting}))
    refused("joint", "can run code", model=f"local-dir:{tmp_path}", backend="open_clip")


def test_a_python_package_as_the_parser(refused, tmp_path, monkeypatch):
    (tmp_path / "own_package.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()")
    monkeypatch.syspath_prepend(tmp_path)
    refused("parser", "trust-remote-code", model="own_package")


def test_a_pipeline_folder_loads_when_the_user_names_or_trusts_it(tmp_path):
    import spacy

    spacy.blank("en").to_disk(tmp_path / "pipeline")
    config, path = {"parser": str(tmp_path / "pipeline")}, tmp_path / "index"
    build(DOCUMENTS[:1], path, config=config, parser=None)
    with pytest.raises(ModelError, match="give the config again"):
        build(DOCUMENTS, path, parser=None)
    build(DOCUMENTS[:2], path, config=config, parser=None)
    assert len(build(DOCUMENTS, path, parser=None, trust_remote_code=True)) == 4

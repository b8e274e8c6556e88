"""Finding a model's files: in the hub's cache with no network, and on the hub only if they are missing."""

import json
import socket

import pytest
import tiny_models as tiny
import torch
import transformers
from huggingface_hub import constants

from mg2rag_pyg import MG2RAGError
from mg2rag_pyg.extraction.config import load_config
from mg2rag_pyg.extraction.models import Models
from mg2rag_pyg.extraction.runtime import pretrained

COMMIT = "a" * 40


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """`cache(name, make)` puts a model in an empty hub cache, as links to blobs. No socket may be used."""
    attempts = []

    def refuse(*args, **options):
        attempts.append(args)
        raise OSError("no network")

    def cache(name, make):
        repository = tmp_path / f"models--{name.replace('/', '--')}"
        (snapshot := repository / "snapshots" / COMMIT).mkdir(parents=True)
        make(snapshot)
        for folder in "refs", "blobs":
            (repository / folder).mkdir()
        (repository / "refs/main").write_text(COMMIT)
        for number, file in enumerate([path for path in snapshot.rglob("*") if path.is_file()]):
            file.symlink_to(file.rename(repository / "blobs" / str(number)))
        return snapshot

    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("transformers.dynamic_module_utils.HF_MODULES_CACHE", str(tmp_path / "modules"))
    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr(socket.socket, "connect", refuse)
    yield cache
    assert not attempts


def load(role, **settings):
    return getattr(Models(load_config({role: settings}), torch.device("cpu"), trust_remote_code=True), role)


@pytest.mark.parametrize(
    ("role", "make", "backend"),
    [
        ("text", tiny.sentence_model, "sentence-transformers"),
        ("joint", tiny.clip, "transformers"),
        ("joint", tiny.eva_clip, "eva-clip"),
        ("grounding", tiny.owl, "owl"),
    ],
)
def test_a_cached_model_needs_no_network(cache, role, make, backend):
    cache("tiny/model", make)
    assert load(role, model="tiny/model", backend=backend).revision == COMMIT


def test_nor_does_one_named_without_its_default_owner(cache):
    cache("sentence-transformers/tiny", tiny.sentence_model)
    assert load("text", model="tiny").embed(["ada"]).shape == (1, 32)


def test_nor_does_an_open_clip_repository_with_its_tokenizer_in_another(cache):
    config = cache("tiny/open", tiny.open_clip) / "open_clip_config.json"
    assert load("joint", model="hf-hub:tiny/open", backend="open_clip").count_tokens(["flag"]) == [1]
    cache("tiny/tokenizer", tiny.bert_tokenizer().save_pretrained)
    settings = json.loads(config.read_text())
    settings["model_cfg"]["text_cfg"]["hf_tokenizer_name"] = "tiny/tokenizer"
    config.write_text(json.dumps(settings))
    assert load("joint", model="hf-hub:tiny/open", backend="open_clip").count_tokens(["flag"]) == [6]


def test_nor_does_an_open_clip_tag(cache, monkeypatch):
    import open_clip

    config = json.loads((cache("tiny/open", tiny.open_clip) / "open_clip_config.json").read_text())
    monkeypatch.setitem(open_clip.factory._MODEL_CONFIGS, "Tiny", config["model_cfg"])
    tags = {"tag": {"hf_hub": "tiny/open/", "mean": (0.1, 0.2, 0.3)}}
    monkeypatch.setitem(open_clip.pretrained._PRETRAINED, "Tiny", tags)
    encoder = load("joint", model="Tiny", pretrained="tag", backend="open_clip")
    assert encoder.fingerprint == load("joint", model="hf-hub:tiny/open", backend="open_clip").fingerprint
    assert tuple(encoder.transform.transforms[-1].mean) == (0.1, 0.2, 0.3)


def test_a_partial_copy_is_completed_and_other_threads_are_never_put_offline(cache, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    folder, calls = cache("tiny/partial", lambda folder: None), []

    def loader(name, local_files_only=False):
        calls.append((name, constants.HF_HUB_OFFLINE))
        if local_files_only:
            raise OSError("no weights")
        return "the model"

    assert pretrained(loader, "tiny/partial") == "the model"
    assert calls == [(str(folder.resolve()), False), ("tiny/partial", False)]


@pytest.mark.parametrize("config", ["T5Config", "BertConfig", "CLIPConfig", "LlamaConfig", "SiglipConfig"])
def test_a_model_without_tokenizer_files_gets_no_empty_tokenizer(tmp_path, config):
    getattr(transformers, config)().save_pretrained(tmp_path)
    with pytest.raises(MG2RAGError, match="cannot load"):
        pretrained(transformers.AutoTokenizer.from_pretrained, str(tmp_path))

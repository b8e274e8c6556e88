"""Every back end through its real library classes."""

import logging

import pytest
import tiny_models as tiny
import torch
from corpus import DOCUMENTS, build, rankings, reopen
from fakes import FakeJoint, FakeParser, FakeText, picture
from torch.nn.functional import normalize

from mg2rag_pyg import Document, Index, Query
from mg2rag_pyg.errors import InputError, ModelError
from mg2rag_pyg.extraction.config import ModelConfig, load_config
from mg2rag_pyg.extraction.models import Models
from mg2rag_pyg.extraction.runtime import in_batches, pretrained, resolve_device


def load(role, settings, trust=False):
    config = load_config({role: settings, "precision": "float32"})
    return getattr(Models(config, resolve_device(), trust), role)


def close(a, b):
    return torch.allclose(a.cpu(), b.cpu(), atol=2e-3)


@pytest.mark.parametrize("backend", ["transformers", "open_clip", "eva-clip"])
def test_a_joint_model_alone_indexes_and_searches(tmp_path, backend, monkeypatch):
    monkeypatch.setattr("transformers.dynamic_module_utils.HF_MODULES_CACHE", str(tmp_path / "modules"))
    make = {"transformers": tiny.clip, "open_clip": tiny.open_clip, "eva-clip": tiny.eva_clip}[backend]
    config = {"text": None, "joint": {"model": make(tmp_path / "model"), "backend": backend}}
    options = {"text": None, "joint": None, "trust_remote_code": backend == "eva-clip"}
    build(DOCUMENTS, tmp_path / "index", config=config, **options)
    index = reopen(tmp_path / "index", **options)
    (hit,) = index.search(Query(image=picture("green")), 1, ids="lawn")
    assert hit.images[0].score == pytest.approx(1, abs=0.02)
    assert index.graph["chunk"].x.shape == (4, 16)
    assert all(rankings(index)["dense"])
    first, second = index.models.joint.embed(["word " * 40 + end for end in ("zebra", "quail")])
    assert not torch.equal(first, second)  # read to the end, though far too long


def test_clip_vectors_are_the_librarys(tmp_path):
    import transformers as hf

    encoder, image = load("joint", folder := tiny.clip(tmp_path)), picture("red", "blue")
    inputs = hf.AutoProcessor.from_pretrained(folder)(text=["a flag"], images=[image], return_tensors="pt")
    expected = hf.CLIPModel.from_pretrained(folder)(**inputs)
    assert close(encoder.embed(["a flag"]), expected.text_embeds)
    assert close(encoder.embed_images([image]), expected.image_embeds)


def test_eva_clip_gives_the_vectors_of_the_model_that_was_saved(tmp_path, monkeypatch):
    monkeypatch.setattr("transformers.dynamic_module_utils.HF_MODULES_CACHE", str(tmp_path / "modules"))
    settings = {"model": tiny.eva_clip(folder := tmp_path / "model"), "backend": "eva-clip"}
    encoder, saved, image = load("joint", settings, trust=True), tiny.eva_clip_model(), picture("red", "blue")
    ids, pixels = encoder._tokens(["a flag"])["input_ids"], encoder._pixels([image])["pixel_values"]
    assert close(encoder.encode(["a flag"]), saved.encode_text(ids.cpu()))
    assert close(encoder.encode_images([image]), saved.encode_image(pixels.cpu()))
    torch.save({}, folder / "pytorch_model-text_model.bin")
    with pytest.raises(ModelError, match="lack the weights text_model"):
        load("joint", settings, trust=True)


def test_open_clip_never_runs_on_random_weights(tmp_path):
    name = tiny.open_clip(tmp_path)
    (tmp_path / "open_clip_model.safetensors").unlink()
    with pytest.raises(ModelError, match="cannot load"):
        load("joint", {"model": name, "backend": "open_clip"})


def count_calls(module):
    calls = []
    module.register_forward_hook(lambda *_: calls.append(1))
    return calls


@pytest.mark.parametrize("kind", ["OwlViT", "Owlv2"])
def test_owl_boxes_are_the_librarys_from_one_image_pass(tmp_path, kind):
    owl = load("grounding", {"model": tiny.owl(tmp_path, kind), "threshold": 0})
    image, prompts = (
        picture("red", "blue", (80, 40)),
        ["cat", "dog", "a name of far more than sixteen tokens"],
    )
    passes = count_calls(owl.towers.vision_model)
    (found,) = owl.ground([image], [prompts])
    assert len(passes) == 1
    assert {detection.prompt for detection in found} == {0, 1, 2}
    output = owl.model(**owl.processor(text=[["dog"]], images=image, return_tensors="pt").to(owl.device))
    (expected,) = owl.processor.post_process_grounded_object_detection(output, 0, [(40, 80)])
    best = max((detection for detection in found if detection.prompt == 1), key=lambda d: d.confidence)
    assert best.confidence == pytest.approx(expected["scores"].max().item(), abs=1e-3)
    box = expected["boxes"][expected["scores"].argmax()].cpu() / torch.tensor([80, 40, 80, 40])
    assert close(torch.tensor(best.box), box)


def test_sam3_masks_are_the_librarys_from_one_image_pass(tmp_path):
    settings = {"model": tiny.sam3(tmp_path / "model"), "backend": "sam3", "threshold": 0}
    sam, image = load("grounding", settings), picture("red", "blue")
    passes = count_calls(sam.model.vision_encoder)
    (found,) = sam.ground([image], [[f"thing {n}" for n in range(10)]])
    assert len(passes) == 1
    output = sam.model(**sam.processor(images=image, text="thing 9", return_tensors="pt").to(sam.device))
    (expected,) = sam.processor.post_process_instance_segmentation(output, 0, target_sizes=[(48, 64)])
    own = [detection for detection in found if detection.prompt == 9]
    assert close(torch.tensor([d.confidence for d in own]), expected["scores"])
    assert close(torch.tensor([d.box for d in own]), expected["boxes"].cpu() / torch.tensor([64, 48, 64, 48]))
    assert all(d.mask.mode == "L" for d in own)
    index = build(DOCUMENTS, tmp_path / "index", config={"grounding": settings}, grounding=None)
    assert index.info()["counts"]["grounding_edges"] > 0


@pytest.mark.parametrize("pooling", ["mean", "cls", "static"])
def test_text_vectors_are_sentence_transformers_own(tmp_path, pooling):
    folder = tiny.sentence_model(tmp_path / "model", pooling)
    encoder, texts = load("text", {"model": folder, "query_prefix": "q "}), ["ada", "a longer one", "b c"]
    for query, prefix in ((True, "q "), (False, "")):
        expected = encoder.model.encode([prefix + text for text in texts], convert_to_tensor=True)
        assert close(encoder.embed(texts, query), normalize(expected, dim=1))
    long = Document("long", "Many words here. " * 60, "A title of great length " * 20)
    index = build([*DOCUMENTS, long], tmp_path / "index", config={"text": folder}, text=None)
    assert index.info()["counts"]["chunks"] > 5
    assert len(index.search("London", 5, group=True, retriever="dense")) == 5


def test_library_objects_are_taken_as_they_are(tmp_path):
    import spacy
    from sentence_transformers import SentenceTransformer

    nlp = spacy.blank("en")
    nlp.add_pipe("entity_ruler").add_patterns([{"label": "GPE", "pattern": "London"}])
    text = SentenceTransformer(tiny.sentence_model(tmp_path / "one"))
    index = build(DOCUMENTS, tmp_path / "index", parser=nlp, text=text)
    assert index.info()["counts"]["sentences"] == 5
    assert rankings(reopen(index.path, parser=nlp, text=text)) == rankings(index)
    with pytest.raises(ModelError, match="made with the text model"):
        reopen(
            index.path, parser=nlp, text=SentenceTransformer(tiny.sentence_model(tmp_path / "two", seed=1))
        )
    with pytest.raises(InputError, match=r"must be a mg2rag_pyg\.extraction\.JointEncoder, not str"):
        build(DOCUMENTS, tmp_path / "other", joint="a/name")


def test_other_weights_under_the_same_name_are_refused(tmp_path):
    build(DOCUMENTS, tmp_path / "index", config={"joint": tiny.clip(tmp_path / "model")}, joint=None)
    tiny.clip(tmp_path / "model", seed=1)
    with pytest.raises(ModelError, match="made with the joint model"):
        reopen(tmp_path / "index", joint=None).search(Query(image=picture("red")))


@pytest.mark.parametrize("absent", ["joint", "grounding"])
def test_a_role_can_be_left_out(tmp_path, absent):
    models = {"parser": FakeParser(), "text": FakeText()} | (
        {} if absent == "joint" else {"joint": FakeJoint()}
    )
    index = Index.build(DOCUMENTS, tmp_path, config={absent: None}, progress=False, **models)
    assert (index.info()["counts"]["regions"], index.info()["photo_search"]) == (0, absent != "joint")
    assert index.search("blue flag")[0].images[0].path.is_file()
    assert all(map(all, (found[:2] for found in rankings(index).values())))


def test_presets():
    assert load_config("default") == ModelConfig()
    paper = load_config("paper")
    assert (paper.text, paper.parser.rules, paper.grounding.backend) == (None, "paper", "sam3")
    assert (paper.photo_text, paper.windows) == ("all", False)
    assert "so400m" in load_config("strong").joint.model
    for config, message in (
        ("best", "nor a preset"),
        ({"txet": 1}, "txet"),
        ({"text": None, "joint": None}, "both"),
    ):
        with pytest.raises(InputError, match=message):
            load_config(config)


def test_batches_halve_when_memory_runs_out():
    def run(batch, room=3):
        if len(batch) > room:
            raise torch.OutOfMemoryError
        return list(batch)

    assert list(in_batches(run, range(5), 8)) == [[0, 1], [2, 3], [4]]
    with pytest.raises(ModelError, match="too little memory"):
        list(in_batches(lambda batch: run(batch, 0), range(5), 8))


def test_loading_is_quiet_and_leaves_logging_as_it_was(tmp_path, caplog, monkeypatch):
    import transformers as hf

    logger = logging.getLogger("transformers.configuration_utils")
    monkeypatch.setattr(logger, "handlers", [caplog.handler])
    caplog.set_level(logging.WARNING, logger.name)
    pretrained(lambda name, **_: hf.SiglipTextConfig(vocab_size=101), "siglip")
    assert not caplog.records
    hf.SiglipTextConfig(vocab_size=102)
    assert "bos_token_id" in caplog.text

"""Extraction on a pretend GPU: the CPU's rows, from few passes and few waits."""

import random

import numpy as np
import pytest
import tiny_models as tiny
import torch
from fakes import COLOURS, FakeParser, picture
from pretend_cuda import CUDA, pretend_cuda

from mg2rag_pyg import Document
from mg2rag_pyg.extraction.config import load_config
from mg2rag_pyg.extraction.engines import window_size
from mg2rag_pyg.extraction.extract import extract
from mg2rag_pyg.extraction.joint_text import embed_joint
from mg2rag_pyg.extraction.models import Models

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    config = {
        "text": tiny.sentence_model(folder / "text"),
        "joint": tiny.clip(folder / "joint"),
        "grounding": {"model": tiny.owl(folder / "owl"), "threshold": 0},
        "precision": "float32",
    }
    return lambda device: Models(load_config(config), device, parser=FakeParser())


def passages(count):
    """Texts of up to 60 tokens, each with the spans of its two sentences."""
    rng = random.Random(0)
    texts = ["".join(rng.choices("abcdefgh", k=rng.randint(4, 60))) for _ in range(count)]
    return texts, [[(0, 2), (2, len(text))] for text in texts]


def record_batches(module, room=10**9):
    """The size of each batch that `module` runs. One larger than `room` runs out of memory."""
    sizes = []

    def check(module, inputs):
        if len(inputs[0]) > room:
            raise torch.OutOfMemoryError
        sizes.append(len(inputs[0]))

    module.register_forward_pre_hook(check)
    return sizes


def copies_back(log):
    return sum(count for site, count in log.syncs.items() if site.startswith(("copy", "tolist")))


def test_rows_are_the_cpus(models):
    documents = [
        Document(colour, f"A {colour} Flag flies. It is over Kew." * number, colour, [picture(colour, "red")])
        for number, colour in enumerate(COLOURS, 1)
    ]
    on_cpu = models(CPU)
    expected = embed_joint(extract(documents, on_cpu), on_cpu)
    with pretend_cuda(count=False):
        on_gpu = models(CUDA)
        found = embed_joint(extract(documents, on_gpu), on_gpu)
        assert on_gpu.text.model.device == on_gpu.joint.model.device == on_gpu.grounding.model.device == CUDA
    assert all(expected["regions"].to_pylist())
    for name in expected.column_names:
        if name.endswith(("_text", "_joint")):
            ours, theirs = (table[name].combine_chunks().flatten().to_numpy() for table in (found, expected))
            np.testing.assert_allclose(ours, theirs, atol=2e-3)
        elif name not in ("regions", "groundings"):
            assert found[name] == expected[name]


def test_a_window_of_text_takes_a_few_passes_and_one_copy_back(models):
    with pretend_cuda() as log:
        encoder = models(CUDA).text
        batches = record_batches(encoder.model.transformers_model.get_input_embeddings())
        log.clear()
        encoder.embed_passages(*passages(1000))
    assert (len(batches), copies_back(log)) == (2, 1)
    assert window_size(CUDA) > 10 * window_size(CPU)


def test_images_and_their_boxes_take_one_copy_back_each(models):
    images = [picture("red", "blue", (40 + number, 40)) for number in range(40)]
    with pretend_cuda() as log:
        on_gpu = models(CUDA)
        towers = on_gpu.joint.model.vision_model, on_gpu.grounding.towers.vision_model
        batches = [record_batches(tower.embeddings) for tower in towers]
        log.clear()
        on_gpu.joint.embed_images(images)
        on_gpu.grounding.ground(images, [["cat", "dog"]] * len(images))
    assert (batches, copies_back(log)) == ([[40], [40]], 2)


def test_running_out_of_memory_shrinks_the_batch_and_changes_no_vector(models):
    expected = models(CPU).text.embed_passages(*passages(100))
    with pretend_cuda(count=False):
        encoder = models(CUDA).text
        batches = record_batches(encoder.model.transformers_model.get_input_embeddings(), room=20)
        found = encoder.embed_passages(*passages(100))
    assert sum(batches) == 100
    torch.testing.assert_close(found, expected)

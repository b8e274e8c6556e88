"""One real Ray cluster, on loopback."""

import os
import signal
import threading
from pathlib import Path

import pytest
from corpus import DOCUMENTS, build, contents
from fakes import FakeText, picture

from mg2rag_pyg import Document
from mg2rag_pyg.errors import InputError, ModelError
from mg2rag_pyg.extraction.engines import Window
from mg2rag_pyg.storage import spool, update, writer

ray = pytest.importorskip("ray")


@pytest.fixture(scope="module")
def cluster():
    from mg2rag_pyg.extraction.engines.ray import connect

    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("RAY_ADDRESS", raising=False)
        patch.setenv("PYTHONPATH", str(Path(__file__).parents[1]), prepend=os.pathsep)  # for `fakes`
        connect(num_cpus=2, num_gpus=0, object_store_memory=200 * 2**20)
        yield
        ray.shutdown()


def test_the_cluster_stays_on_loopback_with_no_api_server(cluster):
    assert [node["NodeManagerAddress"] for node in ray.nodes()] == ["127.0.0.1"]
    assert "dashboard" not in ray._private.worker._global_node.all_processes


def test_the_index_equals_the_local_one_though_a_worker_is_killed(cluster, tmp_path, monkeypatch):
    killed, driver, photo = tmp_path / "killed", os.getpid(), tmp_path / "photo.png"

    class Mortal(FakeText):
        def encode(self, texts, query=False):
            assert os.getpid() != driver
            if "Kew" in texts[0] and not killed.exists():
                killed.touch()
                os.kill(os.getpid(), signal.SIGKILL)
            return super().encode(texts, query)

    picture("yellow", "red").save(photo)
    monkeypatch.chdir(tmp_path)  # the workers are elsewhere, so this relative path means nothing to them
    monkeypatch.setattr(update, "window_size", lambda device: 1000)
    documents = [*DOCUMENTS, Document("sun", "A yellow sun.", images=["photo.png"])]
    build(documents, tmp_path / "local", device="cpu")
    for owner, name in ((spool, "Document"), (writer, "one_batch")):  # the driver reads and writes no window
        monkeypatch.delattr(owner, name)
    build(documents, tmp_path / "ray", device="cpu", engine="ray", text=Mortal())
    assert killed.exists()
    assert contents(tmp_path / "ray") == contents(tmp_path / "local")


def test_workers_get_the_bytes_of_images(cluster, tmp_path):
    from mg2rag_pyg.extraction.engines import ray as ray_engine

    picture("red").save(photo := tmp_path / "photo.png")
    data, window = photo.read_bytes(), Window([Document("a", images=["photo.png"])].copy)
    row = ray_engine._load({"number": 0, "window": ray_engine.dumps(window)}, str(tmp_path))
    (figure,) = ray_engine.loads(row["window"])[0].figures
    assert (figure.image, figure.name) == (data, "photo.png")


def test_errors_are_the_local_ones(cluster, tmp_path):
    class Broken(FakeText):
        def encode(self, texts, query=False):
            return super().encode(texts)[:0]

    messages = set()
    for engine in ("local", "ray"):
        with pytest.raises(ModelError, match="finite vectors") as caught:
            build(DOCUMENTS[:1], tmp_path / "index", engine=engine, text=Broken())
        messages.add(str(caught.value))
    assert len(messages) == 1
    assert not (tmp_path / "index").exists()


def test_cuda_is_refused_on_a_cluster_with_no_gpu(cluster, tmp_path, monkeypatch):
    monkeypatch.setattr("torch.cuda.device_count", lambda: 1)  # this machine has one, which Ray may not use
    with pytest.raises(InputError, match="the Ray cluster has no GPU"):
        build(DOCUMENTS[:1], tmp_path / "index", engine="ray", device="cuda")


def test_a_model_that_cannot_travel_is_named(tmp_path):
    text = FakeText()
    text.lock = threading.Lock()
    with pytest.raises(InputError, match="cannot be sent to Ray"):
        build(DOCUMENTS, tmp_path / "index", engine="ray", text=text)

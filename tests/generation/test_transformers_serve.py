"""A real OpenAI-compatible server, on loopback, with a tiny vision-language model."""

import os
import socket
import subprocess
import sys
import time

import pytest
import tiny_models as tiny
from PIL import Image

from mg2rag_pyg.generation import load_generator


@pytest.fixture
def served(tmp_path):
    """The model's folder, and the URL that serves it."""
    model, log = tiny.llava(tmp_path / "model"), tmp_path / "server.log"
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, "-m", "transformers.cli.transformers", "serve", model, "--device", "cpu"]
    with log.open("w") as output:
        process = subprocess.Popen(
            [*command, "--host", "127.0.0.1", "--port", str(port)],
            stdout=output,
            stderr=output,
            env=os.environ | {"HF_HUB_OFFLINE": "1"},
        )
    try:
        deadline = time.monotonic() + 300
        while "Uvicorn running" not in log.read_text():
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.2)
        yield model, f"http://127.0.0.1:{port}/v1"
    finally:
        process.terminate()
        process.wait()


def test_the_server_replies_as_the_same_model_does_here(served):
    model, url = served
    here = load_generator(model, device="cpu", max_tokens=16)
    there = load_generator(model, server=url, max_tokens=16)
    black, white = (Image.new("RGB", (32, 32), colour) for colour in ("black", "white"))
    prompts = [("who?", []), ("where was she born?", []), ("who?", [black]), ("who?", [white])]
    replies = [there(*prompt) for prompt in prompts]
    assert replies == [here(*prompt) for prompt in prompts]
    assert len(set(replies)) == len(prompts)  # so both the text and the image reached the model

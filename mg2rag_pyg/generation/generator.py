"""What an answer model must do, and how to get one."""

import base64
import io
import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from PIL import Image

from ..errors import InputError, ModelError

DEFAULT_MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"
IMAGE_SIDE = 1024
"""No image that a model gets is wider or higher than this."""


class Generator:
    """An answer model. A subclass implements `generate`, and `fits` if its context is limited."""

    name = ""
    """The model and every setting that changes its answers. Saved answers are reused under this name."""
    vision = True
    """Whether it takes images."""
    concurrency = 1
    """How many calls may run at once."""

    def __call__(self, prompt: str, images: Sequence[Image.Image]) -> str:
        """The reply without its reasoning. An empty one is a failure, not an answer."""
        reply = self.generate(prompt, images)
        if not isinstance(reply, str):
            raise ModelError(f"the answer model returned {type(reply).__name__}, not text")
        text = re.sub(r"(?s)\A\s*<think>.*?(</think>|\Z)", "", reply).strip()
        if not text:
            raise ModelError("the answer model's reply is empty; if it reasons first, raise --max-tokens")
        return text

    def generate(self, prompt: str, images: Sequence[Image.Image]) -> str:
        raise NotImplementedError

    def fits(self, prompt: str, num_images: int) -> bool:
        """Whether the model's context holds this input and an answer."""
        return True


def data_url(image: Image.Image) -> str:
    """An RGB image as a JPEG inside a URL."""
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=90)
    return f"data:image/jpeg;base64,{base64.b64encode(buffer.getvalue()).decode()}"


GeneratorLike: TypeAlias = Generator | Callable[[str, Sequence[Image.Image]], str] | str | None


class _Function(Generator):
    def __init__(self, function: Callable[[str, Sequence[Image.Image]], str]) -> None:
        self.function = function
        self.name = getattr(function, "name", "")

    def generate(self, prompt: str, images: Sequence[Image.Image]) -> str:
        try:
            return self.function(prompt, images)
        except Exception as error:
            raise ModelError(f"the answer model raised {error!r}") from error


def load_generator(
    model: GeneratorLike = None,
    *,
    server: str | None = None,
    device: str = "auto",
    trust_remote_code: bool = False,
    max_tokens: int | None = None,
    **server_options: Any,
) -> Generator:
    """A transformers model by name or folder (SmolVLM if None), a model on `server`, or your own function.

    `max_tokens` limits the answer: 64 for a local model and 1024 on a server, where reasoning counts too.
    `server_options` are those of `ServerGenerator`: `api_key`, `timeout`, `retries` and `concurrency`.
    """
    if max_tokens is not None and max_tokens < 1:
        raise InputError(f"max_tokens must be at least 1, not {max_tokens}")
    if server is not None:
        if not model or not isinstance(model, str):
            raise InputError("name the model that the server should run (--model)")
        from .server import ServerGenerator

        return ServerGenerator(model, server, max_tokens=max_tokens or 1024, **server_options)
    if server_options:
        raise InputError(f"{', '.join(server_options)}: only for a model on a server (--server)")
    if callable(model):
        return model if isinstance(model, Generator) else _Function(model)
    name = os.path.expanduser(model or DEFAULT_MODEL)  # noqa: PTH111, as a Path would drop the "./"
    if name.startswith((".", "/")) and not Path(name).is_dir():
        raise ModelError(f"cannot load the model {name!r}: there is no such folder")
    from .local import LocalGenerator

    return LocalGenerator(name, device, trust_remote_code, max_tokens or 64)

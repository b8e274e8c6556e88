"""What an answer model must do, and how to get one."""

import base64
import io
import os
from collections.abc import Callable, Sequence
from functools import partial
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
        """The reply without its reasoning."""
        return final_answer(self.generate(prompt, images))

    def generate(self, prompt: str, images: Sequence[Image.Image]) -> str:
        """The reply as the model gave it; a `Truncated` one if it ran into the limit on tokens."""
        raise NotImplementedError

    def fits(self, prompt: str, num_images: int) -> bool:
        """Whether the model's context holds this input and an answer."""
        return True


class Truncated(str):
    """A reply that the limit on tokens ended, and not the model."""


def final_answer(reply: object) -> str:
    """What follows a reply's reasoning. An empty answer is a failure.

    Many chat templates put the opening `<think>` in the prompt, so that the reply only closes it.
    """
    if not isinstance(reply, str):
        raise ModelError(f"the answer model returned {type(reply).__name__}, not text")
    before, closed, after = reply.partition("</think>")
    reasoned = reply.lstrip().startswith("<think>") or (closed and "<think>" not in before)
    if text := (after if reasoned else reply).strip():
        return text
    if reasoned:
        raise ModelError("the answer model's reply holds reasoning and no answer: raise --max-tokens")
    raise ModelError("the answer model's reply is empty")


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


def load_generator(model: GeneratorLike = None, **options: Any) -> Generator:
    """A transformers model by name or folder (SmolVLM if None), a model on `server`, or your own function.

    `options` are those of `generator_loader`.
    """
    return generator_loader(model, **options)()


def generator_loader(
    model: GeneratorLike = None,
    *,
    server: str | None = None,
    device: str = "auto",
    trust_remote_code: bool = False,
    max_tokens: int | None = None,
    **server_options: Any,
) -> Callable[[], Generator]:
    """Check the arguments now, and return the function that loads the model.

    Args:
        server: The URL of an OpenAI-compatible server that runs `model`.
        max_tokens: The longest reply: 64 for a local model and 1024 on a server, where reasoning counts too.
        server_options: Those of `ServerGenerator`: `api_key`, `timeout`, `retries` and `concurrency`.
    """
    if max_tokens is not None and max_tokens < 1:
        raise InputError(f"max_tokens must be at least 1, not {max_tokens}")
    if server is not None:
        if not model or not isinstance(model, str):
            raise InputError("name the model that the server should run (--model)")
        from .server import ServerGenerator

        remote = ServerGenerator(model, server, max_tokens=max_tokens or 1024, **server_options)
        return lambda: remote
    if server_options:
        raise InputError(f"{', '.join(server_options)}: only for a model on a server (--server)")
    if callable(model):
        return lambda: model if isinstance(model, Generator) else _Function(model)
    name = os.path.expanduser(model or DEFAULT_MODEL)  # noqa: PTH111, as a Path would drop the "./"
    if name.startswith((".", "/")) and not Path(name).is_dir():
        raise ModelError(f"cannot load the model {name!r}: there is no such folder")
    return partial(_load_local, name, device, trust_remote_code, max_tokens or 64)


def _load_local(name: str, device: str, trust_remote_code: bool, max_tokens: int) -> Generator:
    from .local import LocalGenerator

    return LocalGenerator(name, device, trust_remote_code, max_tokens)

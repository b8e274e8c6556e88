"""What an answer model must do, and how to get one."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from PIL import Image

from ..errors import InputError

DEFAULT_MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"


class Generator:
    """An answer model: `generator(prompt, images) -> text`, raising `ModelError` when it has no answer."""

    name = ""
    """The model and every setting that changes its answers. Saved answers are reused under this name."""
    vision = True
    """Whether it takes images."""
    concurrency = 1
    """How many calls may run at once."""

    def __call__(self, prompt: str, images: Sequence[Image.Image]) -> str:
        raise NotImplementedError

    def fits(self, prompt: str, num_images: int) -> bool:
        """Whether the model's context holds this input and an answer."""
        return True


GeneratorLike: TypeAlias = Generator | Callable[[str, Sequence[Image.Image]], str] | str | None


class _Function(Generator):
    def __init__(self, function: Callable[[str, Sequence[Image.Image]], str]) -> None:
        self.function = function
        self.name = getattr(function, "name", "")

    def __call__(self, prompt: str, images: Sequence[Image.Image]) -> str:
        return self.function(prompt, images)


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
    from .local import LocalGenerator

    return LocalGenerator(str(model or DEFAULT_MODEL), device, trust_remote_code, max_tokens or 64)

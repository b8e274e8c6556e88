"""Where and how pretrained models run: device, precision, loading and batching."""

import hashlib
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from logging import LogRecord
from pathlib import Path
from threading import Lock
from typing import Any, TypeVar

import torch

from ..errors import InputError, ModelError

T = TypeVar("T")
R = TypeVar("R")

_LOADING = Lock()  # loading changes the libraries' settings for a moment


def resolve_device(name: str | torch.device = "auto") -> torch.device:
    """`auto` is CUDA when there is one. Apple's MPS has no sparse product, so it is not offered."""
    kind, _, number = str(name).partition(":")
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    if kind not in ("cpu", "cuda") or not (number or "0").isdecimal():
        raise InputError(f"unknown device {str(name)!r}: use auto, cpu, cuda or cuda:N")
    if kind == "cuda" and int(number or 0) >= torch.cuda.device_count():
        raise InputError(f"device {str(name)!r} is not available: PyTorch finds no such CUDA device")
    return torch.device(name)


def model_dtype(device: torch.device) -> torch.dtype:
    """The fastest precision that the hardware computes natively."""
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    in_use = torch.backends.cpu.get_cpu_capability() == "AVX512"  # a user may have switched it off
    return torch.bfloat16 if in_use and torch.cpu._is_avx512_bf16_supported() else torch.float32


@contextmanager
def _quiet(bars: bool) -> Iterator[None]:
    """Drops the warnings that SigLIP's unused token ids cause. Those about missing weights still show."""
    from transformers.utils import logging

    def relevant(record: LogRecord) -> bool:
        return not re.search(r"[be]os_token_id must be", record.getMessage())

    logger = logging.get_logger("transformers.configuration_utils")
    hide = logging.is_progress_bar_enabled() and not bars
    logger.addFilter(relevant)
    if hide:
        logging.disable_progress_bar()
    try:
        yield
    finally:
        logger.removeFilter(relevant)
        if hide:
            logging.enable_progress_bar()


def pretrained(loader: Callable[..., T], name: str, **options: Any) -> T:
    """`loader` on the model's cached folder, and on its hub name only if that is absent or incomplete.

    Given a hub name, the libraries use the network despite `local_files_only`. Given a folder, they do not.
    """
    with _LOADING, suppress(Exception), _quiet(bars=False):  # a partial copy raises many kinds of exception
        return _whole(loader(str(cached_folder(name) or name), local_files_only=True, **options))
    try:
        with _LOADING, _quiet(bars=True):
            return _whole(loader(name, **options))
    except Exception as error:
        raise ModelError(f"cannot load the model {name!r}: {' '.join(str(error).split())}") from error


def _whole(loaded: T) -> T:
    """Given a config but no tokenizer files, as in a half-filled cache, transformers makes an empty one."""
    from transformers import PreTrainedTokenizerBase

    tokenizer = getattr(loaded, "tokenizer", loaded)
    if (
        isinstance(tokenizer, PreTrainedTokenizerBase)
        and len(tokenizer) <= len(tokenizer.added_tokens_decoder) + 1
    ):
        raise ValueError("its tokenizer's files are missing")
    return loaded


def cached_folder(name: str) -> Path | None:
    """Where the hub's cache keeps the files that it has of a model. None for a folder, or if it has none."""
    from huggingface_hub import snapshot_download

    with suppress(OSError, ValueError):  # not cached, or not a hub name
        if not Path(name).is_dir():
            return Path(snapshot_download(name, local_files_only=True, ignore_patterns="*"))
    return None


def hub_revision(name: str) -> str | None:
    """The commit of a hub model's cached copy; None for a folder."""
    folder = cached_folder(name)
    return folder.name if folder else None


def fingerprint(model: torch.nn.Module) -> str:
    """Identifies the weights by a sample of their signs, which no change of precision alters."""
    samples = [weight.detach().flatten()[-1024:].signbit().cpu() for weight in model.parameters()]
    return hashlib.sha256(torch.cat(samples).numpy().tobytes()).hexdigest()[:16]


def in_batches(run: Callable[[Sequence[T]], R], items: Sequence[T], size: int) -> Iterator[R]:
    """`run` on each batch of `items`, halving the batch whenever the GPU runs out of memory."""
    done = 0
    while done < len(items):
        try:
            result = run(items[done : done + size])
        except torch.OutOfMemoryError as error:
            if min(size, len(items) - done) == 1:
                raise ModelError("the GPU has too little memory for this model: use device cpu") from error
            size = max(1, min(size, len(items) - done) // 2)
        else:
            done += size
            yield result

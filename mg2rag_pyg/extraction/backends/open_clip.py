"""The joint space through open_clip. It asks the hub about every name, so it gets paths where possible."""

import json
import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch
from PIL.Image import Image
from torch import Tensor

from ...errors import ModelError, require
from ..config import JointConfig
from ..runtime import pretrained
from .joint import Towers

_CONFIG = "open_clip_config.json"


class OpenClip(Towers):
    """`model` is an architecture with a `pretrained` tag or file, `hf-hub:REPO` or `local-dir:FOLDER`."""

    def __init__(self, config: JointConfig, device: torch.device, dtype: torch.dtype, trust: bool) -> None:
        open_clip = require("open_clip", "open-clip")
        scheme, _, place = config.model.partition(":")
        if scheme in ("hf-hub", "local-dir"):
            load = partial(_load_repository, on_hub=scheme == "hf-hub", trust=trust)
            model, self.transform, settings, name = pretrained(load, place)
        else:
            name, tag = config.model, config.pretrained or ""
            repository = open_clip.get_pretrained_cfg(name, tag).get("hf_hub", "").rpartition("/")[0]
            model, self.transform = pretrained(partial(_load_architecture, name, tag), repository or name)
            settings = open_clip.get_model_config(name.replace("/", "-"))
        self._adopt(model, config, device, dtype)
        text = settings.get("text_cfg", {})
        if text.get("hf_tokenizer_name") and scheme != "local-dir":
            self.tokenizer = pretrained(partial(_load_hub_tokenizer, text), text["hf_tokenizer_name"])
        else:
            self.tokenizer = pretrained(lambda *_, **__: open_clip.get_tokenizer(name), config.model)
        self.max_tokens = self.tokenizer.context_length - 2

    def count_tokens(self, texts: Sequence[str]) -> list[int]:
        tokenizer = getattr(self.tokenizer, "tokenizer", self.tokenizer)  # some wrap a transformers one
        with self._lock:
            return [len(tokenizer.encode(text)) for text in texts]

    def _texts(self, texts: Sequence[str]) -> Tensor:
        return self.model.encode_text(self.tokenizer(list(texts)).to(self.device))

    def _images(self, images: Sequence[Image]) -> Tensor:
        pixels = torch.stack([self.transform(image) for image in images])
        return self.model.encode_image(pixels.to(self.device, self.dtype))


def _load_repository(
    place: str, on_hub: bool, trust: bool, local_files_only: bool = False
) -> tuple[Any, ...]:
    """The model, its image transform, its settings, and the name that open_clip knows it by."""
    from huggingface_hub import hf_hub_download
    from open_clip import create_model_from_pretrained  # unlike create_model, never left with random weights

    if on_hub and not local_files_only:
        name, config = f"hf-hub:{place}", Path(hf_hub_download(place, _CONFIG))
    else:
        name, config = f"local-dir:{place}", Path(place, _CONFIG)
    settings = json.loads(config.read_bytes())["model_cfg"]
    # A config can name an audio tower, which is unpickled, or a text tower with its own code.
    risky = re.search(r'"(audio_cfg|hf_model_\w+|trust_remote_code)"', json.dumps(settings))
    if risky and not trust:
        raise ModelError(
            f"its config sets {risky[1]}, which can run code: allow that with --trust-remote-code"
        )
    return *create_model_from_pretrained(name), settings, name


def _load_architecture(architecture: str, tag: str, place: str, local_files_only: bool = False) -> Any:
    """The model and its image transform. `place` is the cached folder of the tag's weights, if any."""
    from open_clip import create_model_from_pretrained, get_pretrained_cfg

    known, weights = get_pretrained_cfg(architecture, tag), tag
    if local_files_only and known.get("hf_hub"):
        file = known["hf_hub"].rpartition("/")[2]
        pattern = f"{Path(file).stem}.*" if file else "open_clip_*model.*"
        weights = str(max(Path(place).glob(pattern), key=lambda path: path.suffix == ".safetensors"))
    preprocessing = {
        f"image_{key}": known.get(key) for key in ("mean", "std", "interpolation", "resize_mode")
    }
    # open_clip only warns when the architecture's activation is not the one that the weights had.
    quick = known.get("quick_gelu", False)
    return create_model_from_pretrained(
        architecture, weights or None, force_quick_gelu=quick, **preprocessing
    )


def _load_hub_tokenizer(text: dict[str, Any], place: str, **options: Any) -> Any:
    from open_clip.tokenizer import DEFAULT_CONTEXT_LENGTH, HFTokenizer

    options |= text.get("tokenizer_kwargs", {}) | {"trust_remote_code": False}
    length = text.get("context_length", DEFAULT_CONTEXT_LENGTH)
    return HFTokenizer(place, length, tokenizer_mode=text.get("tokenizer_mode"), **options)

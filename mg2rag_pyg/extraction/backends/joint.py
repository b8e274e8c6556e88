"""The joint space of text and images: CLIP and SigLIP through transformers, open_clip, and EVA-CLIP."""

import json
import re
from abc import abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path
from threading import Lock
from typing import Any

import torch
from PIL.Image import Image
from torch import Tensor

from ...errors import ModelError, require
from ..config import JointConfig
from ..roles import JointEncoder
from ..runtime import fingerprint, hub_revision, in_batches, pretrained


class _Towers(JointEncoder):
    """Batching and identity, common to the back ends."""

    def _adopt(self, model: Any, config: JointConfig, device: torch.device, dtype: torch.dtype) -> None:
        self.model, self.device, self.dtype = model.to(device, dtype).eval(), device, dtype
        self.name, self.fingerprint = config.model, fingerprint(model)
        self._lock = Lock()

    @abstractmethod
    def _texts(self, texts: Sequence[str]) -> Tensor: ...

    @abstractmethod
    def _images(self, images: Sequence[Image]) -> Tensor: ...

    def _run(self, tower: Callable[[Any], Tensor], items: Sequence[Any], cpu_batch: int) -> Tensor:
        size = cpu_batch if self.device.type == "cpu" else 16 * cpu_batch
        with self._lock, torch.inference_mode():
            return torch.cat([batch.float().cpu() for batch in in_batches(tower, items, size)])

    def encode(self, texts: Sequence[str], query: bool = False) -> Tensor:
        return self._run(self._texts, texts, 32)

    def encode_images(self, images: Sequence[Image]) -> Tensor:
        return self._run(self._images, images, 8)


class TransformersClip(_Towers):
    def __init__(self, config: JointConfig, device: torch.device, dtype: torch.dtype, trust: bool) -> None:
        from transformers import AutoModel, AutoTokenizer

        model = pretrained(AutoModel.from_pretrained, config.model, dtype=dtype, trust_remote_code=trust)
        self._adopt(model, config, device, dtype)
        self.revision = hub_revision(config.model)
        self.tokenizer = pretrained(AutoTokenizer.from_pretrained, config.model, trust_remote_code=trust)
        self.processor = self._processor(trust)
        self.positions = model.config.text_config.max_position_embeddings
        self.max_tokens = self.positions - self.tokenizer.num_special_tokens_to_add()

    def _processor(self, trust: bool) -> Any:
        from transformers import AutoImageProcessor

        if not (hasattr(self.model, "get_text_features") and hasattr(self.model, "get_image_features")):
            raise ModelError(
                f"{self.name} does not embed both text and images, as a CLIP or SigLIP model does"
            )
        return pretrained(AutoImageProcessor.from_pretrained, self.name, trust_remote_code=trust)

    def count_tokens(self, texts: Sequence[str]) -> list[int]:
        with self._lock:
            return [len(self.tokenizer.tokenize(text.lower())) for text in texts]

    def _tokens(self, texts: Sequence[str]) -> Any:
        # SigLIP was trained on lower-case text padded to its full length, and pools the last position.
        options = {"padding": "max_length", "max_length": self.positions, "truncation": True}
        return self.tokenizer([text.lower() for text in texts], return_tensors="pt", **options).to(
            self.device
        )

    def _pixels(self, images: Sequence[Image]) -> Any:
        return self.processor(images=list(images), return_tensors="pt").to(self.device, self.dtype)

    def _texts(self, texts: Sequence[str]) -> Tensor:
        return self.model.get_text_features(**self._tokens(texts)).pooler_output

    def _images(self, images: Sequence[Image]) -> Tensor:
        return self.model.get_image_features(**self._pixels(images)).pooler_output


class EvaClip(TransformersClip):
    """EVA-CLIP-8B and its siblings, whose classes are code in their repositories."""

    def __init__(self, config: JointConfig, device: torch.device, dtype: torch.dtype, trust: bool) -> None:
        if not trust:
            raise ModelError(
                f"{config.model} runs code from its repository: allow that with --trust-remote-code"
            )
        super().__init__(config, device, dtype, trust)

    def _processor(self, trust: bool) -> Any:
        from transformers import CLIPImageProcessor

        side = self.model.config.vision_config.image_size
        return CLIPImageProcessor(size={"shortest_edge": side}, crop_size=side)

    def _texts(self, texts: Sequence[str]) -> Tensor:
        return self.model.encode_text(self._tokens(texts)["input_ids"])

    def _images(self, images: Sequence[Image]) -> Tensor:
        return self.model.encode_image(self._pixels(images)["pixel_values"])


class OpenClip(_Towers):
    """`model` is an architecture with a `pretrained` tag or file, `hf-hub:REPO` or `local-dir:FOLDER`."""

    def __init__(self, config: JointConfig, device: torch.device, dtype: torch.dtype, trust: bool) -> None:
        open_clip = require("open_clip", "open-clip")
        # open_clip only warns when the architecture's activation is not the one that the weights had.
        quick = open_clip.get_pretrained_cfg(config.model, config.pretrained or "").get("quick_gelu", False)

        def load(name: str, local_files_only: bool = False) -> tuple[Any, Any, Any]:
            if not trust:
                _refuse_code(name)
            # Unlike create_model, this never falls back on random weights.
            pair = open_clip.create_model_from_pretrained(name, config.pretrained, force_quick_gelu=quick)
            return *pair, open_clip.get_tokenizer(name)

        model, self.transform, self.tokenizer = pretrained(load, config.model)
        self._adopt(model, config, device, dtype)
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


def _refuse_code(name: str) -> None:
    """An open_clip config can name an audio tower, which is unpickled, or a text tower with its own code."""
    from huggingface_hub import hf_hub_download

    scheme, _, place = name.partition(":")
    if scheme not in ("hf-hub", "local-dir"):  # one of open_clip's own
        return
    file = "open_clip_config.json"
    path = Path(place, file) if scheme == "local-dir" else Path(hf_hub_download(place, file))
    settings = json.dumps(json.loads(path.read_bytes())["model_cfg"])
    if found := re.search(r'"(audio_cfg|hf_model_\w+|trust_remote_code)"', settings):
        raise ModelError(
            f"its config sets {found[1]}, which can run code: allow that with --trust-remote-code"
        )


JOINT_BACKENDS = {"transformers": TransformersClip, "eva-clip": EvaClip, "open_clip": OpenClip}

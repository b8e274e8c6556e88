"""The joint space of text and images: what its back ends share, and CLIP and SigLIP through transformers."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from threading import Lock
from typing import Any

import torch
from PIL.Image import Image
from torch import Tensor

from ...errors import ModelError
from ..config import JointConfig
from ..roles import JointEncoder
from ..runtime import fingerprint, hub_revision, in_batches, pretrained
from .windows import outside_masks, pool_windows, window_boxes

_NAMED_BESIDE = 6  # log odds: SigLIP's are for a text drawn from thousands, not one beside the picture


class Towers(JointEncoder):
    """The base of the built-in joint encoders, which batches for their text and image towers."""

    def _adopt(self, model: Any, config: JointConfig, device: torch.device, dtype: torch.dtype) -> None:
        self.model, self.device, self.dtype = model.to(device, dtype).eval(), device, dtype
        self.name, self.fingerprint = config.model, fingerprint(model)
        self._lock = Lock()

    @abstractmethod
    def _texts(self, texts: Sequence[str]) -> Tensor: ...

    @abstractmethod
    def _images(self, images: Sequence[Image]) -> Tensor: ...

    def _run(self, tower: Callable[[Any], Tensor], items: Sequence[Any], cpu_batch: int) -> Tensor:
        size = cpu_batch if self.device.type == "cpu" else 32 * cpu_batch
        with self._lock, torch.inference_mode():
            # A copy, since a pooled vector can be a view that keeps all of its batch's states on the device.
            batches = in_batches(lambda batch: tower(batch).to(torch.float32, copy=True), items, size)
            return torch.cat(list(batches)).cpu()

    def encode(self, texts: Sequence[str], query: bool = False) -> Tensor:
        return self._run(self._texts, texts, 32)

    def encode_images(self, images: Sequence[Image]) -> Tensor:
        return self._run(self._images, images, 8)


class TransformersClip(Towers):
    """A CLIP or SigLIP model of transformers as the joint encoder. SigLIP also gives vectors of windows."""

    def __init__(self, config: JointConfig, device: torch.device, dtype: torch.dtype, trust: bool) -> None:
        from transformers import AutoTokenizer

        model = self._model(config.model, dtype, trust)
        self._adopt(model, config, device, dtype)
        self.revision = hub_revision(config.model)
        self.tokenizer = pretrained(AutoTokenizer.from_pretrained, config.model, trust_remote_code=trust)
        self.processor = self._processor(trust)
        self.positions = model.config.text_config.max_position_embeddings
        self.max_tokens = self.positions - self.tokenizer.num_special_tokens_to_add()
        self._outside = None
        if model.config.model_type == "siglip":
            grid = model.config.vision_config.image_size // model.config.vision_config.patch_size
            self.windows = window_boxes(grid)
            self._outside = outside_masks([(0, 0, 1, 1), *self.windows], grid).to(device)
            self._logit = model.logit_scale.float().exp().item(), model.logit_bias.item()

    def _model(self, name: str, dtype: torch.dtype, trust: bool) -> Any:
        from transformers import AutoModel

        return pretrained(AutoModel.from_pretrained, name, dtype=dtype, trust_remote_code=trust)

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

    def encode_windows(self, images: Sequence[Image]) -> Tensor:
        if (outside := self._outside) is None:
            return super().encode_windows(images)

        def pooled(batch: Sequence[Image]) -> Tensor:
            patches = self.model.get_image_features(**self._pixels(batch)).last_hidden_state
            return pool_windows(self.model.vision_model.head, patches, outside).flatten(0, 1)

        return self._run(pooled, images, 8)

    def presence(self, cosine: float) -> float:
        if self._outside is None:
            return super().presence(cosine)
        scale, bias = self._logit
        return float(torch.tensor(scale * cosine + bias + _NAMED_BESIDE).sigmoid())

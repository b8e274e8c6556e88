"""EVA-CLIP-8B and its siblings, whose classes are code in their repositories."""

from collections.abc import Sequence
from typing import Any

import torch
from PIL.Image import Image
from torch import Tensor

from ...errors import ModelError
from ..runtime import pretrained
from .joint import TransformersClip


class EvaClip(TransformersClip):
    """EVA-CLIP as the joint encoder. It runs code from its repository, which must be trusted."""

    def _model(self, name: str, dtype: torch.dtype, trust: bool) -> Any:
        if not trust:
            raise ModelError(f"{name} runs code from its repository: allow that with --trust-remote-code")
        return pretrained(_load_transformers_4_model, name, dtype=dtype)

    def _processor(self, trust: bool) -> Any:
        from transformers import CLIPImageProcessor

        side = self.model.config.vision_config.image_size
        return CLIPImageProcessor(size={"shortest_edge": side}, crop_size=side)

    def _texts(self, texts: Sequence[str]) -> Tensor:
        return self.model.encode_text(self._tokens(texts)["input_ids"])

    def _images(self, images: Sequence[Image]) -> Tensor:
        return self.model.encode_image(self._pixels(images)["pixel_values"])


def _load_transformers_4_model(name: str, dtype: torch.dtype, **options: Any) -> Any:
    """`AutoModel.from_pretrained` for a repository's code that was written for transformers 4.

    Version 5 builds a model with no data, loads the weights, and then asks the model to initialise the rest.
    Older code answers by overwriting loaded weights, and leaves unsaved buffers such as `position_ids` empty.
    So that step is skipped, and those buffers come from a model that is built the ordinary way.
    """
    from transformers import AutoConfig
    from transformers.dynamic_module_utils import get_class_from_dynamic_module
    from transformers.initialization import no_init_weights

    config = AutoConfig.from_pretrained(name, trust_remote_code=True, **options)
    theirs: Any = get_class_from_dynamic_module(config.auto_map["AutoModel"], name, **options)
    with no_init_weights():  # its weights are never written, so they take no memory
        buffers = dict(theirs(config).named_non_persistent_buffers())

    class Uninitialised(theirs):
        def initialize_weights(self) -> None:
            pass

    model, loading = Uninitialised.from_pretrained(
        name, config=config, dtype=dtype, output_loading_info=True, **options
    )
    if loading["missing_keys"]:
        raise ValueError(f"its files lack the weights {', '.join(sorted(loading['missing_keys'])[:3])}")
    for key, value in buffers.items():
        model.get_buffer(key).copy_(value)
    return model

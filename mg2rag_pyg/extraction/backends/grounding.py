"""Finding a document's entities in its images: OWL-ViT and OWLv2 (boxes), SAM 3 (masks).

Each image passes through the vision tower once, however many prompts it has.
"""

from collections.abc import Sequence
from functools import partial
from itertools import chain
from typing import Any

import torch
from PIL import Image as pil
from PIL.Image import Image
from torch import Tensor

from ...errors import ModelError
from ..config import GroundingConfig
from ..roles import Detection, Grounder
from ..runtime import fingerprint, hub_revision, in_batches, pretrained

_BOXES_PER_PROMPT = 8


class _Pretrained(Grounder):
    default_threshold: float
    """Scores are not comparable between models, so each has its own."""

    def _load(self, kind: Any, config: GroundingConfig, device: torch.device, dtype: torch.dtype) -> None:
        from transformers import AutoProcessor

        model = pretrained(kind.from_pretrained, config.model, dtype=dtype, trust_remote_code=False)
        self.model, self.device, self.dtype = model.to(device).eval(), device, dtype
        self.processor = pretrained(AutoProcessor.from_pretrained, config.model, trust_remote_code=False)
        self.name, self.revision, self.fingerprint = (
            config.model,
            hub_revision(config.model),
            fingerprint(model),
        )
        self.threshold = self.default_threshold if config.threshold is None else config.threshold

    def _tokens(self, prompts: Sequence[str], length: int) -> Any:
        options = {"padding": "max_length", "max_length": length, "truncation": True, "return_tensors": "pt"}
        return self.processor.tokenizer(list(prompts), **options).to(self.device)

    def _pixels(self, images: Sequence[Image]) -> Tensor:
        pixels = self.processor.image_processor(images=list(images), return_tensors="pt")["pixel_values"]
        return pixels.to(self.device, self.dtype)


class Owl(_Pretrained):
    """OWL-ViT or OWLv2 as the detector. It gives boxes and no masks."""

    default_threshold = 0.1

    def __init__(self, config: GroundingConfig, device: torch.device, dtype: torch.dtype) -> None:
        from transformers import AutoModelForZeroShotObjectDetection

        self._load(AutoModelForZeroShotObjectDetection, config, device, dtype)
        kind = self.model.config.model_type
        if kind not in ("owlvit", "owlv2"):
            raise ModelError(f"{config.model} is a {kind} model; the owl back end takes OWL-ViT or OWLv2")
        self.towers = getattr(self.model, kind)

    @torch.inference_mode()
    def ground(self, images: Sequence[Image], prompts: Sequence[Sequence[str]]) -> list[list[Detection]]:
        names = list(dict.fromkeys(chain(*prompts)))
        embedded = in_batches(self._embed, names, 128 if self.device.type == "cpu" else 4096)
        vectors = dict(zip(names, torch.cat(list(embedded)), strict=True))
        jobs = [
            (image, torch.stack([vectors[n] for n in own]))
            for image, own in zip(images, prompts, strict=True)
        ]
        batches = in_batches(self._detect, jobs, 2 if self.device.type == "cpu" else 64)
        found = torch.cat(list(batches)).cpu().split([len(own) for own in prompts])
        return [self._detections(image, own) for image, own in zip(images, found, strict=True)]

    def _embed(self, names: Sequence[str]) -> Tensor:
        tokens = self._tokens(names, self.model.config.text_config.max_position_embeddings)
        return self.towers.get_text_features(**tokens).pooler_output

    def _detect(self, jobs: Sequence[tuple[Image, Tensor]]) -> Tensor:
        """[prompts of all images, boxes, 5] on the device: each prompt's best boxes, and their scores."""
        grid = self.model.image_embedder(self._pixels([image for image, _ in jobs]))[0]
        patches = grid.flatten(1, 2)
        centre, size = self.model.box_predictor(patches, grid).float().chunk(2, dim=-1)
        corners = torch.cat([centre - size / 2, centre + size / 2], dim=-1)
        found = []
        for (_, queries), own, boxes in zip(jobs, patches, corners, strict=True):
            logits = self.model.class_predictor(own[None], queries[None])[0][0].float()
            scores, best = logits.T.sigmoid().topk(min(_BOXES_PER_PROMPT, len(logits)))
            found.append(torch.cat([boxes[best], scores[..., None]], dim=-1))
        return torch.cat(found)

    def _detections(self, image: Image, found: Tensor) -> list[Detection]:
        """The confident ones among an image's rows of `_detect`."""
        boxes, scores = found[..., :4], found[..., 4]
        if getattr(self.processor.image_processor, "do_pad", False):  # OWLv2 pads to a square
            boxes = boxes * max(image.size) / torch.tensor(image.size * 2)
        return [
            Detection(prompt, tuple(boxes[prompt, rank].tolist()), float(scores[prompt, rank]))
            for rank, prompt in (self.threshold < scores.T).nonzero().tolist()
        ]


class Sam3(_Pretrained):
    """SAM 3 as the detector. It gives a box and a mask for each object."""

    default_threshold = 0.5

    def __init__(self, config: GroundingConfig, device: torch.device, dtype: torch.dtype) -> None:
        from transformers import Sam3Model

        self._load(Sam3Model, config, device, dtype)

    @torch.inference_mode()
    def ground(self, images: Sequence[Image], prompts: Sequence[Sequence[str]]) -> list[list[Detection]]:
        found = []
        for image, own in zip(images, prompts, strict=True):
            vision = self.model.get_vision_features(pixel_values=self._pixels([image]))
            found.append(list(chain(*in_batches(partial(self._segment, vision), list(enumerate(own)), 8))))
        return found

    def _segment(self, vision: Any, prompts: Sequence[tuple[int, str]]) -> list[Detection]:
        """SAM 3 takes one concept a row, so the image's features are repeated, without a copy."""
        repeated = type(vision)(
            **{
                name: tuple(level.expand(len(prompts), *level.shape[1:]) for level in vision[name])
                for name in ("fpn_hidden_states", "fpn_position_encoding")
            }
        )
        tokens = self._tokens([name for _, name in prompts], 32)
        output = self.model(
            vision_embeds=repeated, input_ids=tokens["input_ids"], attention_mask=tokens["attention_mask"]
        )
        results = self.processor.post_process_instance_segmentation(output, threshold=self.threshold)
        return [
            Detection(
                prompt, tuple(box.tolist()), float(score), pil.fromarray((mask * 255).byte().cpu().numpy())
            )
            for (prompt, _), result in zip(prompts, results, strict=True)
            for score, box, mask in zip(result["scores"], result["boxes"], result["masks"], strict=True)
        ]

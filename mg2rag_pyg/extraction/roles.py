"""The four roles that models play. Every back end, built in or your own, subclasses one of these."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil, prod
from typing import Any, NamedTuple

import torch
from PIL.Image import Image
from torch import Tensor
from torch.nn.functional import normalize

from ..documents.chunking import Span, fit
from ..errors import ModelError

CONCEPT = "CONCEPT"
"""The label of a mention that is not a named entity: a species, an everyday object."""

TOPIC = -1
"""In place of a mention in a relation: whatever the document is about, as "she" or "it" stands for."""

Box = tuple[float, float, float, float]
"""(left, top, right, bottom) as shares of an image's width and height."""


class Mention(NamedTuple):
    start: int
    name: str
    label: str


class Relation(NamedTuple):
    """`head` and `tail` index `Parse.mentions`."""

    head: int
    predicate: str
    tail: int


class Parse(NamedTuple):
    """Offsets are in characters. `sentences` must cover all of the text but white space."""

    sentences: Sequence[Span]
    mentions: Sequence[Mention] = ()
    relations: Sequence[Relation] = ()


@dataclass(frozen=True)
class Detection:
    """Where the detector found `prompt`. `mask` is a mode-"L" image of any size."""

    prompt: int
    box: Box
    confidence: float
    mask: Image | None = None


class Model:
    """An index records `identity`, and refuses a model with another. Rename yours when it changes."""

    name: str = ""
    revision: str | None = None
    fingerprint: str | None = None

    @property
    def identity(self) -> dict[str, str | None]:
        name = self.name or type(self).__name__
        return {"name": name, "revision": self.revision, "fingerprint": self.fingerprint}


class Parser(Model, ABC):
    @abstractmethod
    def parse(self, texts: Sequence[str]) -> list[Parse]:
        """Each paragraph's sentences, entity mentions and relations."""


class Grounder(Model, ABC):
    @abstractmethod
    def ground(self, images: Sequence[Image], prompts: Sequence[Sequence[str]]) -> list[list[Detection]]:
        """Where each image shows its own prompts: confident detections only."""


def unit_rows(vectors: Any, count: int, model: Model) -> Tensor:
    """A model's output as `count` float32 unit vectors on the CPU."""
    rows = torch.as_tensor(vectors).detach().float().cpu()
    if rows.ndim != 2 or len(rows) != count or not rows.isfinite().all():
        name = model.identity["name"]
        raise ModelError(f"{name} must return {count} finite vectors; its result has shape {[*rows.shape]}")
    return normalize(rows, dim=1)


class TextEncoder(Model, ABC):
    """Embeds text for comparison with text. Only `encode` is required."""

    max_tokens: int = 512
    """The most that `encode` reads of one text, as `count_tokens` counts."""

    @abstractmethod
    def encode(self, texts: Sequence[str], query: bool = False) -> Any:
        """[texts, width], as a tensor or an array."""

    def count_tokens(self, texts: Sequence[str]) -> list[int]:
        return [-(-len(text.encode()) // 4) for text in texts]

    def embed(self, texts: Sequence[str], query: bool = False) -> Tensor:
        """Unit vectors. Each distinct text is encoded once; one too long, as the mean of its pieces."""
        row = {text: number for number, text in enumerate(dict.fromkeys(texts))}
        pieces = []
        for (text, number), size in zip(row.items(), self.count_tokens(list(row)), strict=True):
            spans = [((0, len(text)), size)]
            if size > self.max_tokens:
                spans = fit(text, [(0, len(text))], self.count_tokens, self.max_tokens)
            pieces += [(number, text[start:end], tokens) for (start, end), tokens in spans]
        owner, parts, sizes = zip(*pieces, strict=True)
        vectors = unit_rows(self.encode(parts, query), len(parts), self)
        weighted = vectors * torch.tensor(sizes).clamp(min=1)[:, None]
        total = torch.zeros(len(row), vectors.size(1)).index_add_(0, torch.tensor(owner), weighted)
        return normalize(total, dim=1)[[row[text] for text in texts]]

    def embed_passages(self, texts: Sequence[str], spans: Sequence[Sequence[Span]]) -> tuple[Tensor, Tensor]:
        """Unit vectors of the passages, and of all their sentences, which `spans` mark, in order."""
        sentences = [text[a:b] or text for text, own in zip(texts, spans, strict=True) for a, b in own]
        return self.embed(texts), self.embed(sentences)

    def embed_chunks(
        self, ids: Sequence[str], texts: Sequence[str], spans: Sequence[Sequence[Span]]
    ) -> tuple[Tensor, Tensor]:
        """`embed_passages`, for an encoder that needs to know the id of each passage's document."""
        return self.embed_passages(texts, spans)


class JointEncoder(TextEncoder):
    """Embeds text and images in one space. `encode` and `encode_images` are required."""

    windows: Sequence[Box] = ()
    """Parts of every image that are searched on their own, so that small objects are found."""

    @abstractmethod
    def encode_images(self, images: Sequence[Image]) -> Any:
        """[images, width], as a tensor or an array."""

    def embed_images(self, images: Sequence[Image]) -> Tensor:
        return unit_rows(self.encode_images(images), len(images), self)

    def encode_windows(self, images: Sequence[Image]) -> Any:
        """[images × (1 + windows), width]: each image, then its `windows`. Here they are cut out."""
        views = []
        for image in images:
            views.append(image)
            for left, top, right, bottom in self.windows:
                start = int(left * image.width), int(top * image.height)
                views.append(image.crop((*start, ceil(right * image.width), ceil(bottom * image.height))))
        return self.encode_images(views)

    def embed_windows(self, images: Sequence[Image]) -> Tensor:
        """The same as unit vectors [images, 1 + windows, width]."""
        shape = len(images), 1 + len(self.windows)
        return unit_rows(self.encode_windows(images), prod(shape), self).unflatten(0, shape)

    def presence(self, cosine: float) -> float:
        """The chance that a window shows a name from the text beside it, given their cosine.

        From one half up, the two are joined by a grounding edge. By default none are.
        """
        return 0.0

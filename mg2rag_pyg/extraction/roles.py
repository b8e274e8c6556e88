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
    """An entity's occurrence in a text: its offset in characters, its name, and a label such as "PERSON"."""

    start: int
    name: str
    label: str


class Relation(NamedTuple):
    """How two entities are related. `head` and `tail` are positions in `Parse.mentions`, or `TOPIC`."""

    head: int
    predicate: str
    tail: int


class Parse(NamedTuple):
    """What a `Parser` finds in one paragraph. Offsets are in characters.

    Args:
        sentences: (start, end) of each. Together they must cover all of the text but white space.
        mentions: Each occurrence of an entity.
        relations: The relations between those mentions.
    """

    sentences: Sequence[Span]
    mentions: Sequence[Mention] = ()
    relations: Sequence[Relation] = ()


@dataclass(frozen=True)
class Detection:
    """One object that a `Grounder` found in an image.

    Args:
        prompt: Which of the image's prompts it shows, as a position in their list.
        box: Where it is, in shares of the image's width and height.
        confidence: From 0 to 1.
        mask: Its pixels, as a mode-"L" image of any size that is stretched over the whole image.
    """

    prompt: int
    box: Box
    confidence: float
    mask: Image | None = None


class Model:
    """The base of every model that builds an index.

    An index records each model's `identity`, and refuses one with another. Rename yours when it changes.
    """

    name: str = ""
    revision: str | None = None
    fingerprint: str | None = None

    @property
    def identity(self) -> dict[str, str | None]:
        name = self.name or type(self).__name__
        return {"name": name, "revision": self.revision, "fingerprint": self.fingerprint}


class Parser(Model, ABC):
    """Finds the sentences, entities and relations of text. A subclass defines `parse`."""

    @abstractmethod
    def parse(self, texts: Sequence[str]) -> list[Parse]:
        """Each paragraph's sentences, entity mentions and relations."""


class Grounder(Model, ABC):
    """A detector: finds in images the things that words name. A subclass defines `ground`."""

    @abstractmethod
    def ground(self, images: Sequence[Image], prompts: Sequence[Sequence[str]]) -> list[list[Detection]]:
        """For each image, the confident detections of its prompts.

        Args:
            images: RGB images.
            prompts: For each image, the names to look for in it.
        """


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
        """A vector for each text: [texts, width], as a tensor or an array. They need not have unit length.

        Args:
            query: Whether the texts are questions, which some models embed differently from passages.
        """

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

    def embed_questions(self, texts: Sequence[str]) -> tuple[Tensor, Tensor | None]:
        """The questions' unit vectors and, if they cost nothing more, their parts' [texts, parts, width]."""
        return self.embed(texts, query=True), None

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
        """A vector for each image, in the space of `encode`: [images, width], as a tensor or an array."""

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
        """`encode_windows` as unit vectors [images, 1 + windows, width]."""
        shape = len(images), 1 + len(self.windows)
        return unit_rows(self.encode_windows(images), prod(shape), self).unflatten(0, shape)

    def presence(self, cosine: float) -> float:
        """The chance that a window shows a name from the text beside it, given their cosine.

        From one half up, the two are joined by a grounding edge. By default none are.
        """
        return 0.0

"""Models that need no download: words hash to vectors, and a picture is its colours' names."""

import re
import zlib

import numpy as np
from PIL import Image

from mg2rag_pyg.extraction import (
    Detection,
    Grounder,
    JointEncoder,
    Mention,
    Parse,
    Parser,
    Relation,
    TextEncoder,
)

COLOURS = {"red": (255, 0, 0), "green": (0, 255, 0), "blue": (0, 0, 255), "yellow": (255, 255, 0)}


def word_vector(word, width):
    return np.random.default_rng(zlib.crc32(word.encode())).standard_normal(width)


def bag_of_words(text, width):
    words = re.findall(r"\w+", text.lower())
    return sum((word_vector(word, width) * min(len(word), 4) for word in words), word_vector("", width) / 10)


def picture(left, right=None, size=(64, 48)):
    """One colour, or two side by side."""
    image = Image.new("RGB", size, COLOURS[left])
    image.paste(COLOURS[right or left], (size[0] // 2, 0, *size))
    return image


def pixels_of(image, colour):
    return np.abs(np.asarray(image).astype(int) - COLOURS[colour]).sum(2) < 90


class FakeParser(Parser):
    """Sentences end at stops. Capitalised runs and colours are entities, and neighbours are related."""

    def parse(self, texts):
        return [self.one(text) for text in texts]

    def one(self, text):
        sentences, mentions, relations = [], [], []
        for sentence in re.finditer(r"[^.?!]+[.?!]*|[.?!]+", text):
            sentences.append(sentence.span())
            names = re.finditer(rf"[A-Z]\w+(?: [A-Z]\w+)*|\b(?:{'|'.join(COLOURS)})\b", sentence[0])
            for number, name in enumerate(names):
                mentions.append(Mention(sentence.start() + name.start(), name[0], "PERSON"))
                if number:
                    relations.append(Relation(len(mentions) - 2, "with", len(mentions) - 1))
        return Parse(sentences, mentions, relations)


class FakeText(TextEncoder):
    max_tokens = 64

    def __init__(self, name="fake-text", width=96):
        self.name, self.width, self.seen = name, width, []

    def count_tokens(self, texts):
        return [len(text.split()) for text in texts]

    def encode(self, texts, query=False):
        self.seen += texts
        return np.stack([bag_of_words(text, self.width) for text in texts])


class FakeJoint(FakeText, JointEncoder):
    def __init__(self, name="fake-joint", width=64):
        super().__init__(name, width)

    def encode_images(self, images):
        self.seen += [image.size for image in images]
        blank = word_vector("blank", self.width) / 100
        return np.stack(
            [
                sum((pixels_of(i, c).mean() * word_vector(c, self.width) for c in COLOURS), blank)
                for i in images
            ]
        )


class WindowedJoint(FakeJoint):
    """Its windows are an image's quarters."""

    windows = tuple((x, y, x + 0.5, y + 0.5) for y in (0, 0.5) for x in (0, 0.5))

    def presence(self, cosine):
        return float(cosine > 0.3)


class FakeGrounder(Grounder):
    """Finds the colour that a prompt names."""

    def ground(self, images, prompts):
        return [list(self.one(image, own)) for image, own in zip(images, prompts, strict=True)]

    def one(self, image, prompts):
        for number, prompt in enumerate(prompts):
            for colour in COLOURS:
                if colour in prompt.lower() and (mask := pixels_of(image, colour)).any():
                    y, x = np.nonzero(mask)
                    box = np.array([x.min(), y.min(), x.max() + 1, y.max() + 1]) / (image.size * 2)
                    yield Detection(number, tuple(box.tolist()), 0.5 + mask.mean() / 2)


def fake_models():
    """Keyword arguments for `Index.build` and `Index.open`."""
    return {"parser": FakeParser(), "text": FakeText(), "joint": FakeJoint(), "grounding": FakeGrounder()}

"""The prompt, and the evidence that fits into it."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from string import ascii_uppercase

from ..documents import ImageSource, Query
from ..errors import InputError
from ..extraction.schema import WHOLE_PAGE
from ..retrieval.hits import Hit, ImageMatch, Results, Step
from .generator import Generator

BUDGET = 6000
MAX_IMAGES = 3
_SHORTEST_EXCERPT = 80


def prompt_text(question: str, passages: Sequence[str] = (), choices: Sequence[str] = ()) -> str:
    """The text that an answer model reads. Training scores answers under the same words.

    `passages` come best first and are written best last: a small model heeds what is near the question.
    """
    context = "".join(f"{passage}\n\n" for passage in reversed(passages))
    if choices:
        options = "".join(
            f"{letter}. {choice}\n" for letter, choice in zip(ascii_uppercase, choices, strict=False)
        )
        return f"{context}Question: {question}\nChoices:\n{options}Answer with the letter."
    return f"{context}Question: {question}\nAnswer with a few words only."


@dataclass(frozen=True)
class Prompt:
    """All that a model is given. `passages` are hits cut down to the text, image and chain that it gets."""

    text: str
    passages: tuple[Hit, ...]
    images: tuple[ImageSource, ...]


def build_prompt(
    results: Results,
    generator: Generator,
    budget: int,
    max_images: int,
    chains: bool,
    choices: Sequence[str],
) -> Prompt:
    """Take hits in rank order while they fit both `budget` characters and the model's context.

    The first that does not fit is cut around its matching sentence, and ends the list. The query's photo
    and one image of each passage go along, up to `max_images` in all.
    """
    query = results.query
    if not generator.vision or not max_images:
        query, max_images = replace(query, image=None), 0
    bare = prompt = _compose(query, [], choices)
    if not generator.fits(bare.text, len(bare.images)):
        raise InputError(f"the question ({len(query.text):,} characters) is too long for the answer model")

    def extended(hit: Hit, length: int) -> Prompt | None:
        longer = _compose(query, [*prompt.passages, _excerpt(hit, length)], choices)
        fits = len(longer.text) - len(bare.text) <= budget and generator.fits(longer.text, len(longer.images))
        return longer if fits else None

    for hit in results:
        unseen = tuple(image for image in _worth_showing(hit) if image.path not in prompt.images)
        room = len(prompt.images) < max_images
        hit = replace(hit, images=unseen[:1] if room else (), chain=tuple(hit.chain) if chains else ())
        if whole := extended(hit, len(hit.text)):
            prompt = whole
            continue
        lengths = range(_SHORTEST_EXCERPT, min(len(hit.text), budget))
        fitting = bisect_left(lengths, True, key=lambda length: extended(hit, length) is None)
        return (fitting and extended(hit, lengths[fitting - 1])) or prompt
    return prompt


def _worth_showing(hit: Hit) -> Sequence[ImageMatch]:
    """The picture of the hit's page if there is one, since it holds the page's figures; else its images."""
    images = [image for image in hit.images if image.path.exists()]  # a later commit may have removed one
    pages = [image for image in images if WHOLE_PAGE.fullmatch(image.name)]
    return [image for image in pages if image.name == f"page {hit.position.page}"] or pages or images


def _compose(query: Query, passages: Sequence[Hit], choices: Sequence[str]) -> Prompt:
    images = [] if query.image is None else [query.image]
    blocks = []
    for hit in passages:
        lines = [hit.title, hit.text] if hit.title else [hit.text]
        for image in hit.images:
            images.append(image.path)
            lines.append(f"(Image {len(images)} belongs to this passage.)")
        if len(steps := _chain_words(hit.chain, passages)) > 1:
            lines.append(f"(Found via: {' -> '.join(steps)})")
        blocks.append("\n".join(lines))
    if query.image is not None and len(images) > 1:
        blocks.insert(0, "The question is about image 1.")
    return Prompt(prompt_text(query.text, blocks, choices), tuple(passages), tuple(images))


def _chain_words(chain: Sequence[Step], passages: Sequence[Hit]) -> list[str]:
    """A chain's steps. A sentence is quoted whole, unless the model reads it in one of the `passages`."""
    words = []
    for step in chain:
        if step.kind != "sentence":
            words.append(f"({step.relation}) {step.label}" if step.relation else step.label)
        elif not any(step.label in " ".join(passage.text.split()) for passage in passages):
            words.append(f'"{step.label}"')
    return list(dict.fromkeys(words))


def _excerpt(hit: Hit, length: int) -> Hit:
    """`hit` with the earliest `length` characters of its text that keep its matching sentence."""
    if length >= len(hit.text):
        return hit
    first, last = hit.sentence
    start = min(first, max(0, last - length))
    offset = hit.position.start + start
    return replace(
        hit,
        text=hit.text[start : start + length],
        sentence=(first - start, min(last - start, length)),
        position=replace(hit.position, start=offset, end=offset + length),
    )

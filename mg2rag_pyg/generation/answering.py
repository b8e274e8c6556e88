"""Answer a question from its hits."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

from ..documents import ImageSource, Query
from ..documents.images import load_image
from ..errors import InputError
from ..retrieval.hits import Hit, Results
from .generator import IMAGE_SIDE, GeneratorLike, Truncated, final_answer, load_generator
from .prompt import BUDGET, MAX_IMAGES, build_prompt

NOTHING_FOUND = "Nothing was found to answer this from."
_OPTIONS = ("budget", "max_images", "chains", "choices")


@dataclass(frozen=True)
class Answer:
    """A model's answer, and exactly what it saw."""

    text: str
    query: Query
    prompt: str = field(repr=False)
    """The user message, before the model's chat template."""
    passages: tuple[Hit, ...] = field(repr=False)
    """The hits in the prompt, each cut down to the text, image and chain that the model got."""
    images: tuple[ImageSource, ...] = field(repr=False)
    """In the order sent: the query's photo, then the passages' images."""
    results: Results = field(repr=False)
    """Every hit, whether or not it fitted."""
    reply: str = field(default="", repr=False)
    """What the model wrote, with its reasoning. Empty if nothing was found, so that no model was asked."""
    truncated: bool = False
    """Whether a local model was stopped at `max_tokens`. From a server, that is an error."""

    def __str__(self) -> str:
        return self.text

    def _repr_html_(self) -> str:
        from ..display.page import embed

        return embed(self)


def answer(
    results: Results,
    generator: GeneratorLike = None,
    *,
    budget: int = BUDGET,
    max_images: int = MAX_IMAGES,
    chains: bool = True,
    choices: Sequence[str] = (),
) -> Answer:
    """Answer `results.query` from at most `budget` characters of passages and `max_images` images.

    With no hits, the answer is `NOTHING_FOUND`, and no model is loaded or called. To ask the model without
    passages on purpose, set `budget` to 0. With `choices`, it is asked for the letter of one of them.
    """
    check_options({"budget": budget, "max_images": max_images})
    if not results.query.text.strip():
        raise InputError("an answer needs a question in words")
    if not needs_model(results, budget):
        return Answer(NOTHING_FOUND, results.query, "", (), (), results)
    generator = load_generator(generator)
    prompt = build_prompt(results, generator, budget, max_images, chains, choices)
    if budget and not prompt.passages:
        raise InputError(f"no passage fits the budget of {budget:,} characters and the model's context")
    reply = generator.generate(prompt.text, [load_image(image, IMAGE_SIDE) for image in prompt.images])
    text, truncated = final_answer(reply), isinstance(reply, Truncated)
    return Answer(text, results.query, prompt.text, prompt.passages, prompt.images, results, reply, truncated)


def needs_model(results: Results, budget: int | None = None) -> bool:
    """Whether `answer` would call a model. Ask it before loading one. A `budget` of None is the default."""
    return bool(results.query.text.strip()) and (bool(results) or budget == 0)


def check_options(options: Mapping[str, Any]) -> None:
    """Refuse keywords that `answer` would refuse. Call it before a search or a model's load."""
    for name, value in options.items():
        if name not in _OPTIONS:
            raise InputError(f"unknown option {name!r}; those of an answer are {', '.join(_OPTIONS)}")
        if name in ("budget", "max_images") and not (isinstance(value, Integral) and int(value) >= 0):
            raise InputError(f"{name} must be a whole number that is not negative, not {value!r}")

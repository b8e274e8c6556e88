"""Answer a question from its hits."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from ..documents import ImageSource, Query
from ..documents.images import load_image
from ..retrieval.hits import Hit, Results
from .generator import IMAGE_SIDE, GeneratorLike, load_generator
from .prompt import BUDGET, MAX_IMAGES, build_prompt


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

    With `choices`, the model is asked for the letter of one of them.
    """
    generator = load_generator(generator)
    prompt = build_prompt(results, generator, budget, max_images, chains, choices)
    text = generator(prompt.text, [load_image(image, IMAGE_SIDE) for image in prompt.images])
    return Answer(text, results.query, prompt.text, prompt.passages, prompt.images, results)

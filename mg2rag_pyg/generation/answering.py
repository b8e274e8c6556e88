"""Answer a question from its hits."""

from dataclasses import dataclass, field

from ..documents import ImageSource, Query
from ..errors import ModelError
from ..retrieval.hits import Hit, Results
from .generator import Generator, GeneratorLike, load_generator
from .prompt import BUDGET, MAX_IMAGES, Prompt, build_prompt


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
) -> Answer:
    """Answer `results.query` from at most `budget` characters of passages and `max_images` images."""
    generator = load_generator(generator)
    prompt = build_prompt(results, generator, budget=budget, max_images=max_images, chains=chains)
    text = complete(prompt, generator)
    return Answer(text, results.query, prompt.text, prompt.passages, prompt.images, results)


def complete(prompt: Prompt, generator: Generator) -> str:
    """The model's reply. An empty one is a failure, not an answer."""
    from ..documents.images import load_image

    text = generator(prompt.text, [load_image(image) for image in prompt.images])
    if not isinstance(text, str) or not text.strip():
        raise ModelError(f"the answer model returned {text!r} instead of an answer")
    return text.strip()

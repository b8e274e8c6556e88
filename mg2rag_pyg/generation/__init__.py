"""From hits to an answer: the prompt, and the models that read it."""

from .answering import NOTHING_FOUND, Answer, answer, check_options, needs_model
from .generator import DEFAULT_MODEL, Generator, load_generator
from .prompt import prompt_text

__all__ = [
    "DEFAULT_MODEL",
    "NOTHING_FOUND",
    "Answer",
    "Generator",
    "answer",
    "check_options",
    "load_generator",
    "needs_model",
    "prompt_text",
]

"""From hits to an answer: the prompt, and the models that read it."""

from .answering import Answer, answer
from .generator import DEFAULT_MODEL, Generator, load_generator
from .prompt import prompt_text

__all__ = ["DEFAULT_MODEL", "Answer", "Generator", "answer", "load_generator", "prompt_text"]

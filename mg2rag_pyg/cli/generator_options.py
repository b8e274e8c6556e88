"""The options that choose an answer model, shared by `ask` and `eval --answers`."""

import argparse
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ..generation import Generator


def add_generator(parser: argparse.ArgumentParser) -> None:
    """The parser needs `add_runtime` too."""
    option = parser.add_argument_group("answer model").add_argument
    option("--model", help="a transformers model or folder (default: SmolVLM-256M), or one on --server")
    option("--server", metavar="URL", help="an OpenAI-compatible server; its key goes in MG2RAG_API_KEY")
    option("--max-tokens", type=int, metavar="N", help="longest reply (default: 64; 1024 on a server)")
    option("--budget", type=int, metavar="N", help="most characters of passages in a prompt (default: 6000)")
    option("--max-images", type=int, metavar="N", help="most images in a prompt (default: 3)")
    option("--no-chains", action="store_true", help="leave the evidence chains out of the prompt")
    option("--timeout", type=float, metavar="SECONDS", help="for one call to the server (default: 120)")
    option("--retries", type=int, metavar="N", help="after a failed call to the server (default: 2)")
    option("--concurrency", type=int, metavar="N", help="calls to the server at once (default: 4)")


def generator_from(args: argparse.Namespace) -> Callable[[], "Generator"]:
    """Check the options at once, and return the function that loads the model."""
    from ..generation import check_options
    from ..generation.generator import generator_loader

    check_options(prompt_options(args))
    options = _given(args, "server", "max_tokens", "timeout", "retries", "concurrency")
    return generator_loader(
        args.model, device=args.device, trust_remote_code=args.trust_remote_code, **options
    )


def prompt_options(args: argparse.Namespace) -> dict[str, Any]:
    """Keyword arguments for `answer`, `Index.ask` and `score_answers`."""
    return {"chains": not args.no_chains, **_given(args, "budget", "max_images")}


def _given(args: argparse.Namespace, *names: str) -> dict[str, Any]:
    return {name: getattr(args, name) for name in names if getattr(args, name) is not None}

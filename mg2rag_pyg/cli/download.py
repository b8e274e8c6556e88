"""Download the models, so that no later command needs the network."""

import argparse
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec

from ..errors import MG2RAGError, ModelError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    option = parser.add_argument
    option("--config", default="default", metavar="FILE", help="the index's models, as for `mg2rag index`")
    option("--model", help="the answer model (default: SmolVLM-256M)")
    option("--trust-remote-code", action="store_true", help="let the models run code from their repositories")


def run(args: argparse.Namespace) -> None:
    """Each model is loaded once on the CPU. That fetches just the files that it needs, and checks them."""
    faults = []
    for use, name, load in _models(args):
        print(f"{use}: {name}", flush=True)
        try:
            load()
        except MG2RAGError as error:  # a gated model does not keep the others from downloading
            faults.append(str(error))
    if faults:
        raise ModelError("; ".join(faults))


def _models(args: argparse.Namespace) -> Iterator[tuple[str, str, Callable[[], object]]]:
    """Each model's use, its name, and a function that loads it."""
    import torch

    from ..extraction.config import load_config
    from ..extraction.models import ROLES, Models
    from ..extraction.runtime import pretrained
    from ..generation import DEFAULT_MODEL, load_generator

    config, trust = load_config(args.config), args.trust_remote_code
    for role in ROLES:
        if settings := getattr(config, role):
            yield role, settings.model, partial(getattr, Models(config, torch.device("cpu"), trust), role)

    answers = args.model or DEFAULT_MODEL
    yield "answers", answers, partial(load_generator, answers, device="cpu", trust_remote_code=trust)

    from sentence_transformers import CrossEncoder

    from ..retrieval.settings import RerankSettings

    reranker = RerankSettings().model
    yield "reranker", reranker, partial(pretrained, CrossEncoder, reranker, device="cpu")

    if find_spec("lightning"):  # the `train` extra
        from ..training.config import DEFAULT_GENERATOR
        from ..training.reader import Reader

        yield "training", DEFAULT_GENERATOR, partial(Reader, DEFAULT_GENERATOR)

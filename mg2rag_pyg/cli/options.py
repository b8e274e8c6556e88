"""Options that several subcommands share."""

import argparse
from typing import Any

from ..errors import InputError


def add_runtime(parser: argparse.ArgumentParser) -> None:
    """`--device` and `--trust-remote-code`, as `Index.open` and `Index.build` take them."""
    parser.add_argument("--device", default="auto", help="auto (default), cpu, cuda or cuda:N")
    parser.add_argument(
        "--trust-remote-code", action="store_true", help="let the models run code from their repositories"
    )


def add_retriever(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--retriever",
        default="mg2rag",
        metavar="R",
        help="mg2rag (default), paper, dense, bm25, hybrid, dualg, a YAML file or a checkpoint folder",
    )


def parse_setting(text: str) -> tuple[str, Any]:
    """One NAME=VALUE of `--set`."""
    import yaml

    name, _, value = text.partition("=")
    try:
        if name and value:
            return name, yaml.safe_load(value)
    except yaml.YAMLError:
        pass
    raise InputError(f"--set takes NAME=VALUE, not {text!r}")

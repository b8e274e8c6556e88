"""The `mg2rag` command. Each subcommand is a module with `add_arguments(parser)` and `run(args)`.

Those modules import the rest of the package inside `run`, so that `--help` is instant.
"""

import argparse
import gc
import io
import os
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module

from ..errors import MG2RAGError

COMMANDS = ("demo", "index", "search", "ask", "remove", "info", "eval", "train", "download")

_QUIET = {
    "HF_HUB_VERBOSITY": "error",
    "TOKENIZERS_PARALLELISM": "false",
    "TRANSFORMERS_VERBOSITY": "error",
}


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="mg2rag", description="Multimodal graph retrieval for RAG.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name in COMMANDS:
        module = import_module(f"{__name__}.{name}")
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(command)
        command.set_defaults(command=module.run)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a pipe on Windows cannot encode every hit
        sys.stdout.reconfigure(errors="backslashreplace")
    args = parser.parse_args(argv)
    for name, value in _QUIET.items():
        os.environ.setdefault(name, value)
    if argv is None:  # our own process: frequent collections slow the libraries' imports
        gc.set_threshold(200_000)
    try:
        with warnings.catch_warnings(action="ignore", category=FutureWarning):  # meant for developers
            args.command(args)
    except BrokenPipeError:
        return 141
    except (MG2RAGError, OSError) as error:
        print(f"mg2rag: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0

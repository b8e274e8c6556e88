"""Options that several subcommands share."""

import argparse
import json
import re
from contextlib import suppress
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


def add_filters(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--where",
        action="append",
        metavar="NAME=VALUE",
        help="only documents with this metadata; also !=, <, <=, >, >= (in quotes) and NAME=FIRST..LAST",
    )
    parser.add_argument("--id", action="append", dest="ids", metavar="ID", help="only these documents")


def filters_from(args: argparse.Namespace) -> dict[str, Any]:
    """`where` and `ids` for `Index.search`. A repeated `NAME=` is a choice; the rest must all hold."""
    where: dict[str, dict[str, list[Any]]] = {}
    for condition in args.where or ():
        parts = re.fullmatch(r"\s*(.+?)\s*(==|!=|<=|>=|=|<|>)\s*(.*?)\s*", condition, re.DOTALL)
        if not parts:
            raise InputError(
                f"--where takes NAME=VALUE or a comparison such as 'year>=2020', not {condition!r}"
            )
        name, operator, value = parts[1], parts[2].replace("==", "="), parts[3]
        comparisons = [(operator, _values(value))]
        if operator == "=" and (ends := re.fullmatch(r"(-?\d[^ ]*)\.\.(-?\d[^ ]*)", value)):
            comparisons = [(">=", [ends[1]]), ("<=", [ends[2]])]
        for operator, values in comparisons:
            where.setdefault(name, {}).setdefault(operator, []).extend(values)
    return {"where": where or None, "ids": args.ids}


def _values(text: str) -> list[Any]:
    """The text, which also matches the number that it spells, and any JSON string, list, object or null."""
    with suppress(ValueError):
        if not isinstance(parsed := json.loads(text), int | float):
            return [text, *parsed] if isinstance(parsed, list) else [text, parsed]
    return [text]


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

"""Remove documents from an index, by id or by source file."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("index", metavar="INDEX")
    parser.add_argument(
        "ids", nargs="+", metavar="NAME", help="an id, a file, or a folder with a / at its end"
    )


def run(args: argparse.Namespace) -> None:
    from ..index import Index

    index = Index.open(args.index, device="cpu")
    removed = index.remove(args.ids).removed
    print(f"{args.index}: {len(index):,} documents ({removed:,} removed)")

"""Create an index from files and folders, or update one."""

import argparse
import os
import sys
from itertools import chain

from ..errors import InputError
from .options import add_runtime


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("sources", nargs="+", metavar="SOURCE", help="a file or a folder")
    parser.add_argument("--out", required=True, metavar="INDEX", help="the index's folder")
    parser.add_argument(
        "--config", metavar="FILE", help="a YAML file, or the preset default, strong or paper"
    )
    parser.add_argument("--prune", action="store_true", help="remove the documents that are in no SOURCE")
    parser.add_argument("--strict", action="store_true", help="stop at an unreadable file, not skip it")
    parser.add_argument("--engine", choices=("local", "ray"), default="local", help="where the models run")
    add_runtime(parser)


def run(args: argparse.Namespace) -> None:
    # Before torch loads. Threads that spin as they wait are several times slower beside other work.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    from ..documents.files import read_documents

    skipped: list[str] = []

    def skip(source: str, reason: str) -> None:
        from ..display.terminal import printable

        skipped.append(source)
        print(printable(f"skipped {source}: {reason}"), file=sys.stderr)

    def gone(source: str) -> bool:
        """A file that could not be read this time still has its documents."""
        return not any(source == name or (name.endswith("/") and source.startswith(name)) for name in skipped)

    documents = read_documents(args.sources, strict=args.strict, on_skip=skip)
    if args.prune:  # an unmounted drive looks like an empty folder
        if (first := next(documents, None)) is None:
            raise InputError("no SOURCE holds a readable document, so nothing is pruned")
        documents = chain([first], documents)
    from ..index import Index

    index = Index.build(
        documents,
        args.out,
        config=args.config,
        device=args.device,
        trust_remote_code=args.trust_remote_code,
        prune=args.prune and gone,
        engine=args.engine,
    )
    counts = {**vars(index.changes), "skipped": len(skipped)}
    summary = ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)
    print(f"{args.out}: {len(index):,} documents ({summary or 'no change'})")

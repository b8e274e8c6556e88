"""Create an index from files and folders, or update one."""

import argparse
import os
import sys

from .options import add_runtime


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("sources", nargs="+", metavar="SOURCE", help="a file or a folder")
    parser.add_argument("--out", required=True, metavar="INDEX", help="the index's folder")
    parser.add_argument(
        "--config", metavar="FILE", help="a YAML file, or the preset default, strong or paper"
    )
    parser.add_argument("--prune", action="store_true", help="remove the files that are gone from a SOURCE")
    parser.add_argument("--replace", action="store_true", help="let a file take over another file's ids")
    parser.add_argument("--prefix-ids", action="store_true", help="make a record's id <its file>#<id>")
    parser.add_argument("--strict", action="store_true", help="stop at an unreadable file, not skip it")
    parser.add_argument("--engine", choices=("local", "ray"), default="local", help="where the models run")
    add_runtime(parser)


def run(args: argparse.Namespace) -> None:
    # Before torch loads. Threads that spin as they wait are several times slower beside other work.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    from ..documents.files import read_documents

    skipped: list[str] = []

    def skip(source: str, reason: str) -> None:
        from ..display.wording import printable

        skipped.append(source)
        print(printable(f"skipped {source}: {reason}"), file=sys.stderr)

    documents = read_documents(args.sources, strict=args.strict, prefix_ids=args.prefix_ids, on_skip=skip)
    from ..index import Index

    index = Index.build(
        documents,
        args.out,
        config=args.config,
        device=args.device,
        trust_remote_code=args.trust_remote_code,
        prune=args.prune,
        replace=args.replace,
        engine=args.engine,
    )
    counts = {**vars(index.changes), "skipped": len(skipped)}
    summary = ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)
    print(f"{args.out}: {len(index):,} documents ({summary or 'no change'})")

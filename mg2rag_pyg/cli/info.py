"""Show what an index holds and which models built it."""

import argparse
import json
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("index", metavar="INDEX")
    parser.add_argument("--json", action="store_true", help="print JSON, not YAML")
    parser.add_argument("--ids", action="store_true", help="list the documents' ids too")


def run(args: argparse.Namespace) -> None:
    import yaml

    from ..errors import StorageError
    from ..storage.snapshot import read_snapshot

    snapshot = read_snapshot(Path(args.index).expanduser())
    info = snapshot.info() | ({"ids": snapshot.rows["id"].to_pylist()} if args.ids else {})
    print(
        json.dumps(info, indent=2)
        if args.json
        else yaml.safe_dump(info, sort_keys=False, allow_unicode=True).rstrip()
    )
    if damaged := snapshot.damaged_images():
        raise StorageError(
            f"{damaged[0]} is missing, truncated or corrupt ({len(damaged):,} of the index's images in all): "
            "index the documents again to restore them"
        )

"""Show what an index holds and which models built it."""

import argparse
import json
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("index", metavar="INDEX")
    parser.add_argument("--json", action="store_true", help="print JSON, not YAML")
    parser.add_argument("--ids", action="store_true", help="list the documents' ids too")
    parser.add_argument("--entity", metavar="NAME", help="show this entity's relations and chunks instead")
    parser.add_argument("--graphml", type=Path, metavar="FILE", help="also write the graph as GraphML")


def run(args: argparse.Namespace) -> None:
    import yaml

    from ..errors import InputError, StorageError
    from ..graph import write_graphml
    from ..graph.entities import find_entity
    from ..retrieval.prepare import prepare
    from ..storage.merge import merged
    from ..storage.snapshot import read_snapshot

    if args.graphml and not args.graphml.parent.is_dir():
        raise InputError(f"cannot write {args.graphml}: there is no folder {args.graphml.parent}")
    snapshot = merged(read_snapshot(Path(args.index).expanduser(), recheck=True), prepare)
    if args.entity is None:
        info = snapshot.info() | ({"ids": snapshot.rows["id"].to_pylist()} if args.ids else {})
    else:
        entity = find_entity(snapshot.graph, snapshot.rows, args.entity)
        relations = [relation._asdict() for relation in entity.relations]
        chunks = [chunk._asdict() | {"role": chunk.role.name.lower()} for chunk in entity.chunks]
        info = {"name": entity.name, "node": entity.node, "relations": relations, "chunks": chunks}
    if args.graphml:
        write_graphml(snapshot.graph, args.graphml)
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

"""Search an index by text, photo or both."""

import argparse
import json
import shlex
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..errors import InputError, MG2RAGError
from .options import add_filters, add_retriever, add_runtime, filters_from


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("index", metavar="INDEX")
    parser.add_argument("text", nargs="?", metavar="TEXT", help="with no query, a terminal prompts for many")
    parser.add_argument("--image", metavar="FILE", help="a photo to search with")
    parser.add_argument("--queries", metavar="FILE", help="a JSONL or CSV file of queries")
    parser.add_argument("-k", type=int, default=10, metavar="N", help="hits for each query (default: 10)")
    add_retriever(parser)
    parser.add_argument("--group", action="store_true", help="only the best chunk of each document")
    add_filters(parser)
    parser.add_argument("--no-fold", action="store_true", help="list each copy of a passage as a hit")
    parser.add_argument("--json", action="store_true", help="print JSON, one line a query")
    parser.add_argument("--html", type=Path, metavar="FILE", help="also write a page that shows the evidence")
    parser.add_argument("--run", type=Path, metavar="FILE", help="write a TREC run of document ids")
    add_runtime(parser)


def run(args: argparse.Namespace) -> None:
    from ..documents import Query
    from ..documents.records import read_queries

    single = args.text is not None or args.image is not None
    if args.queries and (single or args.html):
        raise InputError("--queries cannot be combined with TEXT, --image or --html")
    if not (single or args.queries) and (args.run or not sys.stdin.isatty()):
        raise InputError("the query is empty: give TEXT, --image or --queries")
    for path in filter(None, (args.run, args.html)):
        if not path.parent.is_dir():
            raise InputError(f"cannot write {path}: there is no folder {path.parent}")
        if args.queries and path.exists() and path.samefile(args.queries):
            raise InputError(f"{path} is the file of queries, so it is not overwritten")
    queries = (
        read_queries(args.queries) if args.queries else [Query(args.text, args.image)] if single else None
    )
    options = {
        "retriever": args.retriever,
        "fold": not args.no_fold,
        "group": args.group or bool(args.run),
        **filters_from(args),
    }

    from ..index import Index

    index = Index.open(args.index, device=args.device, trust_remote_code=args.trust_remote_code)
    if queries is None:
        _converse(index, options, args)
    else:
        _search(index, queries, options, args)


def _search(index: Any, queries: list[Any], options: dict[str, Any], args: argparse.Namespace) -> None:
    from tqdm import tqdm

    from ..display import format_results, to_json
    from ..display.wording import printable
    from ..retrieval.trec import write_run

    found = []
    with tqdm(total=len(queries), unit=" queries", disable=not args.queries) as bar:
        for start in range(0, len(queries), 128):
            found += index.search(queries[start : start + 128], args.k, **options)
            bar.update(len(found) - bar.n)
    if args.run:
        write_run(args.run, found, Path(args.retriever).stem)
    if args.html:
        from ..display.page import render

        args.html.write_text(render(found[0]), "utf-8")
    for results in found if args.json or not args.run else ():
        if args.queries and not args.json:
            print(printable(f"\n# {results.query.id} {results.query.text}"))
        print(json.dumps(to_json(results)) if args.json else format_results(results))


def _converse(index: Any, options: dict[str, Any], args: argparse.Namespace) -> None:
    from ..documents import Query

    with suppress(ImportError):
        import readline  # noqa: F401  (line editing and history for `input`)
    index.retriever(args.retriever)
    print(f"{len(index):,} documents. Type a question, or @photo.jpg with or without one. Ctrl-D ends.")
    while True:
        try:
            line = input("\n> ").strip()
            image = None
            if line.startswith("@"):
                words = shlex.shlex(line[1:], posix=True)
                words.whitespace_split, words.commenters = True, ""
                image, line = Path(words.get_token() or "").expanduser(), words.instream.read()  # type: ignore[call-arg]
            if line or image:
                _search(index, [Query(line, image)], options, args)
        except (MG2RAGError, ValueError) as error:
            print(f"mg2rag: {error}", file=sys.stderr)
        except EOFError:
            print()
            return

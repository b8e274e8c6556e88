"""Answer a question from an index, and show the evidence that the model saw."""

import argparse
import json
import sys
from pathlib import Path

from .generator_options import add_generator, generator_from, prompt_options
from .options import add_filters, add_retriever, add_runtime, filters_from


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("index", type=Path, metavar="INDEX")
    parser.add_argument("text", metavar="TEXT", help="the question")
    parser.add_argument("--image", type=Path, metavar="FILE", help="a photo that the question is about")
    parser.add_argument("-k", type=int, default=5, metavar="N", help="passages to retrieve (default: 5)")
    add_retriever(parser)
    add_filters(parser)
    parser.add_argument("--json", action="store_true", help="print the answer, prompt and evidence as JSON")
    parser.add_argument("--html", type=Path, metavar="FILE", help="also write a page that shows the evidence")
    add_runtime(parser)
    add_generator(parser)


def run(args: argparse.Namespace) -> None:
    from ..display import format_answer, to_json
    from ..display.page import render
    from ..documents import Query
    from ..generation import answer, needs_model
    from ..index import Index

    load = generator_from(args)
    index = Index.open(args.index, device=args.device, trust_remote_code=args.trust_remote_code)
    # Search first, so that a bad query is refused before the answer model is downloaded.
    results = index.search(
        Query(args.text, args.image), args.k, retriever=args.retriever, **filters_from(args)
    )
    reply = answer(results, load() if needs_model(results, args.budget) else None, **prompt_options(args))
    if reply.truncated:
        print("mg2rag: the answer is cut off; raise --max-tokens", file=sys.stderr)
    print(json.dumps(to_json(reply), indent=2) if args.json else format_answer(reply))
    if args.html:
        args.html.write_text(render(reply), encoding="utf-8")

"""Compare retrievers on a benchmark, beside dense search."""

import argparse

from ..errors import InputError
from .generator_options import add_generator, generator_from, prompt_options
from .options import add_runtime, parse_setting


def add_arguments(parser: argparse.ArgumentParser) -> None:
    option = parser.add_argument
    option("dataset", metavar="DATASET", help="a folder in BEIR's layout, or of a benchmark's native files")
    option("--index", required=True, help="the index's folder; built if it is missing")
    option("--split", default="test", help="default: test")
    option(
        "--retriever",
        action="append",
        metavar="R",
        help="a name, preset, YAML file or checkpoint; repeatable",
    )
    option(
        "--set", nargs="+", action="extend", default=[], metavar="NAME=VALUE", help="change their settings"
    )
    option("--out", metavar="DIR", help="for the tables, JSON, TREC runs, per-query results and plot")
    option("--wandb", metavar="PROJECT", help="log to Weights & Biases")
    option("-k", nargs="+", type=int, action="extend", help="cut-offs (default: 1 2 5 10)")
    option("--limit", type=int, metavar="N", help="draw N questions")
    option("--kb-size", type=int, metavar="N", help="cut the corpus to N documents, keeping the gold ones")
    option("--seed", type=int, default=0, metavar="N", help="for those draws and the statistics (default: 0)")
    option("--format", help="the dataset's, if its files' names do not tell")
    option("--config", metavar="FILE", help="the models, if the index has to be built")
    option("--answers", action="store_true", help="also score a model's answers, beside no retrieval")
    add_runtime(parser)
    add_generator(parser)


def run(args: argparse.Namespace) -> None:
    from ..evaluation import load_dataset

    overrides = dict(map(parse_setting, args.set))
    if (args.model or args.server) and not args.answers:
        raise InputError("--model and --server choose the answer model: add --answers")
    dataset = load_dataset(
        args.dataset, args.split, format=args.format, kb_size=args.kb_size, limit=args.limit, seed=args.seed
    )
    from ..evaluation.compare import KS, evaluate
    from ..evaluation.tables import summary

    report = evaluate(
        args.index,
        dataset,
        args.retriever or ["mg2rag"],
        overrides=overrides,
        ks=args.k or KS,
        out=args.out,
        wandb=args.wandb,
        generator=generator_from(args) if args.answers else None,
        answer_options=prompt_options(args),
        seed=args.seed,
        config=args.config,
        device=args.device,
        trust_remote_code=args.trust_remote_code,
    )
    print(summary(report))

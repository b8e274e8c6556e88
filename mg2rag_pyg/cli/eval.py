"""Compare retrievers on a benchmark, beside dense search."""

import argparse

from ..errors import InputError
from .generator_options import add_generator, generator_from, prompt_options
from .options import add_runtime, parse_setting


def add_arguments(parser: argparse.ArgumentParser) -> None:
    option = parser.add_argument
    option("dataset", metavar="DATASET", help="a benchmark's folder, or one of documents/ and queries")
    option("--index", required=True, help="the index's folder; built if it is missing")
    option("--split", default="test", help="default: test")
    option(
        "--retriever",
        action="append",
        metavar="R",
        help="a name, preset, YAML file, checkpoint, TREC run or other index; repeatable",
    )
    option(
        "--set", nargs="+", action="extend", default=[], metavar="NAME=VALUE", help="change their settings"
    )
    option("--baseline", action="append", default=[], metavar="LABEL", help="count this row as a baseline")
    option("--out", metavar="DIR", help="for the tables, JSON, TREC runs, per-query results and plot")
    option("--wandb", metavar="PROJECT", help="log to Weights & Biases")
    option("--wandb-name", metavar="NAME", help="the W&B run's name")
    option("--wandb-group", metavar="GROUP", help="its group")
    option("--wandb-tags", nargs="+", action="extend", metavar="TAG", help="its tags")
    option("-k", nargs="+", type=int, action="extend", help="cut-offs (default: 1 2 5 10; for pages, 1 3 5)")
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
    load_model = generator_from(args) if args.answers else None
    tracking = {name: getattr(args, f"wandb_{name}") for name in ("name", "group", "tags")}
    dataset = load_dataset(
        args.dataset, args.split, format=args.format, kb_size=args.kb_size, limit=args.limit, seed=args.seed
    )
    from ..evaluation.compare import evaluate

    report = evaluate(
        args.index,
        dataset,
        args.retriever or ["mg2rag"],
        overrides=overrides,
        baselines=args.baseline,
        ks=args.k,
        out=args.out,
        wandb=args.wandb,
        wandb_options={name: value for name, value in tracking.items() if value},
        generator=load_model() if load_model else None,
        answer_options=prompt_options(args),
        seed=args.seed,
        config=args.config,
        device=args.device,
        trust_remote_code=args.trust_remote_code,
    )
    print(report)

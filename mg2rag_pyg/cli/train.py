"""Train the DualG-MRAG retriever. The same command resumes a run that was cut short."""

import argparse
import logging
import warnings

from .options import parse_setting


def add_arguments(parser: argparse.ArgumentParser) -> None:
    option = parser.add_argument
    option(
        "index", nargs="?", metavar="INDEX", help="train on questions made from this index, with no labels"
    )
    option("--config", metavar="FILE", help="a YAML file that names labelled datasets, or the preset dualg")
    option(
        "--set",
        nargs="+",
        action="extend",
        default=[],
        metavar="NAME=VALUE",
        help="change its settings, as in seed=1 network.width=64",
    )
    option("--out", metavar="DIR", help="for the checkpoint and its logs")
    option("--init", metavar="DIR", help="fine-tune this checkpoint, or the bundled dualg")
    option("--wandb", metavar="PROJECT", help="log to Weights & Biases")
    option("--trust-remote-code", action="store_true", help="let the models run code from their repositories")


def run(args: argparse.Namespace) -> None:
    overrides = dict(map(parse_setting, args.set))
    overrides |= {name: value for name in ("index", "out", "init", "wandb") if (value := getattr(args, name))}
    from ..training import load_training, train
    from ..training.run import is_main_process

    config = load_training(args.config or {}, overrides)
    logging.getLogger("lightning.pytorch").setLevel(logging.WARNING)
    with warnings.catch_warnings():
        warnings.filterwarnings(
            "ignore", module="lightning"
        )  # its advice on workers and folders does not apply
        best = train(config, trust_remote_code=args.trust_remote_code).training["best"]
    if not is_main_process():
        return
    figures = best.get("figures", {})
    for name in (name for name in figures if "recall" in name and "training_free" not in name):
        before = figures[name.replace("recall@", "training_free_recall@")]
        print(f"validation {name}: {100 * figures[name]:.1f} (training-free {100 * before:.1f})")
    print(f"Saved epoch {best.get('epochs', 0)}. Search with --retriever {config.out}")

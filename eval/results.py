"""Measure every retriever on every set and write the results pages: python eval/results.py DATASETS INDEXES

DATASETS holds the folders that results_sets.py names; a set that is not there is left out. Missing indexes
are built in INDEXES. Each set's report, with its runs and per-query results, stays in the --work folder.
"""

import argparse
import json
import sys
from dataclasses import asdict
from pathlib import Path

from results_pages import grids, overview
from results_sets import FULL, SETS, Figures, index_name, load_set, set_of
from results_trained import NO_LABELS, measure_answers, trained_gains
from results_vectors import keep_vectors

from mg2rag_pyg import Index, MG2RAGError
from mg2rag_pyg.evaluation import evaluate
from mg2rag_pyg.evaluation.corpus import is_finished, prepare
from mg2rag_pyg.evaluation.tables import notes
from mg2rag_pyg.settings import bundled

METHODS = ("dense", "bm25", "hybrid", "paper", "mg2rag")


def measure(name: str, args: argparse.Namespace) -> Figures:
    presets = [p for p in sorted((bundled("configs") / "retrievers").glob("*.yaml")) if p.stem not in METHODS]
    presets = [preset for preset in presets if args.rerank or preset.stem != "rerank"]
    trained = [path for path in sorted(bundled("models").glob("*")) if path.is_dir()] + args.checkpoint
    trained = [own for own in trained if Path(own).name.removeprefix(NO_LABELS) in (name, Path(own).name)]
    # A checkpoint has trained on a quarter of the full split.
    retrievers = [*METHODS] if name == FULL else [*METHODS, *presets, *map(str, trained)]
    kind, folder = set_of(name), args.indexes / index_name(name)
    dataset = load_set(name, args.datasets, args.work, args.split, args.limit)
    if is_finished(folder):
        index = Index.open(folder, device=args.device)
    else:
        index, *_ = prepare(folder, dataset, config=kind.config, device=args.device)
    if not index.info()["counts"]["images"]:
        retrievers = [own for own in retrievers if getattr(own, "stem", own) != "image"]
    if args.vectors:
        keep_vectors(index, args.vectors)
    report = evaluate(index, dataset, retrievers, out=args.work / name)
    gains = {}
    for label, run in report.runs.items():
        ablation = label.startswith("no-") and not label.startswith(NO_LABELS)
        if ablation and (whole := run.settings.get("method")) in report.runs:
            gains[label] = asdict(report.difference(whole, label)[kind.measure]) | {"whole": whole}
    figures = report.to_json()
    if args.vectors:  # that was the time to read a file
        figures["latency_ms"]["encoding"] = None
    return figures | {"gains": gains, "trained": trained_gains(report, kind.measure), "notes": notes(report)}


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    option = parser.add_argument
    option("datasets", type=Path)
    option("indexes", type=Path)
    option(
        "--out",
        type=Path,
        default=Path(__file__).parents[1] / "docs" / "results.md",
        help="the first page; the full grids go beside it, in NAME-full.md",
    )
    option("--skip-unbuilt", action="store_true", help="leave out the sets that have no index in INDEXES")
    option("--vectors", type=Path, metavar="DIR", help="keep encoded queries here, and reuse them")
    option("--work", type=Path, help="for each set's report (default: INDEXES/results)")
    option("--split", default="test", help="2wiki full is measured only with test, the default")
    option("--limit", type=int, help="questions for each set")
    option(
        "--checkpoint", nargs="+", action="extend", default=[], help="further rows, beside those in models/"
    )
    option("--only", nargs="*", choices=[*SETS, FULL], help="measure these; take the others from --work")
    option("--answers", type=int, metavar="N", help="also answer about N questions of 2wiki with real models")
    option("--rerank", action="store_true", help="add the cross-encoder, which reads 20 chunks a question")
    option("--device", default="auto")
    args = parser.parse_args(argv)
    args.work = args.work or args.indexes / "results"

    measured = {}
    for name in [*SETS, FULL] if args.split == "test" else SETS:
        saved = args.work / f"{name}.{args.split}.{args.limit or 'all'}.json"
        if not (args.datasets / set_of(name).folder).is_dir():
            print(f"{name}: not in {args.datasets}, so left out", file=sys.stderr)
            continue
        if args.skip_unbuilt and not is_finished(args.indexes / index_name(name)):
            print(f"{name}: no index in {args.indexes}, so left out", file=sys.stderr)
            continue
        if args.only is None or name in args.only:
            print(name, file=sys.stderr)
            figures = measure(name, args)
            saved.write_text(json.dumps(figures), "utf-8")
        if saved.exists():
            measured[name] = json.loads(saved.read_bytes())
    if not measured.keys() & SETS.keys():
        folders = ", ".join(dict.fromkeys(kind.folder for kind in SETS.values()))
        raise MG2RAGError(f"nothing was measured; {args.datasets} should hold some of {folders}")
    answers = args.answers and measure_answers(
        args.datasets / "2wiki", args.indexes / "2wiki", args.work / "answers", args.split, args.answers
    )
    full = args.out.with_stem(f"{args.out.stem}-full")
    args.out.write_text(overview(measured, full.name), "utf-8")
    full.write_text(grids(measured, answers), "utf-8")


if __name__ == "__main__":
    try:
        main()
    except (MG2RAGError, OSError) as error:
        sys.exit(str(error))

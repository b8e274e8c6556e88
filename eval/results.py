"""Measure every retriever on every set and write the results page: python eval/results.py DATASETS INDEXES

DATASETS holds the BEIR folders 2wiki, hotpotqa, musique, scifact, birds and things. Missing indexes are built
in INDEXES. Each set's full report, with its runs and per-query results, stays in the --work folder.
"""

import argparse
import json
import shutil
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

from birds_questions import lay_out
from results_trained import answers_section, measure_answers, trained_gains, trained_section

from mg2rag_pyg import MG2RAGError
from mg2rag_pyg.documents.records import read_records
from mg2rag_pyg.evaluation import evaluate, load_dataset
from mg2rag_pyg.evaluation.metrics import heading
from mg2rag_pyg.evaluation.tables import ALPHA, MARKS, mark, markdown_table, notes
from mg2rag_pyg.settings import bundled

Figures = dict[str, Any]  # a set's `Report.to_json()`, with its "notes" and the ablations' "gains"


class Set(NamedTuple):
    measure: str
    origin: str


SETS = {
    "2wiki": Set(
        "recall@5",
        "HippoRAG's 1,000 questions and corpus from 2WikiMultiHopQA (Ho et al. 2020; Apache-2.0), split 250 "
        "/ 750 into train and test. The gold ids of 432 questions were model-transcribed from a public copy "
        "and cross-checked.",
    ),
    "hotpotqa": Set(
        "recall@5",
        "A sample of HotpotQA dev (Yang et al. 2018; CC BY-SA 4.0), pooled with its distractors.",
    ),
    "musique": Set(
        "recall@5",
        "A sample of MuSiQue dev (Trivedi et al. 2022; CC BY 4.0), 2 to 4 hops, pooled. Titles repeat.",
    ),
    "scifact": Set(
        "recall@5",
        "SciFact's training claims (Wadden et al. 2020; CC BY 4.0, abstracts ODC-By), split in two. "
        "Single-hop.",
    ),
    "birds": Set(
        "recall@1",
        "CUB-200-2011 photos (Wah et al.; research use), cropped to the bird, joined to lower-cased "
        "Wikipedia articles (Elhoseiny et al.; Paz-Argaman et al.; CC BY-SA), three photos an article. All "
        "queries have the same text.",
    ),
    "things": Set(
        "recall@1",
        "ImageNet photos (Deng et al.; research use) joined to WordNet 3.0 glosses, one photo a gloss. All "
        "queries have the same text.",
    ),
    "hotpotqa-untitled": Set(
        "recall@5",
        "hotpotqa with every title removed.",
    ),
    "birds-questions": Set(
        "passage@1",
        "A birds photo with a model-written question; the answering sentences are model-labelled "
        "([details](evaluation.md#the-photo-and-question-benchmark)).",
    ),
}
FULL = "2wiki-full"
METHODS = ("dense", "bm25", "hybrid", "paper", "mg2rag")
MECHANISMS = {"no-fusion": "Regions", "no-semantic": "Semantic edges"}
PUBLISHED = [
    ["BM25", "55.3", "65.3", "nothing", "HippoRAG 2 paper"],
    ["NV-Embed-v2", "67.1", "76.5", "7B encoder", "HippoRAG 2 paper"],
    ["HippoRAG 2", "76.2", "90.4", "7B encoder; 70B LLM to index and to query", "HippoRAG 2 paper"],
    ["GFM-RAG", "79.1", "92.4", "LLM to index; trained", "G-reasoner paper"],
    ["G-reasoner", "81.2", "98.2", "LLM to index; trained on this dataset", "G-reasoner paper"],
    ["EviReform", "", "98.45", "7B encoder; LLM at query time", "its paper"],
]


def remove_titles(source: Path, out: Path) -> None:
    (out / "qrels").mkdir(parents=True)
    for path in [source / "queries.jsonl", *(source / "qrels").glob("*.tsv")]:
        shutil.copyfile(path, out / path.relative_to(source))
    lines = [json.dumps(record | {"title": ""}) + "\n" for _, record in read_records(source / "corpus.jsonl")]
    (out / "corpus.jsonl").write_text("".join(lines), "utf-8")


def locate(name: str, datasets: Path, work: Path) -> Path:
    """A set's folder. The two that derive from others are laid out afresh."""
    derived = {"hotpotqa-untitled": ("hotpotqa", remove_titles), "birds-questions": ("birds", lay_out)}
    if name not in derived:
        return datasets / name
    (source, derive), folder = derived[name], work / "datasets" / name
    if folder.exists():
        shutil.rmtree(folder)
    derive(datasets / source, folder)
    return folder


def measure(name: str, args: argparse.Namespace) -> Figures:
    presets = [p for p in sorted((bundled("configs") / "retrievers").glob("*.yaml")) if p.stem not in METHODS]
    trained = [path for path in sorted(bundled("models").glob("*")) if path.is_dir()] + args.checkpoint
    # A checkpoint has trained on a quarter of the full split.
    retrievers = [*METHODS] if name == FULL else [*METHODS, *presets, *map(str, trained)]
    folder, split = ("2wiki", "full") if name == FULL else (name, args.split)
    index = args.indexes / ("birds" if folder == "birds-questions" else folder)
    dataset = load_dataset(locate(folder, args.datasets, args.work), split, limit=args.limit)
    report = evaluate(index, dataset, retrievers, out=args.work / name, device=args.device)
    gains = {}
    for label, run in report.runs.items():
        if label.startswith("no-") and (whole := run.settings.get("method")) in report.runs:
            gains[label] = asdict(report.difference(whole, label)[SETS[folder].measure]) | {"whole": whole}
    extras = {"gains": gains, "trained": trained_gains(report, SETS[folder].measure), "notes": notes(report)}
    return report.to_json() | extras


def figure(figures: Figures, label: str, measure: str, *, interval: bool = False) -> str:
    if label not in figures["metrics"]:
        return ""
    ours, dense = (figures["metrics"][name][measure] for name in (label, "dense"))
    bounds = f" [{100 * ours['low']:.1f}, {100 * ours['high']:.1f}]" if interval else ""
    return f"{100 * ours['mean']:.1f}{bounds}{mark(ours['mean'] - dense['mean'], ours['p'])}"


def verdict(preset: str, sets: dict[str, Figures]) -> str:
    """In words, where the part that `preset` removes earns its place."""
    groups: dict[str, list[str]] = {"help on": [], "hurt on": [], "make no detectable difference on": []}
    for name, figures in sets.items():
        if gain := figures["gains"].get(preset):
            group = list(groups)[2 if gain["p"] >= ALPHA else int(gain["mean"] < 0)]
            groups[group].append(f"{name} ({100 * gain['mean']:+.1f})")
    if not any(groups.values()):
        return f"**{MECHANISMS[preset]}** were not measured: there is no `{preset}` preset."
    clauses = ["help on no set"] * (not groups["help on"])
    clauses += [f"{verb} {', '.join(names)}" for verb, names in groups.items() if names]
    return f"**{MECHANISMS[preset]}** (`{preset}`) {'; '.join(clauses)}."


def ablations(sets: dict[str, Figures]) -> list[str]:
    def gain(found: dict[str, Any] | None) -> str:
        if not found:
            return ""
        mean, low, high = (100 * found[key] for key in ("mean", "low", "high"))
        return f"{mean:+.1f} [{low:+.1f}, {high:+.1f}]{mark(mean, found['p'])}"

    wholes = {
        preset: found["whole"] for figures in sets.values() for preset, found in figures["gains"].items()
    }
    rows = [
        [f"{whole} − {p}", *(gain(f["gains"].get(p)) for f in sets.values())] for p, whole in wholes.items()
    ]
    return [
        "## What each part adds",
        "\n".join(f"- {verdict(preset, sets)}" for preset in MECHANISMS),
        "Points of each set's measure, with the part less without it, and the 95% interval of that paired "
        f"difference. An arrow, and the words help and hurt, mean p < {ALPHA}.",
        markdown_table([["Difference", *sets], *rows]),
    ]


def published(figures: Figures) -> list[str]:
    ours = [
        [
            label,
            *(f"{100 * row[m]['mean']:.1f}" for m in ("recall@2", "recall@5")),
            "no LLM, no training",
            "measured",
        ]
        for label, row in figures["metrics"].items()
    ]
    return [
        "## 2wiki `full`, beside published figures",
        markdown_table([["System", "Recall@2", "Recall@5", "Needs", "Source"], *PUBLISHED, *ours]),
        "Our rows are optimistic: a quarter of `full` was the tuning split, and the method's design was "
        "explored on all of it. Trained checkpoints are left out because they trained on that quarter. "
        "235 questions have four gold passages, so Recall@2 cannot exceed 88.25.",
    ]


def detail(name: str, figures: Figures) -> list[str]:
    main, config = SETS[name].measure, figures["config"]
    others = ["recall@1", "recall@2", "recall@5", "recall@10", "all@5", "mrr@10", "ndcg@10", "passage@5"]
    others = [m for m in others if m != main and m in figures["metrics"]["dense"]]
    rows = []
    for label, ms in figures["latency_ms"]["retrieval"].items():
        if label.startswith("no-") or (label in figures["trained"] and label != "dualg"):
            continue  # the ablations have their own tables
        cells = [figure(figures, label, m, interval=m == main) for m in (main, *others)]
        rows.append([label, *cells, f"{ms['batched']:.1f}"])
    documents = config["index"]["counts"]["documents"]
    size = f"{config['dataset']['questions']:,} questions over {documents:,} documents."
    encoding = f"Encoding a query takes a further {figures['latency_ms']['encoding']['batched']:.0f} ms."
    return [
        f"### {name}",
        " ".join([SETS[name].origin, size, encoding, *(f"Note: {note}" for note in figures["notes"])]),
        markdown_table([["Retriever", heading(main), *map(heading, others), "ms/query"], *rows]),
    ]


def page(measured: dict[str, Figures], answers: list[list[str]] | None) -> str:
    sets = {name: measured[name] for name in SETS if name in measured}
    config = next(iter(measured.values()))["config"]
    machine, limit = config["environment"], config["dataset"]["limit"]
    labels = dict.fromkeys(label for figures in sets.values() for label in figures["metrics"])
    labels = [label for label in labels if not any(label in f["trained"] for f in sets.values())]
    header = ["Retriever", *(f"{name} {heading(SETS[name].measure)}" for name in sets)]
    rows = [[label, *(figure(f, label, SETS[name].measure) for name, f in sets.items())] for label in labels]
    split = f"`{config['dataset']['split']}` split" + (f", cut to {limit} questions" if limit else "")
    parts = [
        "# Results",
        f"[`eval/results.py`](evaluation.md#regenerating-the-results-page) writes this page. Figures are "
        f"percentages on each set's {split}, with the default models and one setting for all sets; "
        "[evaluation.md](evaluation.md) "
        f"defines the measures. Times are for batches on {machine['gpu'] or 'a CPU'} (torch "
        f"{machine['torch']}, threads: {machine['threads']}).",
        markdown_table([header, *rows]),
        f"{MARKS} Settings were tuned, and checkpoints trained, on `train` splits. The method's design was "
        "explored with the `test` questions of the six BEIR folders in view, so figures on those questions "
        "are slightly optimistic.",
        *ablations(sets),
        *trained_section(sets, {name: SETS[name].measure for name in sets}),
        *(answers_section(answers) if answers else []),
        *(published(measured[FULL]) if FULL in measured else []),
        "## The sets",
        "Only 2wiki `full` is a published split. The other samples and the photo sets were assembled for "
        "this project, so their figures compare with no paper's. birds and things stand in for E-VQA and "
        "InfoSeek, and pretrained encoders have probably seen their photos. Brackets hold 95% bootstrap "
        "intervals.",
        *(part for name, figures in sets.items() for part in detail(name, figures)),
    ]
    return "\n\n".join(parts) + "\n"


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    option = parser.add_argument
    option("datasets", type=Path)
    option("indexes", type=Path)
    option("--out", type=Path, default=Path(__file__).parents[1] / "docs" / "results.md")
    option("--work", type=Path, help="for each set's report (default: INDEXES/results)")
    option("--split", default="test", help="2wiki full is measured only with test, the default")
    option("--limit", type=int, help="questions for each set")
    option(
        "--checkpoint", nargs="+", action="extend", default=[], help="further rows, beside those in models/"
    )
    option("--only", nargs="*", choices=[*SETS, FULL], help="measure these; take the others from --work")
    option("--answers", type=int, metavar="N", help="also answer about N questions of 2wiki with real models")
    option("--device", default="auto")
    args = parser.parse_args(argv)
    args.work = args.work or args.indexes / "results"

    measured = {}
    for name in [*SETS, FULL] if args.split == "test" else SETS:
        saved = args.work / f"{name}.{args.split}.{args.limit or 'all'}.json"
        if not (args.datasets / name.partition("-")[0]).is_dir():
            print(f"{name}: not in {args.datasets}, so left out", file=sys.stderr)
            continue
        if args.only is None or name in args.only:
            print(name, file=sys.stderr)
            figures = measure(name, args)
            saved.write_text(json.dumps(figures), "utf-8")
        if saved.exists():
            measured[name] = json.loads(saved.read_bytes())
    if not measured.keys() & SETS.keys():
        raise MG2RAGError(f"nothing was measured; {args.datasets} should hold {', '.join(list(SETS)[:6])}")
    answers = args.answers and measure_answers(
        args.datasets / "2wiki", args.indexes / "2wiki", args.work / "answers", args.split, args.answers
    )
    args.out.write_text(page(measured, answers), "utf-8")


if __name__ == "__main__":
    try:
        main()
    except (MG2RAGError, OSError) as error:
        sys.exit(str(error))

"""The two results pages: one screen to decide from, and the full grids."""

from typing import Any

from results_sets import FULL, SETS, Figures
from results_trained import answers_section, trained_section

from mg2rag_pyg.evaluation.metrics import heading
from mg2rag_pyg.evaluation.tables import ALPHA, MARKS, mark, markdown_table

MECHANISMS = {
    "no-propagation": "PageRank steps",
    "no-chains": "Chains",
    "no-fusion": "Regions",
}
PUBLISHED = [
    ["BM25", "55.3", "65.3", "nothing", "HippoRAG 2 paper"],
    ["NV-Embed-v2", "67.1", "76.5", "7B encoder", "HippoRAG 2 paper"],
    ["HippoRAG 2", "76.2", "90.4", "7B encoder; 70B LLM to index and to query", "HippoRAG 2 paper"],
    ["GFM-RAG", "79.1", "92.4", "LLM to index; trained", "G-reasoner paper"],
    ["G-reasoner", "81.2", "98.2", "LLM to index; trained on this dataset", "G-reasoner paper"],
    ["EviReform", "", "98.45", "7B encoder; LLM at query time", "its paper"],
]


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
        "\n".join(f"- {verdict(preset, sets)}" for preset in MECHANISMS if preset in wholes),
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
    if main.startswith("page"):
        others = [f"{metric}@{k}" for metric in ("page", "corpus_page") for k in (1, 3, 5)]
    others = [m for m in others if m != main and m in figures["metrics"]["dense"]]
    rows = []
    for label, ms in figures["latency_ms"]["retrieval"].items():
        if label.startswith("no-") or (label in figures["trained"] and label != "dualg"):
            continue  # the ablations have their own tables
        cells = [figure(figures, label, m, interval=m == main) for m in (main, *others)]
        rows.append([label, *cells, f"{ms['batched']:.1f}"])
    documents = config["index"]["counts"]["documents"]
    size = f"{config['dataset']['questions']:,} questions over {documents:,} documents."
    if ms := figures["latency_ms"]["encoding"]:
        size += f" Encoding a query takes a further {ms['batched']:.0f} ms."
    return [
        f"### {name}",
        " ".join([SETS[name].origin, size, *(f"Note: {note}" for note in figures["notes"])]),
        markdown_table([["Retriever", heading(main), *map(heading, others), "ms/query"], *rows]),
    ]


def overview(measured: dict[str, Figures], grids_file: str) -> str:
    """The default and the trained retriever beside dense, the paper's method and the strongest baseline."""
    sets = {name: measured[name] for name in SETS if name in measured}
    ours = [label for label in ("mg2rag", "dualg") if all(label in f["metrics"] for f in sets.values())]
    rows = [["Set", "Finds or answers", "Measure", "dense", "paper", "Strongest baseline", *ours, "ms/query"]]
    standing: dict[str, list[str]] = {"▲": [], "": [], "▼": []}
    for name, figures in sets.items():
        measure = SETS[name].measure
        best = figures["strongest_baseline"][measure]
        found = {label: row[measure] for label, row in figures["metrics"].items()}
        shown = {label: f"{100 * each['mean']:.1f}" for label, each in found.items()}
        marks = {
            label: mark(found[label]["mean"] - found[best]["mean"], found[label]["p_strongest"], "▲▼")
            for label in ours
        }
        standing[marks["mg2rag"]].append(name)
        baselines = shown["dense"], shown["paper"], f"{shown[best]} ({best})"
        ms = f"{figures['latency_ms']['retrieval']['mg2rag']['batched']:.1f}"
        own = (shown[label] + marks[label] for label in ours)
        rows.append([name, SETS[name].asks, heading(measure), *baselines, *own, ms])
    above, level, below = (", ".join(names) or "no set" for names in standing.values())
    parts = [
        "# Results",
        f"The default retriever, `mg2rag`, is **above** the strongest baseline on {above}; "
        f"**not detectably different** on {level}; and **below** it on {below}.",
        markdown_table(rows),
        f"▲ and ▼: above or below the strongest baseline at p < {ALPHA} (paired randomization test, "
        "uncorrected). `paper` is MG²-RAG's ranking on this project's default index, which has no detector "
        "and few sentences in the joint space: that costs it much on photos. `mg2rag` is this "
        "project's own, and `dualg` its trained network. ms/query is `mg2rag`'s, once a query is encoded.",
        _conditions(measured),
        f"[{grids_file}]({grids_file}) has every retriever and measure with intervals, what each part adds, "
        "published figures, and where each set comes from.",
    ]
    return "\n\n".join(parts) + "\n"


def grids(measured: dict[str, Figures], answers: list[list[str]] | None) -> str:
    sets = {name: measured[name] for name in SETS if name in measured}
    labels = dict.fromkeys(label for figures in sets.values() for label in figures["metrics"])
    labels = [label for label in labels if not any(label in f["trained"] for f in sets.values())]
    header = ["Retriever", *(f"{name} {heading(SETS[name].measure)}" for name in sets)]
    rows = [[label, *(figure(f, label, SETS[name].measure) for name, f in sets.items())] for label in labels]
    parts = [
        "# Results in full",
        _conditions(measured),
        markdown_table([header, *rows]),
        MARKS,
        *ablations(sets),
        *trained_section(sets, {name: SETS[name].measure for name in sets}),
        *(answers_section(answers) if answers else []),
        *(published(measured[FULL]) if FULL in measured else []),
        "## The sets",
        "birds and things stand in for E-VQA and InfoSeek, and pretrained encoders have probably seen their "
        "photos. Brackets hold 95% bootstrap intervals.",
        *(part for name, figures in sets.items() for part in detail(name, figures)),
    ]
    return "\n\n".join(parts) + "\n"


def _conditions(measured: dict[str, Figures]) -> str:
    config = next(iter(measured.values()))["config"]
    machine, limit = config["environment"], config["dataset"]["limit"]
    split = f"`{config['dataset']['split']}` split" + (f", cut to {limit} questions" if limit else "")
    return (
        f"Figures are percentages on each set's {split}, with the default models and one setting for all "
        "sets. Settings were tuned, and checkpoints trained, on `train` splits, but the method's design was "
        "explored with `test` questions in view, so figures are slightly optimistic. The splits were made "
        f"for this project and compare with no paper's. Times are for batches on {machine['gpu'] or 'a CPU'} "
        f"(torch {machine['torch']}, threads: {machine['threads']}). "
        "[`eval/results.py`](evaluation.md#regenerating-the-results-pages) writes this page, and "
        "[evaluation.md](evaluation.md) defines the measures."
    )

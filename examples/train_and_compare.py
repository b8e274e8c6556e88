"""Train the dual-graph retriever, compare it with the training-free ones, and log both runs to W&B.

    pip install "mg2rag-pyg[train,wandb]"
    python examples/train_and_compare.py [DATASET]

DATASET is a folder with a `train` and a `test` split, in any format that `mg2rag eval` reads. Without one, a
toy set is written. It writes `indexes/`, `runs/` and `report/` in the working directory. With no W&B key,
or with WANDB_MODE=offline, the runs are stored under `wandb/`.
"""

import json
import sys
from itertools import product
from pathlib import Path

from mg2rag_pyg.evaluation import evaluate, load_dataset
from mg2rag_pyg.training import train


def write_toy_set(folder: Path) -> Path:
    """Two-hop questions on invented films, in BEIR's layout."""
    files = {name: [] for name in ("corpus.jsonl", "queries.jsonl", "qrels/train.tsv", "qrels/test.tsv")}
    for n, name in enumerate(
        map("".join, product(("Bar", "Dol", "Fen", "Gal", "Kor"), ("ic", "ow", "et", "an")))
    ):
        film, director = f"{name} Road", f"Anna {name}son"
        texts = {film: f"{film} is a film by {director}.", director: f"{director} was born in {name}ville."}
        files["corpus.jsonl"] += [json.dumps({"_id": t, "title": t, "text": texts[t]}) for t in texts]
        query = {"_id": name, "text": f"Where was the director of {film} born?"}
        files["queries.jsonl"].append(json.dumps(query))
        files["qrels/train.tsv" if n % 4 else "qrels/test.tsv"] += [f"{name}\t{title}\t1" for title in texts]
    (folder / "qrels").mkdir(parents=True, exist_ok=True)
    for name, lines in files.items():
        (folder / name).write_text("\n".join(lines) + "\n")
    return folder


dataset = Path(sys.argv[1]).absolute() if sys.argv[1:] else write_toy_set(Path("films"))
checkpoint, project = Path("runs", dataset.name), "mg2rag-example"

if not (checkpoint / "config.json").exists():  # a finished run is never overwritten
    # With `qa: 0`, gold documents are the only labels and no generator is loaded.
    recipe = {"data": dataset.parent, "datasets": [dataset.name], "qa": 0, "epochs": 3}
    train({**recipe, "indexes": "indexes", "out": checkpoint, "wandb": project})

retrievers = {"hybrid": "hybrid", "mg2rag": "mg2rag", "trained": checkpoint}
test = load_dataset(dataset, "test")
report = evaluate(Path("indexes", dataset.name), test, retrievers, out="report", wandb=project)

for label, measures in report.metrics.items():
    print(f"{label}: recall@2 {100 * measures['recall@2'].mean:.1f}")
gain = report.difference("trained", "mg2rag")["recall@2"]
print(f"training adds {100 * gain.mean:+.1f} (p = {gain.p:.2f}); see report/report.html")

"""Train the dual-graph retriever, compare it with the training-free ones, and log both runs to W&B.

    pip install "mg2rag-pyg[train,wandb]"
    python examples/train_and_compare.py [DATASET]

DATASET is a folder with a `train` and a `test` split, in any format that `mg2rag eval` reads. Without one, a
toy set is written. It writes `indexes/`, `runs/` and `report/` in the working directory. With no W&B key,
or with WANDB_MODE=offline, the runs are stored under `wandb/`.
"""

import sys
from pathlib import Path

from toy_set import write_toy_set

from mg2rag_pyg.evaluation import evaluate, load_dataset
from mg2rag_pyg.training import train

dataset = Path(sys.argv[1]).absolute() if sys.argv[1:] else write_toy_set(Path("films"))
checkpoint, project = Path("runs", dataset.name), "mg2rag-example"

if not (checkpoint / "config.json").exists():  # a finished run is never overwritten
    recipe = {"data": dataset.parent, "datasets": [dataset.name], "epochs": 3}
    train({**recipe, "indexes": "indexes", "out": checkpoint, "wandb": project})

retrievers = {"hybrid": "hybrid", "mg2rag": "mg2rag", "trained": checkpoint}
test = load_dataset(dataset, "test")
report = evaluate(Path("indexes", dataset.name), test, retrievers, out="report", wandb=project)

for label, measures in report.metrics.items():
    print(f"{label}: recall@2 {100 * measures['recall@2'].mean:.1f}")
gain = report.difference("trained", "mg2rag")["recall@2"]
print(f"training adds {100 * gain.mean:+.1f} (p = {gain.p:.2f}); see report/report.html")

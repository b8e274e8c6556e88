"""Train the dual-graph networks with a stock PyG layer under a plain Lightning `Trainer`, and evaluate them.

    pip install "mg2rag-pyg[train]"
    python examples/own_layer.py [DATASET]

DATASET is a folder with a `train` and a `test` split. Without one, a toy set is written. It writes `indexes/`
and `lightning_logs/` in the working directory.
"""

import sys
from pathlib import Path

from lightning import Trainer, seed_everything
from torch_geometric.nn import GATv2Conv
from toy_set import write_toy_set

from mg2rag_pyg import Index
from mg2rag_pyg.evaluation import evaluate, load_dataset
from mg2rag_pyg.nn import DualGNN
from mg2rag_pyg.training import DualGModule, QuestionData

folder = Path(sys.argv[1]) if sys.argv[1:] else write_toy_set(Path("films"))
train, test = load_dataset(folder, "train"), load_dataset(folder, "test")
index = Index.build(train.documents(), Path("indexes", train.name))

seed_everything(0)
data = QuestionData.of(index, train, test)
module = DualGModule(DualGNN(conv=GATv2Conv, conv_options={"heads": 2}))
trainer = Trainer(max_epochs=4, devices=1)
trainer.fit(module, data)
trainer.test(module, data)

module = DualGModule.load_from_checkpoint(trainer.checkpoint_callback.best_model_path)
print(evaluate(index, test, {"mg2rag": "mg2rag", "GATv2": module}))

"""The section that times each feature as users run it: from Python and as a command, small and large."""

import json
import sys
from collections.abc import Iterator
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any

from timing import MG2RAG, Peer, Row, Run, Section

from mg2rag_pyg import Index
from mg2rag_pyg.documents.files import read_documents
from mg2rag_pyg.documents.records import read_queries
from mg2rag_pyg.evaluation import Dataset, evaluate, load_dataset
from mg2rag_pyg.retrieval.trec import write_run

DOCUMENTS, QUESTIONS = 100, 20  # in the small input


class Features:
    """Each feature in Python, and in `command` the same as arguments. Both work in the folder `out`."""

    def __init__(self, data: Path, out: Path, device: str) -> None:
        self.data, self.out, self.device, self.folder = data, out, device, out / data.name
        self.question = load_dataset(data, "train").questions[0].query.text
        self.recipe = {
            "datasets": [data.name],
            "data": str(data.parent),
            "qa": 0,
            "epochs": 1,
            "device": device,
        }
        self.recipe |= {"indexes": str(out), "cache": str(out / "cache"), "out": str(out / "model")}
        out.mkdir(parents=True)
        (out / "train.yaml").write_text(json.dumps(self.recipe), "utf-8")

    def index(self) -> None:
        documents = read_documents([self.data / "corpus.jsonl"])
        Index.build(documents, self.folder, device=self.device, progress=False)

    def search(self) -> None:
        index, queries = (
            Index.open(self.folder, device=self.device),
            read_queries(self.data / "queries.jsonl"),
        )
        write_run(self.out / "run.trec", index.search(queries, group=True), "mg2rag")

    def ask(self) -> str:
        return Index.open(self.folder, device=self.device).ask(self.question).text

    def eval(self) -> None:
        evaluate(self.folder, load_dataset(self.data, "train"), out=self.out / "report", device=self.device)

    def train(self) -> None:
        from mg2rag_pyg.training import load_training, train

        train(load_training(self.recipe))

    def command(self, feature: str) -> list[Any]:
        data, out, folder = self.data, self.out, self.folder
        if feature == "train":
            return ["train", "--config", out / "train.yaml"]
        arguments = {
            "index": [data / "corpus.jsonl", "--out", folder],
            "search": [folder, "--queries", data / "queries.jsonl", "--run", out / "run.trec"],
            "ask": [folder, self.question, "--json"],
            "eval": [data, "--index", folder, "--split", "train", "--out", out / "report"],
        }
        return [feature, *arguments[feature], "--device", self.device]

    def written(self, pattern: str) -> list[bytes]:
        return [path.read_bytes() for path in sorted(self.out.glob(pattern))]


# The files that both routes should write alike. `ask` writes none, so its answers are compared.
OUTPUTS = {
    "index": "*/graph-*",
    "search": "run.trec",
    "ask": "",
    "eval": "report/**/*.trec",
    "train": "model/*.safetensors",
}


def measure(run: Run) -> Iterator[Row]:
    for large in run.dataset[:1]:
        small = load_dataset(large, "train").sample(QUESTIONS).cut(DOCUMENTS)
        for size, data in (("small", _write(small, run.scratch / "small")), ("large", large.resolve())):
            python, shell = (Features(data, run.scratch / route / size, run.device) for route in ("py", "sh"))
            for feature, pattern in OUTPUTS.items():
                with redirect_stdout(sys.stderr):
                    ms, answer = run.once(getattr(python, feature))
                seconds, printed = run.python(*MG2RAG, *shell.command(feature))
                if pattern:
                    same = [] != python.written(pattern) == shell.written(pattern)
                else:
                    same = answer == json.loads(printed)["answer"]
                documents = len(Index.open(python.folder, device="cpu"))
                case = {"feature": feature, "input": size, "documents": documents}
                yield Row(
                    large.name, documents, True, case, ms / 1e3, {"command": Peer(seconds, 1, int(same))}, {}
                )


def _write(dataset: Dataset, folder: Path) -> Path:
    """The dataset's text in BEIR's layout, as a `train` split."""
    questions, dumps = dataset.questions, partial(map, json.dumps)
    files = {
        "corpus.jsonl": dumps({"_id": d.id, "title": d.title, "text": d.text} for d in dataset.documents()),
        "queries.jsonl": dumps({"_id": q.query.id, "text": q.query.text} for q in questions),
        "qrels/train.tsv": (f"{q.query.id}\t{id}\t1" for q in questions for id in q.gold),
    }
    (folder / "qrels").mkdir(parents=True)
    for name, lines in files.items():
        (folder / name).write_text("\n".join(lines) + "\n", "utf-8")
    return folder


FEATURES = Section("features", "Each feature", "Python, s", measure)

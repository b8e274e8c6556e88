"""The section that times each feature as users run it: from Python and as a command, small and large."""

import json
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any

from timing import MG2RAG, Peer, Row, Run, Section

from mg2rag_pyg import Index, Query
from mg2rag_pyg.display.page import render
from mg2rag_pyg.documents.files import read_documents
from mg2rag_pyg.documents.records import read_queries
from mg2rag_pyg.evaluation import Dataset, evaluate, load_dataset
from mg2rag_pyg.retrieval.trec import write_run

DOCUMENTS, QUESTIONS = 100, 20  # in the small input
NEW = {"_id": "a new document", "title": "Orme Mill", "text": "Orme Mill stands on the River Orme."}

OUTPUTS = {
    "index": "built/graph-*",
    "files": "files/graph-*",
    "search": "run.trec",
    "filter": "filtered.trec",
    "rerank": "reranked.trec",
    "photo": "photo.trec",
    "page": "page.html",
    "info": "",
    "ask": "",
    "eval": "report/**/*.trec",
    "train": "model/*.safetensors",
    "add": "*/mg2rag.json",
    "remove": "*/mg2rag.json",
}
"""Each feature -> the files that both routes should write alike. With none, the answers are compared."""


class Features:
    """Each feature in Python, and in `command` the same as arguments.

    Args:
        data: The dataset, whose questions are asked of the index `out / data.name`.
        source: The documents that `index` or `files` reads.
        out: The folder to work in.
    """

    def __init__(self, data: Path, source: Path, out: Path, device: str) -> None:
        self.data, self.source, self.out, self.device, self.folder = (
            data,
            source,
            out,
            device,
            out / data.name,
        )
        questions = load_dataset(data, "train").questions
        self.query, self.ids = questions[0].query, sorted({id for own in questions[:50] for id in own.gold})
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
        (out / "new.jsonl").write_text(json.dumps(NEW), "utf-8")

    def open(self) -> Index:
        return Index.open(self.folder, device=self.device)

    def index(self, name: str = "built") -> None:
        Index.build(read_documents([self.source]), self.out / name, device=self.device, progress=False)

    def files(self) -> None:
        self.index("files")

    def search(self) -> None:
        found = self.open().search(read_queries(self.data / "queries.jsonl"), group=True)
        write_run(self.out / "run.trec", found, "mg2rag")

    def _search_one(self, run: str, image: Any = None, retriever: str = "mg2rag", **options: Any) -> None:
        found = self.open().search(
            [Query(self.query.text, image)], retriever=retriever, group=True, **options
        )
        write_run(self.out / run, found, retriever)

    def filter(self) -> None:
        self._search_one("filtered.trec", ids=self.ids)

    def rerank(self) -> None:
        self._search_one("reranked.trec", retriever="rerank")

    def photo(self) -> None:
        self._search_one("photo.trec", self.query.image)

    def page(self) -> None:
        (self.out / "page.html").write_text(render(self.open().search(self.query.text)), "utf-8")

    def info(self) -> dict[str, Any]:
        return {"counts": self.open().info()["counts"]}

    def ask(self) -> dict[str, Any]:
        return {"answer": self.open().ask(self.query.text).text}

    def eval(self) -> None:
        evaluate(self.folder, load_dataset(self.data, "train"), out=self.out / "report", device=self.device)

    def train(self) -> None:
        from mg2rag_pyg.training import load_training, train

        train(load_training(self.recipe))

    def add(self) -> None:
        self.open().add(read_documents([self.out / "new.jsonl"]), progress=False)

    def remove(self) -> None:
        self.open().remove(self.ids[0])

    def command(self, feature: str) -> list[Any]:
        data, out, folder = self.data, self.out, self.folder
        device = ["--device", self.device]
        search = ["search", folder, self.query.text, *device]
        return {
            "index": ["index", self.source, "--out", out / "built", *device],
            "files": ["index", self.source, "--out", out / "files", *device],
            "search": [
                "search",
                folder,
                "--queries",
                data / "queries.jsonl",
                "--run",
                out / "run.trec",
                *device,
            ],
            "filter": [*search, "--run", out / "filtered.trec", *(f"--id={id}" for id in self.ids)],
            "rerank": [*search, "--run", out / "reranked.trec", "--retriever", "rerank"],
            "photo": [*search, "--run", out / "photo.trec", "--image", self.query.image],
            "page": [*search, "--html", out / "page.html"],
            "info": ["info", folder, "--json"],
            "ask": ["ask", folder, self.query.text, "--json", *device],
            "eval": ["eval", data, "--index", folder, "--split", "train", "--out", out / "report", *device],
            "train": ["train", "--config", out / "train.yaml"],
            "add": ["index", out / "new.jsonl", "--out", folder, *device],
            "remove": ["remove", folder, self.ids[0]],
        }[feature]

    def written(self, pattern: str) -> list[Any]:
        """The files' bytes. A manifest names its route's folder, so of that only the graph's checksum."""
        contents = [path.read_bytes() for path in sorted(self.out.glob(pattern))]
        return [json.loads(own)["graph"] for own in contents] if pattern.endswith(".json") else contents


def measure(run: Run) -> Iterator[Row]:
    with tempfile.TemporaryDirectory(dir=run.scratch) as name:
        scratch = Path(name).absolute()
        usual = [feature for feature in OUTPUTS if feature not in ("files", "photo")]
        for number, (index, folder) in enumerate(zip(run.index, run.dataset, strict=True)):
            dataset, data = load_dataset(folder, "train"), folder.resolve()
            each = partial(_measure, run, scratch / str(number), folder.name)
            if dataset.questions[0].query.image is not None:
                yield from each("photos", ["photo"], data, data, index)
            elif not number:
                few = dataset.sample(QUESTIONS)
                small = _write(few.cut(DOCUMENTS), scratch / "small")
                yield from each("small", usual, small, small / "corpus.jsonl", None)
                sample = _write(few.cut(max(run.sample, DOCUMENTS)), scratch / "sample")
                yield from each("large", usual, data, sample / "corpus.jsonl", index)
                for files in run.files:
                    yield from each(files.name, ["files"], data, files.resolve(), index)


def _measure(
    run: Run,
    scratch: Path,
    corpus: str,
    size: str,
    features: list[str],
    data: Path,
    source: Path,
    index: Path | None,
) -> Iterator[Row]:
    """Both routes search a copy of `index`, or else of what the feature `index` builds."""
    python, shell = routes = [
        Features(data, source, scratch / own / size, run.device) for own in ("py", "sh")
    ]
    for feature in features:
        if run.features and feature not in run.features and (index or feature != "index"):
            continue
        builds = {"index": "built", "files": "files"}.get(feature)
        if not builds and not python.folder.exists():
            for route in routes:
                shutil.copytree(index or route.out / "built", route.folder)
        with redirect_stdout(sys.stderr):
            ms, answer = run.once(getattr(python, feature))
        seconds, printed = run.python(*MG2RAG, *shell.command(feature))
        if pattern := OUTPUTS[feature]:
            same = [] != python.written(pattern) == shell.written(pattern)
        else:
            same = answer.items() <= json.loads(printed).items()
        documents = len(Index.open(python.out / builds if builds else python.folder, device="cpu"))
        case = {"feature": feature, "input": size, "documents": documents}
        yield Row(corpus, documents, True, case, ms / 1e3, {"command": Peer(seconds, 1, int(same))}, {})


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

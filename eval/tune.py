"""Choose the default retriever's settings on train splits, by a grid search over one setting at a time.

    python eval/tune.py --data DATASETS --indexes INDEXES --stage chains    (or graph, pictures)

The objective is the mean over datasets of a smoothed recall. It prints the settings that it would change.
A set with no finished index in INDEXES is left out.
"""

import argparse
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

from results_sets import SETS, index_name, load_set
from results_vectors import keep_vectors

from mg2rag_pyg import Hit, Index, Query
from mg2rag_pyg.evaluation import Dataset, load_dataset
from mg2rag_pyg.evaluation.batches import batched
from mg2rag_pyg.evaluation.corpus import is_finished
from mg2rag_pyg.evaluation.dataset import Question
from mg2rag_pyg.evaluation.metrics import covers
from mg2rag_pyg.retrieval.settings import MG2RAGSettings

GRID = [0, 0.03, 0.1, 0.2, 0.3, 0.5, 0.7, 1, 1.5, 2, 3, 4, 5, 6, 8, 10, 12, 15, 20, 30]
TEXT_SETS = ["2wiki", "hotpotqa", "musique", "scifact", "multihop-train", "hotpotqa-untitled"]
PICTURE_SETS = ["birds", "things", "scenes-name", "scenes-crop", "photo-hops", "facts"]
PICTURES = ["seed_images", "seed_photo", "grounding_edges", "chain_pictures", "chain_photo"]
REALS = [
    name
    for name, field in MG2RAGSettings.model_fields.items()
    if field.annotation is float and name not in PICTURES
]
STAGES = {
    "graph": [
        name for name in REALS if name.startswith("seed_") or name.endswith("_edges") or name == "damping"
    ],
    "chains": [name for name in REALS if name.startswith(("chain_", "link_"))],
    "pictures": PICTURES,
}
DEPTH = 20  # hits, past which a gold document earns nothing
NOISE = 0.02  # points of the objective that count as no gain


class Split:
    """One dataset's questions, encoded once, and the rank `k` at which its recall is judged."""

    def __init__(self, name: str, index: Index, dataset: Dataset, k: int) -> None:
        self.name, self.index, self.k, self.batches = name, index, k, batched(dataset.questions)

    def ranks(self, settings: MG2RAGSettings) -> Iterator[list[float]]:
        """For each question, the ranks of its gold."""
        for batch in self.batches:
            by_document = not batch.questions[0].passages
            found = batch.search(self.index, DEPTH, retriever=settings.model_dump(), group=by_document)
            yield from map(gold_ranks, batch.questions, found)

    def measure(self, settings: MG2RAGSettings) -> tuple[float, float]:
        """Recall at k in percent: smoothed over the ranks around k, and exact."""
        ranks = list(self.ranks(settings))

        def mean(credit: Callable[[float], float]) -> float:
            return 100 * fmean(fmean(map(credit, own)) for own in ranks)

        return mean(lambda rank: 1 / (1 + ((rank - 1) / (self.k - 0.5)) ** 3)), mean(lambda r: r <= self.k)


def gold_ranks(question: Question, hits: Sequence[Hit]) -> list[float]:
    """The rank of the first answering passage if any is marked, or else of each gold document."""

    def first(wanted: list[bool]) -> float:
        return wanted.index(True) + 1 if any(wanted) else float("inf")

    if question.passages:
        return [first([covers(hit, question.passages) for hit in hits])]
    return [first([hit.document_id == id for hit in hits]) for id in question.gold]


def tune(
    splits: Sequence[Split],
    settings: MG2RAGSettings,
    names: Sequence[str],
    rounds: int,
    log: Callable[[str], None] = print,
) -> MG2RAGSettings:
    def measure(trial: MG2RAGSettings) -> tuple[float, str]:
        smooth, exact = zip(*(split.measure(trial) for split in splits), strict=True)
        return sum(smooth) / len(smooth), " ".join(f"{recall:.1f}" for recall in exact)

    value, recalls = measure(settings)
    log(f"{' '.join(split.name for split in splits)}\nstart: {value:.2f} ({recalls})")
    for name in [*names] * rounds:
        start = getattr(settings, name)
        for steps in ([v for v in GRID if v > start], [v for v in reversed(GRID) if v < start]):
            for step in steps if getattr(settings, name) == start else ():
                if name == "damping" and step >= 1:
                    break
                trial = settings.model_copy(update={name: step})
                found, recalls = measure(trial)
                if found < value + NOISE:
                    break
                settings, value = trial, found
                log(f"{name}: {step}  {value:.2f} ({recalls})")
    return settings


def with_names(dataset: Dataset) -> Dataset:
    """The photo questions as text, with the species for "this bird": single-hop search in long documents."""
    title = {document.id: document.title for document in dataset.documents()}
    questions = [
        replace(
            q,
            query=Query(
                re.sub(r"\b[Tt]his \w+", f"the {title[q.passages[0][0]]}", q.query.text, count=1),
                id=q.query.id,
            ),
        )
        for q in dataset.questions
        if re.search(r"\b[Tt]his ", q.query.text)
    ]
    return replace(dataset, questions=questions)


def load_splits(args: argparse.Namespace, work: Path) -> Iterator[Split]:
    for name in [*(PICTURE_SETS if args.stage == "pictures" else TEXT_SETS), "birds-questions"]:
        folder = args.indexes / (index_name(name) if name in SETS else name)
        if not is_finished(folder):
            print(f"{name}: no index in {args.indexes}, so left out", file=sys.stderr)
            continue
        if name in SETS:
            dataset = load_set(name, args.data, work, "train", None)
            k = int(SETS[name].measure.partition("@")[2])
        else:
            dataset, k = load_dataset(args.data / name, "train"), 5
        if name == "birds-questions" and args.stage != "pictures":
            dataset = with_names(dataset)
        index = Index.open(folder, device="cpu")
        if args.vectors:
            keep_vectors(index, args.vectors)
        yield Split(name, index, dataset, k)


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, required=True, help="a folder of datasets")
    parser.add_argument("--indexes", type=Path, required=True, help="their indexes, under the same names")
    parser.add_argument("--stage", choices=STAGES, required=True)
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--vectors", type=Path, help="keep encoded queries in this folder, and reuse them")
    args = parser.parse_args(argv)
    with TemporaryDirectory() as work:
        if not (splits := list(load_splits(args, Path(work)))):
            sys.exit(f"{args.indexes} has no index to tune on")
        chosen = tune(splits, MG2RAGSettings(), STAGES[args.stage], args.rounds)
    print(chosen.model_dump(exclude_defaults=True))


if __name__ == "__main__":
    main()

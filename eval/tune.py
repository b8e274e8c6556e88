"""Choose the default retriever's constants on train splits, by a grid search over one setting at a time.

    python eval/tune.py --data DATASETS --indexes INDEXES --stage chains    (or graph, pictures)

The objective is the mean over datasets of a smoothed recall. It prints the settings that it would change.
"""

import argparse
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import torch
from results import locate
from torch import Tensor

from mg2rag_pyg import Index, Query
from mg2rag_pyg.evaluation import Dataset, load_dataset
from mg2rag_pyg.graph.columns import Items
from mg2rag_pyg.retrieval import QueryBatch
from mg2rag_pyg.retrieval.padded import repeats
from mg2rag_pyg.retrieval.settings import MG2RAGSettings

GRID = [0, 0.03, 0.1, 0.2, 0.3, 0.5, 0.7, 1, 1.5, 2, 3, 4, 5, 6, 8, 10, 12, 15, 20, 30]
TEXT_SETS = ["2wiki", "hotpotqa", "musique", "scifact", "multihop-train", "hotpotqa-untitled"]
PICTURE_SETS = ["birds", "things", "scenes", "photo-hops", "facts"]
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


class Split:
    """One dataset's questions."""

    def __init__(self, index: Index, dataset: Dataset, batch: QueryBatch) -> None:
        self.name, self.index = dataset.name, index
        self.rows = [kind[at : at + 32] for kind in batch.rows_by_kind() for at in range(0, len(kind), 32)]
        self.batches = [batch[rows] for rows in self.rows]
        number = {id: number for number, id in enumerate(index.ids)}
        self.unit = index.graph["chunk"].document
        gold = [torch.tensor([number[id] for id in question.gold]) for question in dataset.questions]
        self.k = {"birds": 1, "things": 1, "scenes": 10}.get(self.name, 5)
        if dataset.questions[0].passages:  # rank chunks, and take the first answering passage as the gold
            chunks, self.unit, self.k = (
                Items.of(index.searcher.snapshot.rows, "chunks"),
                torch.arange(len(self.unit)),
                1,
            )
            gold = [
                torch.from_numpy(
                    (chunks.document == number[id]) & (chunks["start"] <= (a + b) / 2)
                ).nonzero()[-1]
                for id, a, b in (question.passages[0] for question in dataset.questions)
            ]
        self.gold = torch.nn.utils.rnn.pad_sequence(gold, batch_first=True, padding_value=-2)
        self.gold = self.gold[[row for rows in self.rows for row in rows]]

    @torch.no_grad()
    def ranks(self, s: MG2RAGSettings) -> Tensor:
        """[questions, gold] each gold document's rank, or infinity."""
        retriever, found = self.index.retriever(s.model_dump()), []
        for batch, gold in zip(self.batches, self.gold.split(list(map(len, self.rows))), strict=True):
            chunk = retriever.rank(retriever.space, retriever.space.link(batch), 40).chunk
            document = self.unit[chunk].masked_fill(chunk < 0, -1)
            rank = (~repeats(document)).cumsum(1).float()
            found.append(rank[:, None].where(document[:, None] == gold[:, :, None], torch.inf).amin(2))
        return torch.cat(found)

    def mean(self, credit: Tensor) -> float:
        return 100 * float((credit.sum(1) / (self.gold >= 0).sum(1)).mean())

    def measure(self, settings: MG2RAGSettings) -> tuple[float, float]:
        """Recall at k, smoothed over the ranks around k and exact."""
        rank = self.ranks(settings)
        return self.mean(1 / (1 + ((rank - 1) / (self.k - 0.5)) ** 3)), self.mean(rank <= self.k)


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
                if found < value + 0.02:  # a smaller gain is noise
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, required=True, help="a folder of datasets")
    parser.add_argument("--indexes", type=Path, required=True, help="their indexes, under the same names")
    parser.add_argument("--stage", choices=STAGES, required=True)
    parser.add_argument("--rounds", type=int, default=2)
    args = parser.parse_args()
    splits = []
    for name in [*(PICTURE_SETS if args.stage == "pictures" else TEXT_SETS), "birds-questions"]:
        dataset = load_dataset(locate(name, args.data, args.indexes / "results"), "train")
        if name == "birds-questions" and args.stage != "pictures":
            dataset = with_names(dataset)
        index = Index.open(args.indexes / name.removesuffix("-questions"), device="cpu")
        splits.append(Split(index, dataset, index.encode([question.query for question in dataset.questions])))
    chosen = tune(splits, MG2RAGSettings(), STAGES[args.stage], args.rounds)
    print(chosen.model_dump(exclude_defaults=True))


if __name__ == "__main__":
    main()

"""An index with the questions that are asked of it in training."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import torch
from torch_geometric.data import HeteroData

from ..documents import Query
from ..documents.images import image_digest
from ..evaluation import Dataset, load_dataset
from ..evaluation.corpus import prepare
from ..evaluation.dataset import Question
from ..index import Index
from ..retrieval.dualg.checkpoint import encoders_in_use
from ..retrieval.queries import VECTORS, QueryBatch
from .cache import Record, cached
from .config import Source, TrainConfig
from .self_made import make_questions


@dataclass(frozen=True)
class Corpus:
    """Its `questions` are in an order drawn from their ids, whatever the seed.

    Attributes:
        answers: The most questions that get the QA loss.
        self_made: Whether they were made from the index.
    """

    name: str
    index: Index
    questions: Sequence[Question]
    answers: int | None = None
    self_made: bool = False

    @classmethod
    def load(cls, source: Source, split: str, config: TrainConfig, **models: Any) -> Self:
        """A benchmark's split. Builds the index if it is missing."""
        dataset = load_dataset(config.data / source.name, split, format=source.format, limit=source.limit)
        folder = config.indexes / (source.index or Path(source.name).name)
        return cls.of(folder, dataset, source.answers, device=config.device, **models)

    @classmethod
    def of(cls, index: Index | Path, dataset: Dataset, answers: int | None = None, **options: Any) -> Self:
        """Raises if the index is not of the dataset's documents. `options` are as for `evaluate`."""
        index, dataset, audit = prepare(index, dataset, **options)
        usable = [q for q in dataset.questions if q.query.id not in audit.unasked and (q.gold or q.answers)]
        return cls(dataset.name, index, sorted(usable, key=lambda question: draw(question, "order")), answers)

    @classmethod
    def unlabelled(cls, index: Index, count: int) -> Self:
        """With `count` questions that are made from the index itself."""
        return cls(index.path.name, index, make_questions(index, count), self_made=True)

    def held_out(self, share: float) -> list[bool]:
        """Which questions are for validation. They are evenly spaced, so any first few hold their share."""
        return [int((row + 1) * share) > int(row * share) for row in range(len(self.questions))]

    @property
    def graph(self) -> HeteroData:
        """The index's graph, without the features that only users' own models read."""
        return self.index.retriever().graph

    @property
    def encoders(self) -> dict[str, Any]:
        return encoders_in_use(self.graph)

    def encode(self, queries: Sequence[Query], cache: Path) -> QueryBatch:
        """`Index.encode`, through the cache."""

        def compute(rows: list[int]) -> list[Record]:
            batch = self.index.encode([queries[row] for row in rows])
            singles = (batch[[row]] for row in range(len(rows)))
            return [
                {name: vector[0].cpu() for name in VECTORS if (vector := getattr(one, name)) is not None}
                for one in singles
            ]

        text = self.index.models.config.text
        models = [self.encoders, text and text.query_prefix, bool(self.graph["image"].num_nodes), VECTORS]
        inputs = [[models, q.text, None if q.image is None else image_digest(q.image)] for q in queries]
        records = cached(cache, inputs, compute, f"Encoding {self.name}")
        vectors: dict[str, Any] = {}
        for name in VECTORS:
            if (found := next((record[name] for record in records if name in record), None)) is not None:
                vectors[name] = torch.stack([record.get(name, torch.zeros_like(found)) for record in records])
        return QueryBatch(queries, **vectors)


def draw(question: Question, purpose: str) -> float:
    """In [0, 1), and the same in every run."""
    return int.from_bytes(hashlib.sha256(f"{purpose}:{question.query.id}".encode()).digest()[:6]) / 2**48

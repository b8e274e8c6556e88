"""A benchmark's questions as training examples: each one's two graphs, built once, with its labels."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from torch.nn.utils.rnn import pad_sequence
from torch_geometric.data import HeteroData

from ..documents import Query
from ..documents.images import image_digest
from ..evaluation import load_dataset
from ..evaluation.corpus import prepare
from ..evaluation.dataset import Question
from ..generation.prompt import prompt_text
from ..index import Index
from ..retrieval.dualg.checkpoint import encoders_in_use
from ..retrieval.dualg.query_graphs import query_graphs
from ..retrieval.mg2rag.retriever import MG2RAG
from ..retrieval.queries import VECTORS, QueryBatch
from .cache import Record, cached
from .config import Source, TrainConfig

_BATCH = 32


@dataclass(frozen=True)
class Corpus:
    """A benchmark's index and questions. These are in an order drawn from their ids, whatever the seed."""

    name: str
    index: Index
    questions: Sequence[Question]
    held_out: Sequence[bool]
    answers: int | None

    @classmethod
    def load(cls, source: Source, config: TrainConfig, **models: Any) -> "Corpus":
        """Builds the index if it is missing. Raises if it is not of this benchmark's documents."""
        dataset = load_dataset(
            config.data / source.name, source.split, format=source.format, limit=source.limit
        )
        index, dataset, audit = prepare(
            config.indexes / Path(source.name).name, dataset, device=config.device, **models
        )
        usable = [q for q in dataset.questions if q.query.id not in audit.unasked and (q.gold or q.answers)]
        questions = sorted(usable, key=lambda question: _draw(question, "order"))
        share = config.validation  # evenly spaced, so that the first few answers are held out in proportion
        held_out = [int((row + 1) * share) > int(row * share) for row in range(len(questions))]
        return cls(Path(source.name).name, index, questions, held_out, source.answers)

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
        vectors: dict[str, Any] = {
            name: pad_sequence([record.get(name, torch.zeros(0)) for record in records], True)
            for name in VECTORS
        }
        return QueryBatch(queries, **{name: own for name, own in vectors.items() if own.size(1)})

    def examples(self, config: TrainConfig, query_dim: tuple[int, int]) -> list[HeteroData]:
        """One for each question. Beside what `query_graphs` gives, the "query" store has:

        `gold` [1, K], as `contrastive_loss` takes it; `golds` [1], the number of all gold documents;
        `pairs`, the (prompt, answer) for each of the first candidates, if the answer is to be scored.
        """
        batch = self.encode([question.query for question in self.questions], config.cache)
        alone = [q.query.image is not None and _draw(q, "alone") < config.photo_alone for q in self.questions]
        queries = [replace(q, text="") if drop else q for q, drop in zip(batch.queries, alone, strict=True)]
        examples = dict(self._graphs(replace(batch, queries=queries), config, query_dim))
        ids = self.index.ids
        answered = set(
            [row for row, q in enumerate(self.questions) if q.answers and q.query.text][: self.answers]
        )
        for row, question in enumerate(self.questions):
            store, gold = examples[row]["query"], {}  # type: ignore[var-annotated]
            numbers = [
                gold.setdefault(document, len(gold))
                if document >= 0 and ids[document] in question.gold
                else -1
                for document in store.document[0].tolist()
            ]
            store.gold, store.golds = torch.tensor([numbers]), torch.tensor([len(question.gold)])
            read = store.chunk[0, : config.passages].tolist() if config.qa and row in answered else []
            store.pairs = [self._pair(question, chunk, config.passage_words) for chunk in read if chunk >= 0]
        return [examples[row] for row in range(len(self.questions))]

    def _graphs(
        self, batch: QueryBatch, config: TrainConfig, query_dim: tuple[int, int]
    ) -> Iterator[tuple[int, HeteroData]]:
        base = self.index.retriever(config.retriever.model_dump())
        assert isinstance(base, MG2RAG)
        space = base.space
        for alike in batch.rows_by_kind():
            for start in range(0, len(alike), _BATCH):
                rows = alike[start : start + _BATCH]
                data = query_graphs(base, space, space.link(batch[rows]), query_dim).data.cpu()
                for number, row in enumerate(rows):
                    one = data.subgraph({name: data[name].batch == number for name in data.node_types})
                    for name in one.node_types:
                        one[name].num_nodes = len(one[name].pop("batch"))
                    yield row, one

    def _pair(self, question: Question, chunk: int, words: int) -> tuple[str, str]:
        title, text = self.graph["chunk"].title[chunk], self.graph["chunk"].text[chunk]
        passage = " ".join((f"{title}: {text}" if title else text).split()[:words])
        return prompt_text(question.query.text, [passage]), question.answers[0]


def _draw(question: Question, purpose: str) -> float:
    """In [0, 1), and the same in every run."""
    return int.from_bytes(hashlib.sha256(f"{purpose}:{question.query.id}".encode()).digest()[:6]) / 2**48

"""A corpus's questions as training examples: each one's two graphs, built once, with its labels."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import torch
from torch_geometric.data import Data, HeteroData

from ..evaluation.dataset import Question
from ..evaluation.stored import Stored
from ..graph.schema import CHUNK
from ..nn.dual_graphs import Columns, DualGraphs, edge_type
from ..retrieval.dualg.query_graphs import chain_scorer
from ..retrieval.dualg.retriever import DualG
from ..retrieval.lookup.space import SearchSpace
from ..retrieval.queries import QueryBatch
from .config import TrainConfig
from .corpus import Corpus, draw
from .labels import answer_labels, decode_chains, gold_labels
from .self_made import with_fewer_words

_BATCH = 32


@torch.no_grad()
def make_examples(
    corpus: Corpus, retriever: DualG, config: TrainConfig, photo_alone: float
) -> list[DualGraphs]:
    """One for each question, as `retriever` routes it. Its `query` gains what `labels` describes.

    Args:
        photo_alone: The share of the questions with a photo that lose their text.
    """
    stored = Stored(corpus.index)
    questions = [_as_asked(question, corpus.self_made, photo_alone) for question in corpus.questions]
    batch = corpus.encode([question.query for question in corpus.questions], config.cache)
    batch = replace(batch, queries=[question.query for question in questions])
    answered = [row for row, q in enumerate(questions) if q.answers and q.query.text][: corpus.answers]

    examples, features = {}, retriever.network.features
    for space, rows in _searches(retriever.space, stored, questions, batch):
        data, _, near, *_ = retriever.graphs(space, space.link(batch[rows]))
        data.query.update(decode_chains(near, chain_scorer(retriever.base).settings))
        queries = {name: own.cpu() for name, own in data.query if isinstance(own, torch.Tensor)}
        macro, micro = (
            _split(getattr(data, name).cpu(), features[name], len(rows)) for name in ("macro", "micro")
        )
        for number, row in enumerate(rows):
            query = Data(**{name: own[[number]] for name, own in queries.items()}, num_nodes=1)
            query.self_made = torch.tensor([corpus.self_made])
            query.update(gold_labels(questions[row], query, stored))
            answers = questions[row].answers if config.qa and row in answered else ()
            query.update(answer_labels(questions[row].query.text, answers, query, space.graph[CHUNK], config))
            examples[row] = DualGraphs(query, macro[number], micro[number])
    return [examples[row] for row in range(len(questions))]


def _as_asked(question: Question, self_made: bool, photo_alone: float) -> Question:
    """The question with the words that are matched, which may be fewer than those that are encoded."""
    text = with_fewer_words(question.query.text) if self_made else question.query.text
    if question.query.image is not None and not question.passages and draw(question, "alone") < photo_alone:
        text = ""
    return replace(question, query=replace(question.query, text=text))


def _searches(
    space: SearchSpace, stored: Stored, questions: Sequence[Question], batch: QueryBatch
) -> Iterator[tuple[SearchSpace, list[int]]]:
    """Rows that can be searched together: without their `excluded`, and for a page within its document."""
    groups, document = defaultdict(list), space.graph[CHUNK].document.cpu()

    def known(ids: Iterable[str]) -> tuple[int, ...]:
        return tuple(sorted({stored.row_of.get(id, -1) for id in ids} - {-1}))

    for kind, rows in enumerate(batch.rows_by_kind()):
        for row in rows:
            question = questions[row]
            within = known(page.document_id for page in question.pages)
            groups[kind, within, known(question.excluded)].append(row)
    for (_, within, excluded), rows in groups.items():
        allowed = torch.isin(document, torch.tensor(within)) if within else None
        if excluded:
            others = ~torch.isin(document, torch.tensor(excluded))
            allowed = others if allowed is None else allowed & others
        for start in range(0, len(rows), _BATCH):
            yield space.restricted(allowed), rows[start : start + _BATCH]


def _split(graph: HeteroData, columns: Columns, queries: int) -> list[HeteroData]:
    """Each query's own graph. All have every type, even with no member, so that any can be batched."""
    parts, none = [HeteroData() for _ in range(queries)], torch.empty(0, dtype=torch.long)
    first = {}
    for name, features in columns.items():
        empty = torch.empty(0, len(features))
        if (kind := edge_type(name)) is None:
            nodes = graph[name] if name in graph.node_types else {"x": empty, "slot": none, "batch": none}
            first[name] = torch.searchsorted(nodes["batch"].contiguous(), torch.arange(queries + 1))
            for part, start, end in zip(parts, first[name], first[name][1:], strict=False):
                part[name].update({own: nodes[own][start:end].clone() for own in ("x", "slot")})
            continue
        edges = (
            graph[kind] if kind in graph.edge_types else {"edge_index": none.view(2, 0), "edge_attr": empty}
        )
        owner = torch.searchsorted(first[kind[0]], edges["edge_index"][0].contiguous(), right=True) - 1
        offset = torch.stack([first[kind[0]], first[kind[2]]])
        for number, part in enumerate(parts):
            own = owner == number
            part[kind].edge_index = edges["edge_index"][:, own] - offset[:, [number]]
            part[kind].edge_attr = edges["edge_attr"][own]
    return parts

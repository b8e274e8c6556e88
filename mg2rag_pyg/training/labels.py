"""What a training example's `query` holds beside the network's input. K is the number of candidates.

unit [1, K]            which candidates count as one result: those of a document, of a page, or each alone
gold [1, K]            the number of the gold result that a candidate is part of, or -1
golds [1]              how many gold results the question has, among the candidates or not
self_made [1]          whether the question was made from the index
chain [1, K, K]        for each candidate, the members of the best chain that ends in it
chain_score [1, K]     the log of the summed odds of all chains that end in it
read [1, K]            the chains under which the answer was scored
log_likelihood [1, K]  log p(answer | question, chain)
pairs                  the (prompt, answer) of each chain that a generator is to read
"""

from collections.abc import Hashable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad
from torch_geometric.data import Data

from ..documents.readers.layout import UNSPACED
from ..evaluation.answer_metrics import normalize
from ..evaluation.dataset import Page, Passage, Question
from ..evaluation.metrics import overlaps
from ..evaluation.stored import Stored
from ..generation.prompt import prompt_text
from ..retrieval.dualg.neighbourhood import Neighbourhood
from ..retrieval.dualg.query_graphs import CANDIDATES
from ..retrieval.mg2rag.chains import search_chains
from ..retrieval.mg2rag.links import links
from ..retrieval.settings import ChainSettings
from .config import TrainConfig

_NOT_STATED = -6  # the log likelihood of an answer under a chain that does not hold it
_UNTELLING = {"", "yes", "no"}  # answers that a passage may hold by chance, and need not hold


def decode_chains(near: Neighbourhood, settings: ChainSettings) -> dict[str, Tensor]:
    """`chain` and `chain_score` for a batch, by the beam search of `ChainScorer`."""
    alone, *longer = search_chains(near.candidates, links(near.space, near.candidates, settings), settings)
    score = torch.cat([beam.score for beam in (alone, *longer)], dim=1)
    members = torch.cat(
        [torch.zeros_like(alone.score, dtype=torch.bool), *(b.members for b in longer)], dim=1
    )
    size = score.size(2)
    chain = members.gather(1, score.argmax(1)[:, :, None].expand(-1, -1, size))
    chain = (chain | torch.eye(size, dtype=torch.bool, device=chain.device)) & near.used[:, None]
    missing = CANDIDATES - size
    return {
        "chain": pad(chain, (0, missing, 0, missing)),
        "chain_score": pad(score.logsumexp(1), (0, missing)),
    }


def gold_labels(question: Question, query: Data, stored: Stored) -> dict[str, Tensor]:
    """By the finest labels that the question has: pages, passages or documents."""
    units: dict[Hashable, int] = {}
    golds: dict[Hashable, int] = {}
    unit, gold = [], []
    for chunk, document in zip(query.chunk[0].tolist(), query.document[0].tolist(), strict=True):
        result, found = _judge(question, chunk, stored.ids[document], stored) if chunk >= 0 else (None, None)
        unit.append(units.setdefault(result, len(units)))
        gold.append(-1 if found is None else golds.setdefault(found, len(golds)))
    total = len(set(question.pages)) or bool(question.passages) or len(question.gold)
    return {"unit": torch.tensor([unit]), "gold": torch.tensor([gold]), "golds": torch.tensor([int(total)])}


def _judge(question: Question, chunk: int, id: str, stored: Stored) -> tuple[Hashable, Hashable | None]:
    """The result that a chunk is part of, and the gold one that it finds, if any."""
    if question.pages:
        page = Page(id, stored.span("chunks", chunk)["page"])
        return page, next((own for own in (page, Page(id, None)) if own in question.pages), None)
    if question.passages:
        span = stored.span("chunks", chunk)
        answers = any(overlaps(Passage(id, span["start"], span["end"]), own) for own in question.passages)
        return chunk, "passage" if answers else None
    return id, id if id in question.gold else None


def answer_labels(
    question: str, answers: Sequence[str], query: Data, chunks: Any, config: TrainConfig
) -> dict[str, Any]:
    """With a generator, `log_likelihood` is left at 0 for `pairs` to be scored. With none, an answer is
    certain under a chain that holds its words, and one that no chain holds is no label.

    Args:
        chunks: The graph's store of chunks.
    """
    read, likelihood, pairs = torch.zeros(1, CANDIDATES, dtype=torch.bool), torch.zeros(1, CANDIDATES), []
    found = [chunk for chunk in query.chunk[0].tolist() if chunk >= 0] if answers else []
    texts = [": ".join(filter(None, (chunks.title[chunk], chunks.text[chunk]))) for chunk in found]
    chain = query.chain[0, : len(texts), : len(texts)]
    if config.reader:
        passages = [" ".join(text.split()[: config.passage_words]) for text in texts]
        for members in chain[: config.passages]:
            prompt = prompt_text(question, [passages[slot] for slot in members.nonzero()[:, 0]])
            pairs.append((prompt, answers[0]))
        read[0, : len(pairs)] = True
    elif texts:
        wanted = [f" {words} " for words in set(map(_words, answers)) - _UNTELLING]
        holds = torch.tensor([any(own in f" {_words(text)} " for own in wanted) for text in texts])
        read[0, : len(texts)] = holds.any()
        likelihood[0, : len(texts)] = _NOT_STATED * ~(chain & holds).any(1)
    return {"read": read, "log_likelihood": likelihood, "pairs": pairs}


def _words(text: str) -> str:
    """As answers are compared. In a script without spaces, each character is a word."""
    return normalize(UNSPACED.sub(r" \g<0> ", text))

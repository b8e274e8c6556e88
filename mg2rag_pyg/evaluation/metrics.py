"""Ranking metrics for one question, as trec_eval defines them."""

import math
from collections.abc import Iterable, Mapping, Sequence

from ..retrieval.hits import Hit
from .dataset import Page, Passage

# Name -> heading. A measure at a cut-off is named as in "recall@5".
METRICS = {
    "recall": "Recall",
    "hit": "Hit",
    "all": "All-gold",
    "mrr": "MRR",
    "ndcg": "nDCG",
    "passage": "Passage",
    "page": "Page",
    "corpus_page": "Corpus page",
}


def metric_of(measure: str) -> str:
    """A measure without its cut-off: "recall" for "recall@5"."""
    return measure.partition("@")[0]


def heading(measure: str) -> str:
    """A measure as a table's column heading: "Recall@5" for "recall@5"."""
    name, _, k = measure.partition("@")
    return f"{METRICS[name]}@{k}"


def score_ranking(ranking: Sequence[str], gold: Mapping[str, int], ks: Iterable[int]) -> dict[str, float]:
    """Score distinct document ids, best first. With G the gold documents and T the top k:

    recall = |G ∩ T| / |G|;  hit = [G ∩ T ≠ ∅];  all = [G ⊆ T];  mrr = 1 / the first gold rank in T, or 0;
    ndcg = Σ relevance / log₂(rank + 1) over T, divided by the same for the best possible top k.
    """
    gains, ideal = [gold.get(id, 0) for id in ranking], sorted(gold.values(), reverse=True)
    scores: dict[str, float] = {}
    for k in ks:
        ranks = [rank for rank, gain in enumerate(gains[:k], 1) if gain]
        scores |= {
            f"recall@{k}": len(ranks) / len(gold),
            f"hit@{k}": float(bool(ranks)),
            f"all@{k}": float(len(ranks) == len(gold)),
            f"mrr@{k}": 1 / ranks[0] if ranks else 0.0,
            f"ndcg@{k}": _dcg(gains[:k]) / _dcg(ideal[:k]),
        }
    return scores


def covers(hit: Hit, passages: Iterable[Passage]) -> bool:
    return any(
        overlaps(Passage(hit.document_id, hit.position.start, hit.position.end), own) for own in passages
    )


def overlaps(chunk: Passage, span: Passage) -> bool:
    """Whether the chunk holds an answering span's midpoint, or lies inside the span. Labels then outlast a
    change of chunker.
    """
    inside = span.start <= chunk.start < chunk.end <= span.end
    holds_middle = chunk.start <= (span.start + span.end) // 2 < chunk.end
    return chunk.document_id == span.document_id and (inside or holds_middle)


def score_passages(hits: Sequence[Hit], passages: Sequence[Passage], ks: Iterable[int]) -> dict[str, float]:
    """passage@k for each k: 1 if one of the top k hits `covers` an answering span, and otherwise 0."""
    return {f"passage@{k}": float(any(covers(hit, passages) for hit in hits[:k])) for k in ks}


def page_of(hit: Hit) -> Page:
    """The document and page that a hit is on."""
    return Page(hit.document_id, hit.position.page)


def score_pages(name: str, hits: Sequence[Hit], pages: Sequence[Page], ks: Iterable[int]) -> dict[str, float]:
    """`name`@k for each k: the share of the evidence `pages` among the first k distinct pages hit."""
    ranking = list(dict.fromkeys(map(page_of, hits)))
    return {f"{name}@{k}": len(set(pages).intersection(ranking[:k])) / len(set(pages)) for k in ks}


def _dcg(gains: Sequence[int]) -> float:
    return sum(gain / math.log2(rank + 1) for rank, gain in enumerate(gains, 1))

"""A question's neighbourhood: its best chunks, what each covers of it, and the entities that they share.

Every tensor has a fixed width, so the cost of what follows does not grow with the corpus.
"""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import pad

from ..graph.graph import ALIAS, SENTENCE_BITS
from ..nn.push import Mass
from .lexical import find_postings
from .queries import Probe
from .ragged import take
from .seeds import TextMatch, describes, name_weights, z_scores
from .space import SearchSpace

_TERMS, _SENTENCES, _CONTEXTS, _SHARED, _IMAGES = 32, 12, 48, 160, 4
_SCORED = 48  # sentences of a chunk, among which the best is sought


@dataclass(frozen=True)
class Candidates:
    """K chunks a question; T terms, N names, S sentences a chunk, U shared entities. Ids pad with -1."""

    chunk: Tensor  # [B, K]
    document: Tensor  # [B, K]
    pagerank: Tensor  # [B, K] log, relative to the best
    dense: Tensor  # [B, K] z-score, relative to the best
    depicted: Tensor  # [B, K] from 0 to 1, how well the question describes pictures that are its content
    term_share: Tensor  # [B, T] of the question's idf
    term_cover: Tensor  # [B, K, T] BM25's saturated frequency
    name_cover: Tensor  # [B, K, N] the specificity of each name in the question that the chunk is about
    sentence: Tensor  # [B, K, S]
    sentence_dense: Tensor  # [B, K, S] z-score, relative to the chunk's best sentence
    sentence_lexical: Tensor  # [B, K, S] the share of the question's idf that it holds
    entity: Tensor  # [B, U] those in two or more of the chunks
    entity_chunks: Tensor  # [B, U] in the whole corpus
    entity_named: Tensor  # [B, U] whether the question names it
    role: Tensor  # [B, K, U] the entity's role in the chunk, or -1
    mentions: Tensor  # [B, K, U] which of the chunk's sentences mention it, as bits
    mention_dense: Tensor  # [B, K, U] the best `sentence_dense` among those
    mention_lexical: Tensor  # [B, K, U] the best `sentence_lexical` among those


def match_sentences(
    space: SearchSpace,
    chunk: Tensor,
    query: Tensor | None,
    posting: Tensor,
    term_share: Tensor,
    limit: int | None,
) -> tuple[Tensor, Tensor, Tensor]:
    """[B, K, S] the first sentences of each chunk, their z-scores, and their shares of the question's idf."""
    sentence, table = space.chunk_sentences.padded(chunk, limit), space.text["sentences"]
    dense = torch.zeros_like(sentence, dtype=torch.float32)
    if query is not None:
        dense = z_scores(table, query, table.score(query, sentence.flatten(1))).view_as(sentence)
    holds = unpack(take(space.graph.posting_sentences, posting), sentence.size(2))
    return sentence, dense.masked_fill(sentence < 0, -1e3), (holds * term_share[:, None, :, None]).sum(2)


def score_sentences(space: SearchSpace, probe: Probe, chunk: Tensor, lexical: float) -> tuple[Tensor, Tensor]:
    """[B, K, S] each chunk's sentences, and their z-scores plus `lexical` × their share of the question."""
    posting = find_postings(space.graph, chunk, probe.terms)
    sentence, dense, share = match_sentences(space, chunk, probe.text, posting, probe.term_share, _SCORED)
    return sentence, dense + lexical * share


def unpack(bits: Tensor, width: int) -> Tensor:
    """[..., width] from a mask of sentences."""
    return (
        bits.unsqueeze(-1) >> (torch.arange(width, device=bits.device, dtype=bits.dtype) % SENTENCE_BITS)
    ) & 1


def describe(space: SearchSpace, probe: Probe, match: TextMatch, mass: Mass, chunk: Tensor) -> Candidates:
    graph, absent = space.graph, chunk < 0
    term_share = probe.term_share[:, :_TERMS]
    posting = find_postings(graph, chunk, probe.terms[:, :_TERMS])
    sentence, dense, lexical = match_sentences(space, chunk, match.query, posting, term_share, _SENTENCES)
    dense = dense - dense.amax(2, keepdim=True)

    context = space.chunk_contexts.padded(chunk, _CONTEXTS)
    entity, role = take(graph.context_index[1], context, -1), take(graph.context_role, context, -1)
    bits = take(graph.context_sentences, context)
    mentioned = unpack(bits, sentence.size(2)) == 0
    about = (entity[..., None] == probe.names[:, None, None]) & (role >= ALIAS)[..., None]
    shared, slot = _shared_entities(entity)

    def by_shared(values: Tensor, fill: float) -> Tensor:
        return values.new_full((*chunk.shape, shared.size(1) + 1), fill).scatter_(2, slot, values)[..., :-1]

    def relative(score: Tensor) -> Tensor:
        return (score - score.masked_fill(absent, -1e3).amax(1, keepdim=True)).masked_fill(absent, 0)

    depicted = torch.zeros_like(chunk, dtype=torch.float32)
    if probe.caption is not None:
        image = space.chunk_images(chunk, _IMAGES)
        depicted = describes(space, "images", probe.caption, image.flatten(1)).view_as(image).amax(2)
        depicted = depicted * take(space.picture_share, chunk)
    return Candidates(
        chunk=chunk,
        document=take(graph.chunk_document, chunk, -1),
        pagerank=relative((mass.at(chunk) + 1e-5).log()),
        dense=relative(match.dense(chunk)),
        depicted=depicted,
        term_share=term_share,
        term_cover=take(graph.posting_weight, posting),
        name_cover=about.any(2) * name_weights(space, probe.names)[:, None],
        sentence=sentence,
        sentence_dense=dense,
        sentence_lexical=lexical,
        entity=shared,
        entity_chunks=take(graph.entity_chunks, shared, 1),
        entity_named=(shared[:, :, None] == probe.names[:, None]).any(2),
        role=by_shared(role, -1),
        mentions=by_shared(bits, 0),
        mention_dense=by_shared(dense[:, :, None].masked_fill(mentioned, -4).amax(3).clamp_min(-4), -4),
        mention_lexical=by_shared(lexical[:, :, None].masked_fill(mentioned, 0).amax(3), 0),
    )


def _shared_entities(entity: Tensor) -> tuple[Tensor, Tensor]:
    """From each chunk's entities [B, K, E]: those that recur [B, U], and each one's slot among them, or U.

    If more than U recur, those of the better chunks are kept.
    """
    flat = entity.flatten(1)
    ordered, order = flat.sort(dim=1, stable=True)
    same = (ordered[:, 1:] == ordered[:, :-1]) & (ordered[:, 1:] >= 0)
    leads = ~pad(same, (1, 0))
    recurs = torch.zeros_like(leads).scatter_(1, order, leads & pad(same, (0, 1)))
    width = min(_SHARED, flat.size(1))
    number = (recurs.cumsum(1) - 1).masked_fill(~recurs, width).clamp_max(width)
    leader = order.gather(1, (torch.arange(flat.size(1), device=flat.device) * leads).cummax(1).values)
    slot = torch.empty_like(order).scatter_(1, order, number.gather(1, leader))
    return flat.new_full((len(flat), width + 1), -1).scatter_(1, slot, flat)[:, :-1], slot.view_as(entity)

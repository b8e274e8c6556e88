"""A query's best chunks by PageRank: what each covers of the query, and the entities that they share.

Every tensor has a fixed width, so the cost of what follows does not grow with the corpus.
"""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import pad

from ...graph.schema import Role
from ..lookup.sentences import in_sentences, score_sentences, term_shares
from ..lookup.space import SearchSpace
from ..queries import QueryBatch
from .balance import Balance, balance
from .likeness import chunk_looks, likeness
from .pictures import depicted
from .seeds import name_weights

TERMS, SENTENCES = 32, 12  # of a question, and of a chunk
_ENTITIES, _SHARED = 48, 160  # of a chunk; among all candidates
_LEAST_PAGERANK = 1e-5


@dataclass(frozen=True)
class Candidates:
    """K chunks a query; T terms, N names, S sentences and E entities a chunk, U shared entities."""

    chunk: Tensor  # [B, K]
    absent: Tensor  # [B, K] True for padding
    document: Tensor  # [B, K]
    pagerank: Tensor  # [B, K] log, less that of the best
    dense: Tensor  # [B, K] z-score, less that of the best
    depicted: Tensor | None  # [B, K] how well the question describes pictures that are its content
    photo: Balance | None
    term_share: Tensor  # [B, T] of the question's idf
    term_cover: Tensor  # [B, K, T] BM25's saturated frequency
    name_cover: Tensor  # [B, K, N] the specificity of each name in the question that the chunk is about
    sentence_lexical: Tensor  # [B, K, S] the share of the question's idf that each sentence holds
    entity: Tensor  # [B, U] those in two or more of the chunks
    entity_named: Tensor  # [B, U] whether the question names it
    role: Tensor  # [B, K, U] the entity's role in the chunk, or -1
    mention_lexical: Tensor  # [B, K, U] the best `sentence_lexical` among the sentences that mention it
    own_place: Tensor  # [B, K, E] for each of the chunk's own entities, as `shared_entities` gives it
    own_sentences: Tensor  # [B, K, E] which of the chunk's sentences mention that entity, as bits
    direct: Tensor | None = None  # [B, K, K] the weight of the edges from one chunk straight to another

    @property
    def mentions(self) -> Tensor:
        """[B, K, U] which of the chunk's sentences mention each shared entity, as bits."""
        return _by_shared(self.own_sentences, 0, self.own_place, self.entity)


def _by_shared(values: Tensor, fill: float, place: Tensor, shared: Tensor) -> Tensor:
    """[B, K, U] from a value for each of the chunk's own entities."""
    table = values.new_full((*place.shape[:2], shared.size(1) + 2), fill)
    return table.scatter_(2, place, values)[..., 1:-1]


def describe(
    space: SearchSpace, batch: QueryBatch, chunk: Tensor, pagerank: Tensor, regions: bool = True
) -> Candidates:
    """The `Candidates` that are `chunk` [B, K], whose PageRank is `pagerank` [B, K]."""
    words, holding = batch.linked, space.chunk_entities
    term_share = words.term_share[:, :TERMS]
    posting = space.postings.find(chunk, words.terms[:, :TERMS])
    lexical = term_shares(space, posting, term_share, SENTENCES)

    edge = holding.padded(chunk, _ENTITIES)
    entity = holding.target.take(edge)
    role, bits = holding.values["role"].take(edge), holding.values["sentences"].take(edge)
    topic = entity.masked_fill(role < Role.ALIAS, -1)
    about = (topic[..., None] == words.names[:, None, None]).any(2)
    shared, place = shared_entities(entity)
    best_mention = (in_sentences(space, bits, SENTENCES) * lexical[:, :, None]).amax(3)

    scores = [(pagerank + _LEAST_PAGERANK).log(), _dense(space, batch, chunk)]
    if batch.photo is not None:
        scores.append(likeness(space, batch, chunk, regions))
    own, absent = torch.stack(scores), chunk < 0
    own = (own - own.masked_fill(absent, -1e9).amax(2, keepdim=True)).masked_fill(absent, 0)
    document, photo = space.chunk_document.take(chunk), None
    if batch.photo is not None:
        illustrated = space.derived(chunk_looks).illustrated[chunk]
        photo = balance(space, batch, own[2], document, illustrated)
    return Candidates(
        chunk=chunk,
        absent=absent,
        document=document,
        pagerank=own[0],
        dense=own[1],
        depicted=None if batch.text_joint is None else depicted(space, batch, chunk, regions),
        photo=photo,
        term_share=term_share,
        term_cover=space.postings.weight.take(posting),
        name_cover=about * space.derived(name_weights).take(words.names)[:, None],
        sentence_lexical=lexical,
        entity=shared,
        entity_named=(shared[:, :, None] == words.names[:, None]).any(2),
        role=_by_shared(role, -1, place, shared),
        mention_lexical=_by_shared(best_mention, 0, place, shared),
        own_place=place,
        own_sentences=bits,
    )


def _dense(space: SearchSpace, batch: QueryBatch, chunk: Tensor) -> Tensor:
    """[B, K] z-scores with the question, up to a constant.

    A question with a photo leaves out its subject, which is most of what a chunk's vector holds. So there the
    chunk's best sentence stands for it.
    """
    if batch.text is None:
        return torch.zeros_like(chunk, dtype=torch.float32)
    if batch.photo is not None:
        return score_sentences(space, batch, chunk, 0)[1].amax(2)
    match = space.match(batch, "text", "chunks")
    return match.cosine(chunk) / match.deviation


def shared_entities(entity: Tensor) -> tuple[Tensor, Tensor]:
    """From each chunk's entities [B, K, E]: those that recur [B, U], and each one's place among them.

    Places count from 1. An entity that does not recur has place 0. If more than U recur, those of the better
    chunks are kept, and the others have place U + 1.
    """
    flat = entity.flatten(1)
    ordered, order = flat.sort(dim=1, stable=True)
    beside = pad(ordered, (1, 1), value=-1)
    leads = ordered != beside[:, :-2]  # the first of its kind, which comes from the best chunk
    recurs = torch.empty_like(leads).scatter_(1, order, leads & (ordered == beside[:, 2:]))
    width = min(_SHARED, flat.size(1))
    place = (recurs.cumsum(1) * recurs).clamp_max_(width + 1)
    leader = order.gather(1, (torch.arange(flat.size(1), device=flat.device) * leads).cummax(1).values)
    slot = torch.empty_like(order).scatter_(1, order, place.gather(1, leader))
    return flat.new_full((len(flat), width + 2), -1).scatter_(1, slot, flat)[:, 1:-1], slot.view_as(entity)

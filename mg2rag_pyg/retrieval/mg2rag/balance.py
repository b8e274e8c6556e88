"""Weighing a query's words against its photo, by how much each of them tells this index's chunks apart."""

from typing import NamedTuple

import torch
from torch import Tensor

from ..lookup.space import SearchSpace
from ..padded import best
from ..queries import QueryBatch
from .memo import once_a_batch

_LEAST_WORDS = 0.05  # enough to pick a passage within a document
_ASKING = 0.5  # the weight from which words ask for more than what the photo shows
_RIVALS = 8  # the documents that the best one is compared with
_UNLIKE = 4  # z-scores behind the best, from where a chunk is not like the photo at all
_IDENTIFIED = 1.5  # the lead, in z-scores, from which the photo has singled out one document
_ILLUSTRATED = 3  # how much surer a match is when a topic's name and its pictures agree on it
_MOST = 64  # past this ratio the words break only ties
_TERMS = 0.085  # of `chain_terms`, for each unit of idf / spread; a z-score of BM25 is about two such units
_MOST_TERMS = 1.5  # of `chain_terms`, for all terms together, whose z-scores grow with the index


class Balance(NamedTuple):
    """What a batch's photos add to chain scores."""

    reward: Tensor
    """[B, K] each candidate's likeness to the photo, from 0 up, in units of the question's score."""
    leads_on: Tensor
    """[B, 1] from 0 to 1, whether a chain may go on to a linked chunk that is not like the photo."""
    terms: Tensor
    """[B, T] what each term of the question counts for, as `term_weights` gives it."""


@once_a_batch
def words_weight(space: SearchSpace, batch: QueryBatch) -> Tensor:
    """[B, 1] up to 1: the idf of a question's terms together, against that of the index's rarest term.

    "Which bird is this?" has next to none in an index of birds.
    """
    information = space.term_idf[batch.linked.terms].double().sum(1, keepdim=True).float()
    return (information / max(float(space.terms.rarest), 1e-9)).clamp(_LEAST_WORDS, 1)


def term_weights(space: SearchSpace, batch: QueryBatch) -> Tensor:
    """[B, T] each term's idf, over the question's *spread*: the root mean square of its BM25 in all chunks.

    The words then count in z-scores, as the photo does: a term that few chunks hold counts for much, and one
    that many hold for little, even if it is all that the question says.
    """
    idf = space.term_idf[batch.linked.terms].double()
    holding = (-idf).exp()  # the share of the chunks that hold the term
    spread = (idf.square() * holding).sum(1, keepdim=True).sqrt()
    scale = torch.maximum(spread / _TERMS, idf.sum(1, keepdim=True) / _MOST_TERMS)
    return (idf / scale.clamp_min(1e-9)).float()


def balance(
    space: SearchSpace, batch: QueryBatch, likeness: Tensor, document: Tensor, illustrated: Tensor
) -> Balance:
    """A photo counts by the square of its best document's lead over the next few, and by 1 / `words_weight`.

    Args:
        likeness: [B, K] the candidates' z-scores, less the best.
        document: [B, K] theirs, or -1 for padding.
        illustrated: [B, K] from 0 to 1, whether each has a topic that its pictures show.
    """
    words = words_weight(space, batch)
    likeness = likeness.clamp_min(-_UNLIKE).masked_fill(document < 0, -_UNLIKE)
    rivals = best(likeness, document, _RIVALS + 1)[0].clamp_min(-_UNLIKE)
    lead = (rivals[:, :1] - rivals).sum(1, keepdim=True) / max(rivals.size(1) - 1, 1)
    sureness = 1 + _ILLUSTRATED * illustrated.gather(1, likeness.argmax(1, keepdim=True))
    weight = (lead.clamp_min(1).square() * sureness / words).clamp_max(_MOST)
    asks = ((words - _LEAST_WORDS) / _ASKING).clamp_max(1)
    leads_on = asks * (lead / _IDENTIFIED).square().clamp_max(1)
    return Balance((likeness + _UNLIKE) * weight, leads_on, term_weights(space, batch))

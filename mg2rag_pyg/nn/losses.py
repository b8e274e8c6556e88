"""The two losses, on the scores [B, K] of candidates. Each returns [B], with 0 where there is no label."""

import torch
from torch import Tensor
from torch.nn.functional import softplus

_NEVER = -1e9  # in place of -inf, whose gradients are NaN


def contrastive_loss(score: Tensor, gold: Tensor, used: Tensor) -> Tensor:
    """The mean over gold documents d of -log(P_d / (P_d + N)).

    P_d sums exp(score) over d's chunks, and N over the chunks of no gold document. The candidates are the
    best that the training-free retriever finds, so all negatives are hard. Gold documents do not compete.

    `gold` [B, K] numbers each candidate's gold document, under K, or is -1. Padding is not `used`.

    >>> contrastive_loss(torch.zeros(1, 3), torch.tensor([[0, 1, -1]]), torch.ones(1, 3, dtype=torch.bool))
    tensor([0.6931])
    """
    member = (gold[:, None] == torch.arange(gold.size(1), device=gold.device)[:, None]) & used[:, None]
    positive = score[:, None].where(member, _NEVER).logsumexp(2)
    negative = score.where(used & (gold < 0), _NEVER).logsumexp(1, keepdim=True)
    found = member.any(2)
    return softplus(negative - positive).where(found, 0).sum(1) / found.sum(1).clamp_min(1)


def qa_loss(score: Tensor, log_likelihood: Tensor, read: Tensor) -> Tensor:
    """-log Σₖ p(k | question) p(answer | question, k), as in RAG-Sequence (Lewis et al., 2020).

    The sum, and the softmax of `score` that gives p(k | question), run over the candidates that the
    generator has `read`. The gradient reaches the retriever through `score`, and the generator through
    `log_likelihood`.
    """
    joint = (score.where(read, _NEVER).log_softmax(1) + log_likelihood).where(read, _NEVER)
    return -joint.logsumexp(1).where(read.any(1), 0)

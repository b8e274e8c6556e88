"""The losses, on scores [B, K]. Each returns [B], with 0 where there is no label."""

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


def qa_loss(
    chain_score: Tensor, log_likelihood: Tensor, read: Tensor, believed: Tensor | None = None
) -> Tensor:
    """-log Σₖ p(chain k | question) p(answer | question, chain k), as in RAG-Sequence (Lewis et al., 2020).

    The sum, and the softmax of `chain_score` that gives p(chain | question), run over the chains that were
    `read`. Chains that share a first hop do not compete for it: only a step that misses the answer loses.
    The gradient reaches the retriever through `chain_score`, and a generator through `log_likelihood`.

    Given other chain scores `believed`, it is that loss's upper bound under their posterior. Chains that
    explain the answer equally well then keep their believed odds, where otherwise nothing holds them.
    """
    joint = (chain_score.where(read, _NEVER).log_softmax(1) + log_likelihood).where(read, _NEVER)
    guide = joint if believed is None else (believed + log_likelihood).where(read, _NEVER)
    posterior = guide.detach().log_softmax(1)
    return (posterior.exp() * (posterior - joint)).where(read, 0).sum(1)


def anchor_loss(score: Tensor, prior: Tensor, used: Tensor, temperature: float = 2) -> Tensor:
    """T² KL(softmax(prior / T) ‖ softmax(score / T)), as in distillation (Hinton et al., 2015)."""
    target, found = ((own / temperature).where(used, _NEVER).log_softmax(1) for own in (prior, score))
    return temperature**2 * (target.exp() * (target - found)).sum(1)

import math

import pytest
import torch
from random_graphs import on_every_device

from mg2rag_pyg.nn import anchor_loss, contrastive_loss, qa_loss


@on_every_device
def test_contrastive_loss_pools_a_documents_chunks_and_sets_each_against_the_negatives(device):
    score = torch.tensor([[1.0, 2, 3, 4, 99]] * 3, device=device).log().requires_grad_()
    gold = torch.tensor([[0, 1, 0, -1, -1], [-1] * 5, [0, 0, 1, 1, -1]], device=device)
    loss = contrastive_loss(score, gold, torch.tensor([[True] * 4 + [False]] * 3, device=device))
    assert loss.tolist() == pytest.approx([-(math.log(4 / 8) + math.log(2 / 6)) / 2, 0, 0])
    loss.sum().backward()
    assert score.grad.sign().tolist() == [[-1, -1, -1, 1, 0], [0] * 5, [0] * 5]


@on_every_device
def test_qa_loss_marginalises_over_what_was_read(device):
    score = torch.tensor([[1.0, 3, 99]] * 2, device=device).log().requires_grad_()
    likelihood = torch.tensor([[0.8, 0.2, 1]] * 2, device=device).log().requires_grad_()
    loss = qa_loss(score, likelihood, torch.tensor([[True, True, False], [False] * 3], device=device))
    assert loss.tolist() == pytest.approx([-math.log(0.25 * 0.8 + 0.75 * 0.2), 0])
    loss.sum().backward()
    assert score.grad.sign().tolist() == [[-1, 1, 0], [0, 0, 0]]
    assert likelihood.grad.sign().tolist() == [[-1, -1, 0], [0, 0, 0]]


def test_believed_chains_keep_their_odds_when_the_answer_cannot_tell_them_apart():
    believed, read = torch.tensor([[2.0, 0, 1]]), torch.ones(1, 3, dtype=torch.bool)
    likelihood, score = torch.tensor([[0.0, 0, -30]]), torch.tensor([[0.0, 2, -9]], requires_grad=True)
    free, held = (qa_loss(score, likelihood, read, own) for own in (None, believed))
    assert free < 1e-3 < held and torch.autograd.grad(held.sum(), score)[0].sign().tolist() == [[-1, 1, 1]]
    torch.testing.assert_close(
        qa_loss(believed, likelihood, read, believed), qa_loss(believed, likelihood, read)
    )


def test_the_anchor_is_zero_only_for_the_priors_own_gaps():
    prior, used = torch.tensor([[0.0, -1, -9]]), torch.tensor([[True, True, False]])
    assert anchor_loss(torch.tensor([[5.0, 4, 99]]), prior, used).abs() < 1e-6
    assert anchor_loss(torch.tensor([[4.0, 5, 0]]), prior, used) > 0.1

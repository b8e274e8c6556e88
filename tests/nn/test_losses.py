import math

import pytest
import torch
from random_graphs import on_every_device

from mg2rag_pyg.nn import contrastive_loss, qa_loss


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

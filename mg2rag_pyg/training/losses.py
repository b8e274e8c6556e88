"""The built-in losses on a batch of examples. One of your own is a function of the same kind."""

from collections.abc import Callable
from typing import TypeAlias

from torch import Tensor

from ..nn.dual_graphs import DualGraphs
from ..nn.losses import anchor_loss, contrastive_loss, qa_loss

Loss: TypeAlias = Callable[[DualGraphs, Tensor], Tensor]
"""(examples, the candidates' scores [B, K]) -> a value for each question that has the label it needs."""


def contrastive(data: DualGraphs, score: Tensor) -> Tensor:
    """Each gold result against all other candidates."""
    query = data.query
    return contrastive_loss(score, query.gold, query.chunk >= 0)[(query.gold >= 0).any(1)]


def qa(data: DualGraphs, score: Tensor, beside_gold: bool = True) -> Tensor:
    """The answer's likelihood under the candidates' chains. A chain gains what each of its chunks gains.

    An answer says nothing of the chunks that do not lead to it. So unless a question's gold results are
    learned from `beside_gold`, the first ranking's chains decide which ones are to get the credit.
    """
    query = data.query
    gain = (query.chain * (score - query.prior)[:, None]).sum(2)
    believed = query.chain_score + gain * ((query.golds > 0) & beside_gold)[:, None]
    return qa_loss(query.chain_score + gain, query.log_likelihood, query.read, believed)[query.read.any(1)]


def anchor(data: DualGraphs, score: Tensor) -> Tensor:
    """Holds self-made questions near the first ranking, since much of what sets them apart is not real."""
    query = data.query
    return anchor_loss(score, query.prior, query.chunk >= 0)[query.self_made]

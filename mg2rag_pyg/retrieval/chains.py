"""Scoring chunks by the chains that they are part of.

A chain is a few chunks that together answer a question. Its score rewards each chunk's own match, the share
of the question that they cover together, and the links between them; each further chunk has a cost. A
chunk's score is the log of its probability of being in the chain, under a softmax over a beam of chains.
When one chunk covers the whole question, no second pays its cost, and the ranking is that of a single hop.
"""

import torch
from torch import Tensor

from ..graph.graph import ALIAS, NAME
from ..nn.vectors import stable_topk
from .candidates import Candidates
from .settings import MG2RAGSettings

_BEAM = 12


def link_ends(c: Candidates, s: MG2RAGSettings) -> tuple[Tensor, Tensor]:
    """[B, K, U] how strongly each chunk mentions each entity, and how strongly it is about it.

    A mention counts for more in a sentence that matches the question. An entity that the question itself
    names leads nowhere new.
    """
    rarity = ((c.entity_chunks - 1).clamp_min(1).pow(-s.link_rarity / 2) * ~c.entity_named)[:, None]
    return (c.role == NAME) * (s.link_match * c.mention_lexical).exp() * rarity, (c.role >= ALIAS) * rarity


def links(c: Candidates, s: MG2RAGSettings) -> Tensor:
    """[B, K, K] how well chunk j follows from chunk i: j is about an entity in i, or mentions it too.

    Over the entities that they share this is a 4-norm: nearly their maximum, but one matrix product.
    """
    mention, about = (end.double().square().square() for end in link_ends(c, s))
    shared = s.link_shared**4 / (c.entity_chunks - 1).clamp_min(1)[:, None]
    apart = c.document[:, :, None] != c.document[:, None]  # one document's chunks share entities anyway
    return (mention @ (about + shared * mention).mT).sqrt().sqrt().float() * apart


def score_chains(c: Candidates, link: Tensor, s: MG2RAGSettings) -> Tensor:
    """[B, K] log probabilities, up to a constant."""
    absent = torch.where(c.chunk < 0, -1e4, 0)
    holds = torch.where(c.term_cover > 0, s.chain_presence + (1 - s.chain_presence) * c.term_cover, 0)
    parts = [
        s.chain_terms * holds * c.term_share[:, None],
        s.chain_names * c.name_cover,
        s.chain_pictures * c.depicted[:, :, None],
    ]
    cover = torch.cat(parts, dim=2).double()
    following = s.chain_next_pagerank * c.pagerank + s.chain_next_dense * c.dense + absent
    size, rows = c.chunk.size(1), torch.arange(len(c.chunk), device=c.chunk.device)[:, None]
    single = torch.eye(size, dtype=torch.bool, device=c.chunk.device)

    # A beam starts from the empty chain. `score` [B, chains, K] extends each chain with each chunk.
    score = (
        s.chain_first_pagerank * c.pagerank + s.chain_first_dense * c.dense + absent + cover.sum(2).float()
    )[:, None]
    members, covered, linked = (
        torch.zeros_like(score, dtype=torch.bool),
        cover[:, :1] * 0,
        torch.zeros_like(score),
    )
    total = score[:, 0]
    for length in range(2, s.chain_length + 1):
        kept, slot = stable_topk(score.flatten(1), _BEAM)
        parent, last = slot // size, slot % size
        members = members[rows, parent] | single[last]
        covered = torch.maximum(covered[rows, parent], cover[rows, last])
        linked = torch.maximum(linked[rows, parent], link[rows, last])
        gain = (cover[:, None] - covered[:, :, None]).clamp_min(0).sum(3).float()
        cost = s.chain_hop_cost if length == 2 else s.chain_long_cost
        score = (kept[:, :, None] + following[:, None] + gain + s.chain_link * linked - cost).masked_fill(
            members, -1e4
        )
        # Each new chain counts for its last chunk and for its earlier ones.
        earlier = score.logsumexp(2, keepdim=True).expand_as(score).masked_fill(~members, -1e4)
        total = torch.cat([total[:, None], score, earlier], dim=1).logsumexp(1)
    return total

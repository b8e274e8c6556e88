"""The micro graph's phrases.

A phrase is one mention of an entity, in one sentence. It leads to the sentences of other documents that
mention the entity too, or whose chunk is about it.
"""

import torch
from torch import Tensor

from ...graph.schema import ENTITY, Role
from ...nn.topk import stable_topk
from ..explain.flow import first_nodes
from .blocks import Blocks, Edges, Features, Nodes, strongest_edges
from .neighbourhood import Neighbourhood, at_slots
from .parts import added_parts
from .sentences import Sentences

_PHRASES, _LEADS = 48, 3  # of a query; those that lead into one sentence
_NAME = 2  # how much more a name promises than a plain phrase, unless the question has it already


def phrase_blocks(
    near: Neighbourhood, sentences: Sentences, anchor: Tensor, worth: Tensor, x: Features
) -> tuple[Tensor, Blocks]:
    """The entities [B, P] of the most promising phrases, and those phrases' nodes and edges.

    A phrase promises much if it is a rare name, not in the question, that some candidate is about.

    Args:
        anchor: [B, A] the sentences whose phrases count.
        worth, x: [B, S] how likely each sentence is to be evidence, and its features.
    """
    candidates, take, mentions = near.candidates, sentences.take, near.candidates.mentions
    destination = near.about.sum(1).clamp_max(1)
    proper = near.space.entity_role[candidates.entity] > Role.CONCEPT
    promise = near.rarity.log() + destination + _NAME * proper - _NAME * candidates.entity_named
    bits = take(mentions, take(sentences.slot, anchor))
    mentioned = ((bits >> take(sentences.place, anchor)[:, :, None]) & 1).bool()
    mentioned &= take(sentences.used, anchor)[:, :, None]
    found = (take(worth, anchor)[:, :, None] + promise[:, None]).where(mentioned, -torch.inf)
    strength, chosen = stable_topk(found.flatten(1), _PHRASES)
    used, home, slot = strength.isfinite(), anchor.gather(1, chosen // bits.size(2)), chosen % bits.size(2)
    entity = candidates.entity.gather(1, slot).where(used, -1)

    role = sentences.of_chunk(at_slots(candidates.role, slot)).mT  # [B, P, S]
    own_topic = role.gather(2, home[:, :, None])[..., 0] >= Role.ALIAS
    features = {
        **near.entity_features(entity),
        **{name: take(x[name], home) for name in ("prior", "prior_odds", "dense", "terms")},
        "own_topic": own_topic,
        "spread": near.held.sum(1).gather(1, slot).log1p() / 2,
        "destination": destination.gather(1, slot),
    }
    place = torch.arange(home.size(1), device=home.device).expand_as(home)
    leads = _leads(near, sentences, home, role, sentences.within(at_slots(mentions, slot)).mT, strength)
    return entity, {
        "phrase": Nodes(used, entity + first_nodes(near.space)[ENTITY], None, features),
        "sentence__holds__phrase": Edges(home, place, used, {"about": own_topic}),
        "phrase__leads_to__sentence": leads,
    }


def _leads(
    near: Neighbourhood, sentences: Sentences, home: Tensor, role: Tensor, mentions: Tensor, strength: Tensor
) -> Edges:
    """From phrases to the sentences of other documents, with what each adds to the phrase's own sentence.

    Args:
        home, strength: [B, P] each phrase's sentence, and how promising it is.
        role, mentions: [B, P, S] its entity's role in each sentence's chunk; whether the sentence names it.
    """
    take, document = sentences.take, sentences.of_chunk(near.document)
    about = role >= Role.ALIAS
    joined = (mentions | about) & (take(document, home)[:, :, None] != document[:, None])
    alike = take(sentences.vectors, home) @ sentences.vectors.mT
    terms, own_terms = sentences.terms[:, None], take(sentences.terms, home)[:, :, None]
    both = take(sentences.holds, home) @ sentences.held_share.mT
    in_chunk = take(sentences.of_chunk(near.holds), home) @ sentences.held_share.mT
    attr = {
        "about": about,
        "title": role == Role.TITLE,
        "mentions": mentions,
        "similarity": 2 * alike,
        "residual": sentences.lead[:, None] - alike * take(sentences.lead, home)[:, :, None],
        "adds": 6 * (terms - both),
        "lacks": 4 * (own_terms - both),
        "union": 3 * (terms + own_terms - both),
        "chunk_adds": 6 * (terms - in_chunk),
        **added_parts(take(sentences.parts.cover, home), sentences.parts.cover),
    }
    return strongest_edges(joined, strength[:, :, None] + about, _LEADS, attr)

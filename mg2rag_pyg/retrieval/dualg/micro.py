"""The micro graph, for checking candidates: their sentences, the phrases in those, and their regions."""

from torch import Tensor

from ...graph.schema import Role
from ...nn.topk import top_positions
from ..explain.flow import first_nodes
from .blocks import Blocks, Features, Nodes
from .neighbourhood import Neighbourhood, standings
from .phrases import phrase_blocks
from .regions import region_blocks
from .sentences import NEVER, Sentences

_ANCHORS = 32  # the best sentences, which the others are compared with, and whose phrases count
_ENTITIES = 8  # of a sentence, among which the question's names are sought


def micro_blocks(near: Neighbourhood) -> Blocks:
    """The types and features that `nn.dual_graphs.FEATURES` lists."""
    sentences = Sentences(near)
    worth = (sentences.of_chunk(near.prior) / 2 + sentences.match / 2).where(sentences.used, NEVER)
    anchor = top_positions(worth, _ANCHORS)
    x = _sentence_features(near, sentences, anchor)
    entity, phrases = phrase_blocks(near, sentences, anchor, worth, x)
    node = sentences.row + first_nodes(near.space)["sentence"]
    blocks: Blocks = {"sentence": Nodes(sentences.used, node, sentences.slot, x), **phrases}
    if near.directions and len(near.space.graph.region_image):
        best_of_chunk = sentences.slot.where(sentences.used & (sentences.match == 0), -1)
        blocks |= region_blocks(near, best_of_chunk, entity)
    return blocks


def _sentence_features(near: Neighbourhood, sentences: Sentences, anchor: Tensor) -> Features:
    """How each sentence matches the question, by itself and beside the `anchor` sentences of other chunks."""
    space, of_chunk, take = near.space, sentences.of_chunk, sentences.take
    entity = space.sentence_entities.targets(sentences.row, _ENTITIES)
    asked = (entity[..., None] == near.batch.linked.names[:, None, None]).any(3) & (entity >= 0)

    elsewhere = take(sentences.slot, anchor)[:, :, None] != sentences.slot[:, None]
    weight = (
        take(of_chunk(near.odds) * sentences.match.exp() * sentences.used, anchor)[:, :, None] * elsewhere
    )
    agreement = weight * (take(sentences.vectors, anchor) @ sentences.vectors.mT)  # [B, anchors, S]
    explained = (agreement * take(sentences.lead, anchor)[:, :, None]).amax(1)
    return {
        "by_photo": near.by_photo,
        **{name: of_chunk(own) for name, own in near.prior_features.items()},
        **standings("dense", sentences.dense, ~sentences.used),
        "in_chunk": sentences.behind_chunk(sentences.dense).exp(),
        "terms": 3 * sentences.terms,
        "best_terms": 3 * (sentences.terms - sentences.terms.amax(1, keepdim=True)) + 1,
        "new_terms": 6 * (sentences.held_share * of_chunk(near.novelty)).sum(2),
        "chunk_terms": 2 * of_chunk(near.terms),
        "opening": sentences.place == 0,
        "asked": (asked * space.entity_chunks[entity].rsqrt()).amax(2),
        "names": (space.entity_role[entity] > Role.CONCEPT).sum(2).log1p() / 2,
        "unexplained": sentences.lead - explained,
        "agrees": 4 * agreement.sum(1) / weight.sum(1).clamp_min(0.1),
        **sentences.parts.features(of_chunk(near.odds)),
    }

"""The macro graph, for routing: chunks, whole images and concepts. It sees no sentence and no region."""

import torch
from torch import Tensor

from ...graph.schema import ENTITY, IMAGE, Role
from ...nn.topk import stable_topk
from ..lookup.space import SearchSpace
from .blocks import Blocks, Edges, Features, Nodes, others, strongest_edges
from .neighbourhood import LEXICAL, Neighbourhood, about_mean, at_slots, behind, centred, standings, views
from .parts import added_parts

_CONCEPTS, _CONCEPTS_EACH, _PARTNERS, _SHOWN, _LIKE_IMAGES = 16, 6, 6, 4, 3
_LINKED, _COMPLEMENTS, _RANKED = 4, 3, 0.5  # in the choice of a chunk's partners
_NO_PICTURE = -4  # the z-score of a chunk that shows none
_REVERSED = {  # a pair's feature -> the name of the same, seen from its other end
    "adds": "lacks",
    "adds_name": "lacks_name",
    "cites": "cited",
    "cites_asked": "cited_asked",
}


def macro_blocks(near: Neighbourhood) -> Blocks:
    """The types and features that `nn.dual_graphs.FEATURES` lists."""
    slot, concept = choose_concepts(near)
    role, chunk = at_slots(near.candidates.role, slot), chunk_features(near)
    pairs = pair_features(near, near.candidates.role == Role.NAME)
    linked = (pairs["cites"] + pairs["shares_name"]) / 3
    blocks: Blocks = {
        "concept": concept_nodes(near, concept),
        "chunk__partner__chunk": partners(near, pairs, linked, _PARTNERS),
        "chunk__mentions__concept": mention_edges(role, _CONCEPTS_EACH, {}),
    }
    if near.batch.photo is not None:
        chunk |= _photo_features(near)
    if near.directions:
        shown, pictured = _images(near)
        chunk, blocks = chunk | shown, blocks | pictured
    return {"chunk": chunk_nodes(near, chunk), **blocks}


def choose_concepts(near: Neighbourhood) -> tuple[Tensor, Tensor]:
    """(slot among the shared entities, entity): rare ones of good chunks, above all the chunks' topics."""
    candidates = near.candidates
    weight = torch.add(candidates.role > Role.CONCEPT, near.held.float(), alpha=0.2)
    worth = (weight * (near.prior / 3).exp()[:, :, None]).sum(1) * near.rarity * (1 + 2 * near.about.any(1))
    worth, slot = stable_topk(worth * (near.held.sum(1) > 1), _CONCEPTS)
    return slot, candidates.entity.gather(1, slot).masked_fill(worth <= 0, -1)


def concept_nodes(near: Neighbourhood, entity: Tensor) -> Nodes:
    return Nodes(entity >= 0, entity + near.space.nodes[ENTITY].start, None, near.entity_features(entity))


def chunk_nodes(near: Neighbourhood, features: Features) -> Nodes:
    return Nodes(near.used, near.chunk, torch.arange(near.chunk.size(1), device=near.chunk.device), features)


def mention_edges(role: Tensor, limit: int, further: Features) -> Edges:
    """From each chunk to the `limit` concepts that have the highest `role` [B, K, concepts] in it."""
    attr = {"about": role >= Role.ALIAS, "name": role == Role.NAME} | further
    into_chunk = strongest_edges(role.mT >= 0, role.mT, limit, {name: own.mT for name, own in attr.items()})
    return into_chunk.reversed()


def chunk_features(near: Neighbourhood) -> Features:
    """How each chunk, as a whole, matches the question."""
    space, candidates, names = near.space, near.candidates, near.candidates.name_cover
    weight = near.odds[:, :, None] * near.holds
    lexical = LEXICAL * (candidates.term_cover * candidates.term_share[:, None]).sum(2)
    return near.prior_features | {
        "by_photo": near.by_photo,
        "names_asked": names.amax(1).sum(1, keepdim=True) / 2,
        "terms_asked": (candidates.term_share > 0).sum(1, keepdim=True).log1p() / 2,
        "rank": 2 / torch.arange(2, 2 + near.chunk.size(1), device=space.device),
        "opens": space.chunk_document[near.chunk - 1] != near.document,
        **views("pagerank", candidates.pagerank),
        **standings("dense", near.parts.whole, near.unused),
        **standings("lexical", lexical, near.unused),
        "terms": 2 * near.terms,
        "own_terms": 4 * (near.held_share / (1 + weight.sum(1, keepdim=True) - weight)).sum(2),
        "new_terms": 4 * (near.held_share * near.novelty).sum(2),
        "names": names.sum(2),
        "best_name": names.amax(2),
        **near.parts.features(near.odds),
    }


def pair_features(near: Neighbourhood, naming: Tensor) -> Features:
    """[B, K, K] what one chunk adds to another, and which entities join them.

    Args:
        naming: [B, K, U] how much each chunk's mention of a name counts.
    """
    candidates, names = near.candidates, near.candidates.name_cover
    name, rarity = candidates.role == Role.NAME, near.rarity[:, None]
    unasked = rarity.masked_fill(candidates.entity_named[:, None], 0)
    shared = {  # what the source chunk has, what the target has, and what each entity that they share weighs
        "cites": (naming, near.about, unasked.sqrt()),
        "cites_asked": (name, near.about, rarity - unasked),
        "twins": (near.about, near.about, rarity),
        "shares_name": (name, name, unasked),
        "shares_concept": (candidates.role == Role.CONCEPT, near.held, unasked),
    }
    source, target, weight = map(torch.stack, zip(*shared.values(), strict=True))
    through = dict(zip(shared, ((source * weight) @ target.float().mT).log1p(), strict=True))

    adds = near.terms[:, None] - near.held_share @ near.holds.mT
    alike, dense = near.vectors @ near.vectors.mT, about_mean(near.parts.whole, near.used) / 2
    siblings = near.document[:, :, None] == near.document[:, None]
    attr = through | {
        "source": near.odds[:, :, None],
        "target": near.odds[:, None],
        "similarity": 2 * alike,
        "residual": dense[:, None] - alike * dense[:, :, None],  # the match that the source does not explain
        "siblings": siblings,
        "adjacent": siblings & ((near.chunk[:, :, None] - near.chunk[:, None]).abs() == 1),
        "union": 2 * (near.terms[:, :, None] + adds),
        "adds": 4 * adds,
        "adds_name": (names[:, None] - names[:, :, None]).clamp_min(0).sum(3),
        "cites": 2 * through["cites"],
        **added_parts(near.parts.cover, near.parts.cover),
    }
    if candidates.direct is not None:  # an edge of the index counts as a name that leads to the target
        attr |= {"linked": candidates.direct, "cites": torch.maximum(attr["cites"], candidates.direct)}
    return attr | {back: attr[forth].mT for forth, back in _REVERSED.items()}


def partners(near: Neighbourhood, pairs: Features, linked: Tensor, limit: int) -> Edges:
    """Into each chunk from those that are `linked` with it, add terms to it, resemble it, or rank well."""
    worth = (
        pairs["similarity"]
        .add(torch.maximum(linked, linked.mT), alpha=_LINKED)
        .add(pairs["lacks"], alpha=_COMPLEMENTS / 4)
        .add(near.prior[:, :, None], alpha=_RANKED)
    )
    return strongest_edges(others(near.used), worth, limit, pairs)


def _photo_features(near: Neighbourhood) -> Features:
    """How much each chunk's text, and the name of its topic, are like the photo."""
    space, holding = near.space, near.space.chunk_entities
    features = standings("photo_text", space.match(near.batch, "photo", "chunks").z(near.chunk), near.unused)
    if len((names := space.match(near.batch, "photo", "names")).table):
        edge = holding.padded(near.chunk, 16)
        role, place = holding.values["role"][edge].max(2, keepdim=True)
        name = space.entity_name[holding.target[edge.gather(2, place)]][..., 0]
        features |= views("photo_topic", behind(names.z(name), (name < 0) | (role[..., 0] < Role.ALIAS)))
    return features


def _images(near: Neighbourhood) -> tuple[Features, Blocks]:
    """What each chunk takes from its best image; and the images, with their edges."""
    space, (image, shows) = near.space, near.images
    vectors, used = space.table("images", "joint").vectors[image].float(), image >= 0
    count = shows.sum(2)
    own, by_chunk = Features(), {"pictures": count.log1p()}
    for name, z in near.looks(vectors).items():
        own |= standings(name, z, ~used)
        by_chunk |= standings(name, z[:, None].where(shows, _NO_PICTURE).amax(2), count == 0)
    if "whole_page" in space.graph[IMAGE]:
        own["whole_page"] = space.derived(_whole_pages)[image]
    directions = centred(vectors, used)
    alike = directions @ directions.mT
    share = 1 / shows.sum(1, keepdim=True).clamp_min(1)
    shown = strongest_edges(shows.mT, share.mT, _SHOWN, {"share": share.mT})
    return by_chunk, {
        "image": Nodes(used, image + space.nodes[IMAGE].start, None, own),
        "chunk__shows__image": shown.reversed(),
        "image__resembles__image": strongest_edges(
            others(used), alike, _LIKE_IMAGES, {"similarity": 2 * alike}
        ),
    }


def _whole_pages(space: SearchSpace) -> Tensor:
    return space.graph[IMAGE].whole_page.to(space.device)

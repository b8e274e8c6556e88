"""The macro graph, for routing: chunks, whole images and concepts, joined by similarity and co-occurrence."""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from ...graph.schema import ENTITY, IMAGE, Role
from ...nn.topk import top_positions
from ...nn.vectors import VectorTable
from .blocks import Links, Nodes, Schema, Stores, assemble
from .neighbourhood import Neighbourhood, behind, both, views

_PARTNERS, _LIKE_IMAGES, _TOPICS = 8, 2, 4
_LINKED, _COMPLEMENTS, _RANKED = 4, 3, 0.5  # in the choice of a chunk's partners
_REVERSED = {  # a pair's feature -> the name of the same, seen from its other end
    "adds": "lacks",
    "adds_name": "lacks_name",
    "link": "link_back",
    "cites": "cited",
    "cites_asked": "cited_asked",
}

MACRO = Schema(
    nodes=(
        "chunk", "concept", "image", "by_photo", "names_asked", "rank", "opens", "sentences",
        *both("prior", "pagerank", "dense", "lexical", "photo", "photo_topic", "photo_image"),
        "terms", "own_terms", "new_terms", "opening_terms", "sentence_terms", "names", "best_name",
        "rarity", "named", "topic", "proper", "cosine",
    ),
    edges=(
        "chunk>chunk", "chunk>concept", "concept>chunk", "chunk>image", "image>chunk", "image>image",
        "source", "target", "similarity", "residual", "siblings", "union", "adds", "lacks", "adds_name",
        "lacks_name", "link", "link_back", "cites", "cited", "cites_asked", "cited_asked", "twins",
        "shares_name", "shares_matched", "shares_concept", "about", "name", "dense", "lexical", "placed",
    ),
)  # fmt: skip


def macro_graph(near: Neighbourhood, link: Tensor) -> Stores:
    """`link` [B, K, K] is how well one chunk follows from another, as `mg2rag.links` has it."""
    space, candidates = near.space, near.candidates
    slot = torch.arange(candidates.chunk.size(1), device=space.device)
    odds = (near.prior / 2).exp()
    chunk = _text_features(near, odds) | views("prior", near.prior.clamp_min(-12)) | {"rank": 2 / (2 + slot)}
    role = near.at_concepts(candidates.role)
    mention = {
        "about": role >= Role.ALIAS,
        "name": role == Role.NAME,
        "dense": 1 + near.at_concepts(near.mention_dense) / 4,
        "lexical": 2 * near.at_concepts(candidates.mention_lexical),
    }
    concept = near.concept
    blocks = {
        "concept": Nodes(
            concept >= 0, concept + space.nodes[ENTITY].start, None, near.entity_features(concept)
        )
    }
    links = [_pairs(near, link, odds), Links("chunk", "concept", role >= 0, mention)]
    if near.look == "photo":
        chunk |= _photo_features(near)
    if (image := near.image) is not None:
        gap = near.resembles("images", image)
        x = views("photo", gap) | {"cosine": near.cosine("images", image)}
        blocks["image"] = Nodes(image >= 0, image + space.nodes[IMAGE].start, None, x)
        own = (near.document[:, :, None] == space.image_document[image][:, None]) & (image >= 0)[:, None]
        placed = space.chunk_images.targets(candidates.chunk, 8)
        alike = _similarity(space.table("images", "joint"), image, image >= 0)
        links += [
            Links("chunk", "image", own, {"placed": (placed[..., None] == image[:, None, None]).any(2)}),
            Links("image", "image", _strongest(alike, image < 0, _LIKE_IMAGES), {"similarity": 2 * alike}),
        ]
        if near.look == "photo":
            chunk |= views("photo_image", gap[:, None].masked_fill(~own, -8).amax(2))
    return assemble(MACRO, {"chunk": Nodes(near.used, candidates.chunk, slot, chunk), **blocks}, links)


def _text_features(near: Neighbourhood, odds: Tensor) -> dict[str, Tensor]:
    candidates = near.candidates
    weight = odds[:, :, None] * near.holds
    earlier = near.holds.cumsum(1) - near.holds
    lexical = (candidates.term_cover * candidates.term_share[:, None]).sum(2)
    return {
        "names_asked": near.names.amax(1).sum(1, keepdim=True) / 2,
        "opens": near.space.chunk_document[candidates.chunk - 1] != near.document,
        "sentences": (~near.no_sentence).sum(2).log1p() / 2,
        **views("pagerank", candidates.pagerank),
        **views("dense", behind(candidates.dense, near.unused)),
        **views("lexical", behind(10 * lexical, near.unused)),
        "terms": 2 * near.terms,
        "own_terms": 4 * (near.held_share / (1 + weight.sum(1, keepdim=True) - weight)).sum(2),
        "new_terms": 4 * (near.held_share * 0.25**earlier).sum(2),  # those that better chunks lack
        "opening_terms": 2 * candidates.sentence_lexical[..., 0],
        "sentence_terms": 2 * candidates.sentence_lexical.amax(2),
        "names": near.names.sum(2),
        "best_name": near.names.amax(2),
    }


def _photo_features(near: Neighbourhood) -> dict[str, Tensor]:
    holding, chunk = near.space.chunk_entities, near.candidates.chunk
    edge = holding.padded(chunk, 128)
    role, slot = holding.values["role"][edge].sort(dim=2, descending=True, stable=True)
    topic = holding.target[edge.gather(2, slot)].masked_fill(role < Role.ALIAS, -1)
    return {
        "by_photo": near.used,
        **views("photo", near.resembles("chunks", chunk)),
        **views("photo_topic", near.resembles("entities", topic[..., :_TOPICS]).amax(2)),
    }


def _pairs(near: Neighbourhood, link: Tensor, odds: Tensor) -> Links:
    """Edges into each chunk from those that it would best form a chain with."""
    candidates = near.candidates
    about, name, held = near.about, candidates.role == Role.NAME, near.held
    matched = name * candidates.mention_lexical.add(near.mention_dense, alpha=1 / 4).exp()
    rarity, asked = near.rarity[:, None], candidates.entity_named[:, None]
    unasked = rarity.masked_fill(asked, 0)
    shared = {  # what the source chunk has, what the target has, and what each entity that they share weighs
        "cites": (matched, about, unasked.sqrt()),
        "cites_asked": (name, about, rarity - unasked),
        "twins": (about, about, rarity),
        "shares_name": (name, name, unasked),
        "shares_matched": (matched, matched, unasked),
        "shares_concept": (candidates.role == Role.CONCEPT, held, unasked),
    }
    source, target, weight = map(torch.stack, zip(*shared.values(), strict=True))
    through = dict(zip(shared, ((source * weight) @ target.mT).log1p(), strict=True))

    adds = near.terms[:, None] - near.held_share @ near.holds.mT
    adds_name = (near.names[:, None] - near.names[:, :, None]).clamp_min(0).sum(3)
    alike = _similarity(near.space.table("chunks", "text"), candidates.chunk, near.used)
    dense = candidates.dense
    dense = (
        dense - (dense * near.used).sum(1, keepdim=True) / near.used.sum(1, keepdim=True).clamp_min(1)
    ) / 2
    attr = through | {
        "source": odds[:, :, None],
        "target": odds[:, None],
        "similarity": 2 * alike,
        "residual": dense[:, None] - alike * dense[:, :, None],  # the match that the source does not explain
        "siblings": near.document[:, :, None] == near.document[:, None],
        "union": 2 * (near.terms[:, :, None] + adds),
        "adds": 4 * adds,
        "adds_name": adds_name,
        "link": link,
        "cites": 2 * through["cites"],
    }
    attr |= {back: attr[forth].mT for forth, back in _REVERSED.items()}
    # The best partners are linked to a chunk, hold terms that it lacks, resemble it, or rank well themselves.
    worth = (
        attr["similarity"]
        .add(torch.maximum(link, link.mT), alpha=_LINKED)
        .add(adds.mT, alpha=_COMPLEMENTS)
        .add(near.prior[:, :, None], alpha=_RANKED)
    )
    return Links("chunk", "chunk", _strongest(worth, near.unused, _PARTNERS), attr)


def _similarity(table: VectorTable, row: Tensor, used: Tensor) -> Tensor:
    """[B, K, K] cosines, once what the rows have in common is taken away."""
    vectors = table.vectors[row].float() * used[:, :, None]
    vectors = normalize(vectors - vectors.sum(1, keepdim=True) / (1 + used.sum(1)[:, None, None]), dim=2)
    return vectors @ vectors.mT


def _strongest(worth: Tensor, unused: Tensor, k: int) -> Tensor:
    """[B, K, K] for each target, the k sources of most `worth`, itself apart."""
    barred = torch.eye(unused.size(1), dtype=torch.bool, device=unused.device) | unused[:, None]
    source = top_positions(worth.mT.masked_fill(barred, -torch.inf).flatten(0, 1), k)
    return (torch.zeros_like(barred).scatter_(2, source.unflatten(0, unused.shape), True) & ~barred).mT

"""The macro graph, for routing: chunks, whole images and concepts, joined by similarity and co-occurrence."""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from ..graph.graph import ALIAS, CONCEPT, NAME
from ..nn.vectors import VectorTable, stable_topk
from .blocks import Links, Nodes, Schema, assemble
from .neighbourhood import Neighbourhood, behind, both, views
from .ragged import take

_PARTNERS, _LIKE_IMAGES, _TOPICS = 8, 2, 4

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


def macro_graph(n: Neighbourhood, link: Tensor) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
    """`link` [B, K, K] is how well one chunk follows from another, as `chains.links` has it."""
    c, graph = n.c, n.space.graph
    slot = torch.arange(c.chunk.size(1), device=graph.device)
    chunk = _text_features(n) | views("prior", n.prior.clamp_min(-12)) | {"rank": 2 / (2 + slot)}
    role = n.at_concepts(c.role)
    mention = {
        "about": role >= ALIAS,
        "name": role == NAME,
        "dense": 1 + n.at_concepts(c.mention_dense) / 4,
        "lexical": 2 * n.at_concepts(c.mention_lexical),
    }
    blocks = {
        "concept": Nodes(n.concept >= 0, n.concept + graph.first_entity, -1, n.entity_features(n.concept))
    }
    links = [_pairs(n, link), Links("chunk", "concept", role >= 0, mention)]
    if n.probe.photo is not None:
        chunk |= _photo_features(n)
    if n.image is not None:
        assert n.look is not None
        table, shown = n.space.joint["images"], n.image >= 0
        gap = n.resembles("images", n.image)
        x = views("photo", gap) | {"cosine": table.score(n.look, n.image)}
        blocks["image"] = Nodes(shown, n.image + graph.num_chunks, -1, x)
        own = n.document[:, :, None] == take(graph.image_document, n.image, -2)[:, None]
        placed = n.space.chunk_images(c.chunk, 8)
        alike = _similarity(table, n.image)
        links += [
            Links("chunk", "image", own, {"placed": (placed[..., None] == n.image[:, None, None]).any(2)}),
            Links("image", "image", _strongest(alike, shown, _LIKE_IMAGES), {"similarity": 2 * alike}),
        ]
        if n.probe.photo is not None:
            chunk |= views("photo_image", gap[:, None].masked_fill(~own, -8).amax(2))
    return assemble(MACRO, {"chunk": Nodes(n.used, c.chunk, slot, chunk), **blocks}, links)


def _text_features(n: Neighbourhood) -> dict[str, Tensor]:
    c, share = n.c, n.c.term_share[:, None]
    weight = (n.prior / 2).exp()[:, :, None] * n.holds
    earlier = n.holds.cumsum(1) - n.holds
    return {
        "names_asked": n.names.amax(1).sum(1, keepdim=True) / 2,
        "opens": take(n.space.graph.chunk_document, c.chunk.clamp_min(0) - 1, -1) != n.document,
        "sentences": (c.sentence >= 0).sum(2).log1p() / 2,
        **views("pagerank", c.pagerank),
        **views("dense", behind(c.dense, n.used)),
        **views("lexical", behind(10 * (c.term_cover * share).sum(2), n.used)),
        "terms": 2 * (n.holds * share).sum(2),
        "own_terms": 4 * (n.holds * share / (1 + weight.sum(1, keepdim=True) - weight)).sum(2),
        "new_terms": 4 * (n.holds * share * 0.25**earlier).sum(2),  # those that better chunks lack
        "opening_terms": 2 * c.sentence_lexical[..., 0],
        "sentence_terms": 2 * c.sentence_lexical.amax(2),
        "names": n.names.sum(2),
        "best_name": n.names.amax(2),
    }


def _photo_features(n: Neighbourhood) -> dict[str, Tensor]:
    space, graph = n.space, n.space.graph
    context = space.chunk_contexts.padded(n.c.chunk, 128)
    role, slot = take(graph.context_role, context, -1).sort(dim=2, descending=True, stable=True)
    topic = take(graph.context_index[1], context.gather(2, slot), -1).masked_fill(role < ALIAS, -1)
    return {
        "by_photo": n.used,
        **views("photo", n.resembles("chunks", n.c.chunk)),
        **views("photo_topic", n.resembles("names", topic[..., :_TOPICS]).amax(2)),
    }


def _pairs(n: Neighbourhood, link: Tensor) -> Links:
    """Edges into each chunk from those that it would best form a chain with."""
    c, rarity = n.c, n.rarity[:, None]
    about, name, asked = (c.role >= ALIAS).float(), (c.role == NAME).float(), c.entity_named[:, None]
    matched = name * (c.mention_lexical + c.mention_dense / 4).exp()

    def through(source: Tensor, target: Tensor, weight: Tensor) -> Tensor:
        return ((source * weight) @ target.mT).log1p()

    cites, cites_asked = through(matched, about, rarity.sqrt() * ~asked), through(name, about, rarity * asked)
    common = (n.holds * c.term_share[:, None]) @ n.holds.mT
    terms = common.diagonal(dim1=1, dim2=2)
    adds = terms[:, None] - common
    adds_name = (n.names[:, None] - n.names[:, :, None]).clamp_min(0).sum(3)
    alike = _similarity(n.space.text["chunks"], c.chunk)
    dense = (c.dense - (c.dense * n.used).sum(1, keepdim=True) / n.used.sum(1, keepdim=True).clamp_min(1)) / 2
    odds = (n.prior / 2).exp()
    attr = {
        "source": odds[:, :, None],
        "target": odds[:, None],
        "similarity": 2 * alike,
        "residual": dense[:, None] - alike * dense[:, :, None],  # the match that the source does not explain
        "siblings": n.document[:, :, None] == n.document[:, None],
        "union": 2 * (terms[:, :, None] + adds),
        "adds": 4 * adds,
        "lacks": 4 * adds.mT,
        "adds_name": adds_name,
        "lacks_name": adds_name.mT,
        "link": link,
        "link_back": link.mT,
        "cites": 2 * cites,
        "cited": 2 * cites.mT,
        "cites_asked": cites_asked,
        "cited_asked": cites_asked.mT,
        "twins": through(about, about, rarity),
        "shares_name": through(name, name, rarity * ~asked),
        "shares_matched": through(matched, matched, rarity * ~asked),
        "shares_concept": through((c.role == CONCEPT).float(), (c.role >= 0).float(), rarity * ~asked),
    }
    worth = n.prior[:, :, None] / 2 + 4 * torch.maximum(link, link.mT) + 3 * adds.mT + 2 * alike
    return Links("chunk", "chunk", _strongest(worth, n.used, _PARTNERS), attr)


def _similarity(table: VectorTable, row: Tensor) -> Tensor:
    """[B, K, K] cosines, once what the rows have in common is taken away."""
    used = (row >= 0)[:, :, None]
    vectors = table.vectors[row].float() * used
    vectors = normalize(vectors - vectors.sum(1, keepdim=True) / (1 + used.sum(1, keepdim=True)), dim=2)
    return vectors @ vectors.mT


def _strongest(worth: Tensor, used: Tensor, k: int) -> Tensor:
    """[B, K, K] for each target, the k sources of most `worth`, itself apart."""
    barred = torch.eye(used.size(1), dtype=torch.bool, device=used.device) | ~used[:, None]
    source = stable_topk(worth.mT.masked_fill(barred, -torch.inf).flatten(0, 1), k)[1]
    return (torch.zeros_like(barred).scatter_(2, source.unflatten(0, used.shape), True) & ~barred).mT

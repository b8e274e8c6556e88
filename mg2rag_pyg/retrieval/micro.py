"""The micro graph, for checking candidates: sentences, phrases and regions, aligned across modalities.

A phrase is an entity's name, or a term of the question.
"""

import torch
from torch import Tensor
from torch.nn.functional import pad

from ..graph.graph import ALIAS, SENTENCE_BITS
from ..nn.vectors import stable_topk
from .blocks import Links, Nodes, Schema, assemble
from .candidates import unpack
from .flow import first_nodes
from .lexical import find_postings
from .neighbourhood import Neighbourhood, behind, both, views
from .ragged import best, take
from .seeds import z_scores

_SENTENCES, _PHOTO_SENTENCES, _TERMS, _REGIONS = 80, 32, 10, 16

MICRO = Schema(
    nodes=(
        "sentence", "phrase", "term", "region", "by_photo", *both("prior", "dense", "photo"),
        "in_chunk", "terms", "chunk_terms", "opening", "share", "spread", "rarity", "named", "topic",
        "proper", "cosine",
    ),
    edges=(
        "sentence>phrase", "phrase>sentence", "sentence>term", "term>sentence", "region>phrase",
        "phrase>region", "region>sentence", "sentence>region", "about", "frequency", "confidence",
        "alignment",
    ),
)  # fmt: skip


def micro_graph(n: Neighbourhood) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
    c, space, graph, first = n.c, n.space, n.space.graph, first_nodes(n.space.graph)
    rows, width = torch.arange(len(c.chunk), device=graph.device)[:, None], c.sentence.size(2)

    # Each chunk's best sentence, then those of good chunks that match the query or mention a concept.
    match = c.sentence_dense + 4 * c.sentence_lexical
    if n.probe.photo is not None:
        match = match / 4 + (seen := n.resembles("sentences", c.sentence))
    match = match - match.amax(2, keepdim=True)
    bridges = unpack(n.at_concepts(c.mentions) * (n.concept >= 0)[:, None], width).any(2)
    worth = 20 * (match == 0) + match / 2 + 2 * bridges + n.prior[:, :, None] / 2
    limit = _SENTENCES if n.probe.photo is None else _PHOTO_SENTENCES
    kept = stable_topk(worth.masked_fill(c.sentence < 0, -torch.inf).flatten(1), limit)[1]
    slot, place = kept // width, kept % width
    sentence, table = c.sentence[rows, slot, place], space.text["sentences"]
    assert n.probe.text is not None
    dense = z_scores(table, n.probe.text, table.score(n.probe.text, sentence))
    x = {
        **views("prior", n.prior[rows, slot].clamp_min(-12)),
        **views("dense", behind(dense, sentence >= 0)),
        "in_chunk": c.sentence_dense[rows, slot, place].exp(),
        "terms": 3 * c.sentence_lexical[rows, slot, place],
        "chunk_terms": 2 * (n.holds * c.term_share[:, None]).sum(2)[rows, slot],
        "opening": place == 0,
    }
    if n.probe.photo is not None:
        x |= views("photo", seen[rows, slot, place]) | {"by_photo": sentence >= 0}
    blocks = {"sentence": Nodes(sentence >= 0, sentence + first["sentence"], slot, x)}

    share, term = stable_topk(c.term_share, _TERMS)
    posting = find_postings(graph, c.chunk, n.probe.terms.gather(1, term))
    spread = (posting >= 0).sum(1) / n.used.sum(1, keepdim=True).clamp_min(1)
    blocks["term"] = Nodes(
        share > 0, torch.full_like(term, -1), -1, {"share": 5 * share, "spread": 2 * spread}
    )
    posting = posting[rows, slot]
    holds = (take(graph.posting_sentences, posting) >> (place % SENTENCE_BITS)[:, :, None]) & 1
    links = [Links("sentence", "term", holds > 0, {"frequency": take(graph.posting_weight, posting)})]

    phrase = n.concept
    if n.image is not None and len(graph.region_image):
        blocks["region"], phrase, aligned = _regions(n, sentence, slot)
        links += aligned
    x = n.entity_features(phrase)
    if n.probe.photo is not None:
        x |= views("photo", n.resembles("names", phrase))
    blocks["phrase"] = Nodes(phrase >= 0, phrase + first["entity"], -1, x)
    mentioned = take(graph.mention_index[1], space.sentence_entities.padded(sentence, 16), -1)
    about = (n.at_concepts(c.role) >= ALIAS)[rows, slot]
    about = pad(about, (0, phrase.size(1) - about.size(2)))
    mentions = (mentioned[..., None] == phrase[:, None, None]).any(2)
    links.append(Links("sentence", "phrase", mentions | about, {"about": about}))
    return assemble(MICRO, blocks, links)


def _regions(n: Neighbourhood, sentence: Tensor, slot: Tensor) -> tuple[Nodes, Tensor, list[Links]]:
    """The regions most like the query; the phrases, with those that they show; and the alignment edges."""
    assert n.image is not None and n.look is not None
    space, graph, table = n.space, n.space.graph, n.space.joint["regions"]
    region = space.image_regions.padded(n.image, 4).flatten(1)
    cosine, region = best(table.score(n.look, region), region, _REGIONS)
    used = region >= 0
    document = take(graph.image_document, take(graph.region_image, region, -1), -2)
    owner = (document[:, :, None] == n.document[:, None]).byte().argmax(2)
    x = views("photo", n.resembles("regions", region)) | {"cosine": cosine.masked_fill(~used, 0)}
    x |= views("prior", n.prior.gather(1, owner).clamp_min(-12))
    nodes = Nodes(used, region + first_nodes(graph)["region"], owner, x)

    grounding = space.region_entities.padded(region, 4)
    entity, confidence = (
        take(graph.grounding_index[1], grounding, -1),
        take(graph.grounding_confidence, grounding),
    )
    new = entity.masked_fill((entity[..., None] == n.concept[:, None, None]).any(3), -1)
    phrase = torch.cat([n.concept, best(confidence.flatten(1), new.flatten(1), _REGIONS)[1]], dim=1)
    confidence = ((entity[..., None] == phrase[:, None, None]) * confidence[..., None]).amax(2)

    def alignment(vectors: Tensor) -> Tensor:
        return 10 * table.vectors[region].float() @ vectors.float().mT

    beside = document[:, :, None] == n.document.gather(1, slot)[:, None]
    grounded = {"confidence": confidence, "alignment": alignment(space.names.vectors[phrase])}
    described = {"alignment": alignment(space.joint["sentences"].vectors[sentence])}
    links = [
        Links("region", "phrase", confidence > 0, grounded),
        Links("region", "sentence", beside, described),
    ]
    return nodes, phrase, links

"""The micro graph, for checking candidates: sentences, phrases and regions, aligned across modalities.

A phrase is an entity's name, or a term of the question.
"""

import torch
from torch import Tensor
from torch.nn.functional import pad

from ...graph.schema import ENTITY, SENTENCE_BITS
from ...nn.topk import stable_topk, top_positions
from ..explain.flow import first_nodes
from ..lookup.sentences import in_sentences
from ..mg2rag.candidates import SENTENCES
from ..padded import best
from .blocks import Links, Nodes, Schema, Stores, assemble
from .neighbourhood import Neighbourhood, behind, both, views

_SENTENCES, _PHOTO_SENTENCES, _TERMS, _REGIONS = 80, 32, 10, 16
_REGIONS_EACH = 12  # of an image: those of a detector come first, then the larger windows
_LEXICAL = 4  # z-scores that a sentence gains by holding all of the question's terms
_BEST, _BRIDGES = 20, 2  # in the choice of sentences: for being a chunk's best, and for mentioning a concept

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


def micro_graph(near: Neighbourhood) -> Stores:
    space, candidates, first = near.space, near.candidates, first_nodes(near.space)
    rows = torch.arange(len(near.prior), device=space.device)[:, None]
    seen = near.resembles("sentences", near.sentence) if near.look == "photo" else None
    slot, place = _choose_sentences(near, seen)
    sentence = near.sentence[rows, slot, place]
    x = {
        **views("prior", near.prior[rows, slot].clamp_min(-12)),
        **views("dense", behind(near.sentence_z[rows, slot, place], sentence < 0)),
        "in_chunk": near.sentence_dense[rows, slot, place].exp(),
        "terms": 3 * candidates.sentence_lexical[rows, slot, place],
        "chunk_terms": 2 * near.terms[rows, slot],
        "opening": place == 0,
    }
    if seen is not None:
        x |= views("photo", seen[rows, slot, place]) | {"by_photo": sentence >= 0}
    blocks = {"sentence": Nodes(sentence >= 0, sentence + first["sentence"], slot, x)}

    share, term = stable_topk(candidates.term_share, _TERMS)
    posting = space.postings.find(candidates.chunk, near.batch.linked.terms.gather(1, term))
    spread = (posting >= 0).sum(1) / near.used.sum(1, keepdim=True).clamp_min(1)
    blocks["term"] = Nodes(
        share > 0, torch.full_like(term, -1), None, {"share": 5 * share, "spread": 2 * spread}
    )
    posting = posting[rows, slot]
    holds = (space.postings.sentences[posting] >> (place % SENTENCE_BITS)[:, :, None]) & 1
    links = [Links("sentence", "term", holds.bool(), {"frequency": space.postings.weight[posting]})]

    phrase, about = near.concept, near.at_concepts(near.about)[rows, slot]
    if near.image is not None and len(space.graph.region_image):
        blocks["region"], phrase, aligned = _regions(near, sentence, slot)
        links, about = links + aligned, pad(about, (0, phrase.size(1) - about.size(2)))
    x = near.entity_features(phrase)
    if seen is not None:
        x |= views("photo", near.resembles("entities", phrase))
    blocks["phrase"] = Nodes(phrase >= 0, phrase + first[ENTITY], None, x)
    mentions = (space.sentence_entities.targets(sentence, 16)[..., None] == phrase[:, None, None]).any(2)
    links.append(Links("sentence", "phrase", mentions | about, {"about": about}))
    return assemble(MICRO, blocks, links)


def _choose_sentences(near: Neighbourhood, seen: Tensor | None) -> tuple[Tensor, Tensor]:
    """(candidate, place in it): each chunk's best, then those of good chunks that match or hold a concept."""
    match = near.sentence_dense.add(near.candidates.sentence_lexical, alpha=_LEXICAL)
    if seen is not None:
        match = match / _LEXICAL + seen
    match = match - match.amax(2, keepdim=True)
    concepts = near.at_concepts(near.mentions) * (near.concept >= 0)[:, None]
    bridges = in_sentences(near.space, concepts, SENTENCES).any(2)
    worth = ((match + near.prior[:, :, None]) / 2).add(match == 0, alpha=_BEST).add(bridges, alpha=_BRIDGES)
    limit = _SENTENCES if seen is None else _PHOTO_SENTENCES
    kept = top_positions(worth.masked_fill(near.no_sentence, -torch.inf).flatten(1), limit)
    return kept // match.size(2), kept % match.size(2)


def _regions(near: Neighbourhood, sentence: Tensor, slot: Tensor) -> tuple[Nodes, Tensor, list[Links]]:
    """The regions most like the query; the phrases, with those that they show; and the alignment edges."""
    assert near.image is not None
    space = near.space
    region = space.image_regions.padded(near.image[:, :_REGIONS], _REGIONS_EACH).flatten(1)
    cosine, region = best(near.cosine("regions", region), region, _REGIONS)
    used, document = region >= 0, space.image_document[space.region_image[region]]
    owner = (document[:, :, None] == near.document[:, None]).byte().argmax(2)
    x = views("photo", near.resembles("regions", region)) | {"cosine": cosine}
    x |= views("prior", near.prior.gather(1, owner).clamp_min(-12))
    nodes = Nodes(used, region + first_nodes(space)["region"], owner, x)

    grounding = space.region_entities.padded(region, 4)
    entity, confidence = (
        space.region_entities.target[grounding],
        space.region_entities.values["confidence"][grounding],
    )
    new = entity.masked_fill((entity[..., None] == near.concept[:, None, None]).any(3), -1)
    phrase = torch.cat([near.concept, best(confidence.flatten(1), new.flatten(1), _REGIONS)[1]], dim=1)
    confidence = ((entity[..., None] == phrase[:, None, None]) * confidence[..., None]).amax(2)

    def alignment(level: str, row: Tensor) -> Tensor:
        level, row = near.joint_rows(level, row)
        shown, named = space.table("regions", "joint").vectors[region], space.table(level, "joint")
        if not len(named):
            return shown.new_zeros(*region.shape, row.size(1), dtype=torch.float32)
        return 10 * shown.float() @ (named.vectors[row].float() * (row >= 0)[:, :, None]).mT

    beside = document[:, :, None] == near.document.gather(1, slot)[:, None]
    grounded = {"confidence": confidence, "alignment": alignment("entities", phrase)}
    links = [
        Links("region", "phrase", confidence > 0, grounded),
        Links("region", "sentence", beside, {"alignment": alignment("sentences", sentence)}),
    ]
    return nodes, phrase, links

"""Checkpoints of format 1: the graphs that they were trained on, and their weights in today's layout.

Their macro graph reads sentences too, their micro graph has a node for each term of the question, and nothing
is routed. They correct questions of text alone, since pictures were ranked otherwise when they were trained.
"""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from ...graph.schema import Role
from ...nn.dual_graphs import Columns, DualGraphs, edge_type, with_odds
from ...nn.dualg import Trust
from ...nn.topk import stable_topk, top_positions
from ..explain.flow import first_nodes
from ..lookup.space import SearchSpace
from ..mg2rag.candidates import SENTENCES
from ..mg2rag.links import links
from ..mg2rag.retriever import MG2RAG
from ..queries import QueryBatch
from ..settings import MG2RAGSettings
from . import macro
from .blocks import Blocks, Nodes, assemble, strongest_edges
from .neighbourhood import Neighbourhood, at_slots, behind, select, views
from .query_graphs import Searched, chain_scorer, query_data
from .sentences import Sentences

_CANDIDATES, _PARTNERS, _SENTENCES, _TERMS = 40, 8, 80, 10
_UNMENTIONED = -4  # the least z-score, against its chunk's best, of the sentence that mentions an entity
_ENTITY = "rarity", "named", "topic", "proper"

FEATURES: Mapping[str, Columns] = {
    "macro": {
        "chunk": (
            "names_asked", "rank", "opens", "sentences", *with_odds("prior", "pagerank", "dense", "lexical"),
            "terms", "own_terms", "new_terms", "opening_terms", "sentence_terms", "names", "best_name",
        ),
        "concept": _ENTITY,
        "chunk__partner__chunk": (
            "source", "target", "similarity", "residual", "siblings", "union", "adds", "lacks", "adds_name",
            "lacks_name", "link", "link_back", "cites", "cited", "cites_asked", "cited_asked", "twins",
            "shares_name", "shares_matched", "shares_concept",
        ),
        "chunk__mentions__concept": ("about", "name", "dense", "lexical"),
    },
    "micro": {
        "sentence": (*with_odds("prior", "dense"), "in_chunk", "terms", "chunk_terms", "opening"),
        "term": ("share", "spread"),
        "phrase": _ENTITY,
        "sentence__holds__term": ("frequency",),
        "sentence__holds__phrase": ("about",),
    },
}  # fmt: skip

_STORED = {  # the inputs of each stored first layer: one for each type, then the features of all types
    "macro.nodes": (
        "chunk", "concept", "image", "by_photo", "names_asked", "rank", "opens", "sentences",
        *with_odds("prior", "pagerank", "dense", "lexical", "photo", "photo_topic", "photo_image"),
        "terms", "own_terms", "new_terms", "opening_terms", "sentence_terms", "names", "best_name", *_ENTITY,
    ),
    "macro.edges": (
        "chunk>chunk", "chunk>concept", "concept>chunk", "chunk>image", "image>chunk", "image>image",
        *FEATURES["macro"]["chunk__partner__chunk"], *FEATURES["macro"]["chunk__mentions__concept"],
    ),
    "micro.nodes": (
        "sentence", "phrase", "term", "region", "by_photo", *with_odds("prior", "dense", "photo"),
        "in_chunk", "terms", "chunk_terms", "opening", "share", "spread", *_ENTITY,
    ),
    "micro.edges": (
        "sentence>phrase", "phrase>sentence", "sentence>term", "term>sentence", "region>phrase",
        "phrase>region", "region>sentence", "sentence>region", "about", "frequency",
    ),
}  # fmt: skip


def migrate(config: dict[str, Any], weights: dict[str, Tensor]) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """Split each first layer by type. The settings for pictures, and any that are gone, become today's."""
    weights, graphs = dict(weights), config["network"]["graphs"]
    for graph in graphs:
        for part in ("nodes", "edges"):
            prefix, column = f"networks.{graph}", _STORED[f"{graph}.{part}"].index
            weight, bias = (weights.pop(f"{prefix}.{part}.0.{name}") for name in ("weight", "bias"))
            for name in ("weight", "bias"):
                weights[f"{prefix}.{part}.1.{name}"] = weights.pop(f"{prefix}.{part}.2.{name}")
            for kind, names in FEATURES[graph].items():
                ends = edge_type(kind)
                if (ends is None) != (part == "nodes"):
                    continue
                ways = (
                    [kind]
                    if ends is None
                    else dict.fromkeys([f"{ends[0]}>{ends[2]}", f"{ends[2]}>{ends[0]}"])
                )
                weights[f"{prefix}.first.{kind}.weight"] = weight[:, list(map(column, names))].repeat(
                    len(ways), 1
                )
                weights[f"{prefix}.first.{kind}.bias"] = torch.cat(
                    [bias + weight[:, column(way)] for way in ways]
                )
    width = config["network"]["width"]
    weights["router.weight"] = torch.zeros(1, ("macro" in graphs) * width + 2)
    with torch.random.fork_rng([]):
        untrained = Trust(len(graphs) * width).state_dict(prefix="trust.")
    weights |= {name: torch.zeros_like(own) for name, own in untrained.items()}
    kept = MG2RAGSettings.model_fields.keys() - {"seed_images", "chain_pictures"}
    retriever = {name: own for name, own in config["retriever"].items() if name in kept}
    config = config | {"network": config["network"] | {"query_dim": config["query_dim"]}}
    del config["query_dim"]
    return config | {"retriever": retriever, "routed": 0, "features": FEATURES}, weights


def query_graphs(base: MG2RAG, space: SearchSpace, batch: QueryBatch, padded: bool) -> Searched:
    """As today's `query_graphs`."""
    scorer, (seeds, pagerank) = chain_scorer(base), base.propagate(space, batch)
    proposed = scorer.candidates(space, batch, pagerank)
    scored = scorer.score(proposed, links(space, proposed, scorer.settings))
    score, slot = stable_topk(scored.masked_fill(proposed.absent, -torch.inf), _CANDIDATES)
    candidates = select(proposed, slot)
    near = Neighbourhood(space, batch, candidates, behind(score, candidates.absent, -20))
    sentences, concepts = Sentences(near, SENTENCES, _CANDIDATES * SENTENCES), macro.choose_concepts(near)
    link = links(space, near.candidates, scorer.settings).float()
    blocks = {"macro": _macro(near, sentences, link, *concepts), "micro": _micro(near, sentences, *concepts)}
    graphs = (assemble(FEATURES[name], own, padded) for name, own in blocks.items())
    return Searched(DualGraphs(query_data(near), *graphs), score, near, seeds, pagerank)


def _macro(near: Neighbourhood, sentences: Sentences, link: Tensor, slot: Tensor, concept: Tensor) -> Blocks:
    space, candidates = near.space, near.candidates
    in_chunk = sentences.behind_chunk(sentences.dense).clamp_min(_UNMENTIONED)[:, :, None]
    mentioning = in_chunk.where(sentences.within(candidates.mentions), _UNMENTIONED)
    owner = sentences.slot[:, :, None].expand_as(mentioning)
    dense = torch.full_like(candidates.mention_lexical, _UNMENTIONED).scatter_reduce(
        1, owner, mentioning, "amax"
    )
    matched = (candidates.role == Role.NAME) * (candidates.mention_lexical + dense / 4).exp()
    unasked = near.rarity.masked_fill(candidates.entity_named, 0)[:, None]
    pairs = macro.pair_features(near, matched)
    pairs |= {
        "link": link,
        "link_back": link.mT,
        "shares_matched": ((matched * unasked) @ matched.mT).log1p(),
    }
    chunk = macro.chunk_features(near) | {
        "sentences": (space.chunk_sentences.padded(near.chunk, SENTENCES) >= 0).sum(2).log1p() / 2,
        "opening_terms": 2 * candidates.sentence_lexical[..., 0],
        "sentence_terms": 2 * candidates.sentence_lexical.amax(2),
    }
    mention = {
        "dense": 1 + at_slots(dense, slot) / 4,
        "lexical": 2 * at_slots(candidates.mention_lexical, slot),
    }
    return {
        "chunk": macro.chunk_nodes(near, chunk),
        "concept": macro.concept_nodes(near, concept),
        "chunk__partner__chunk": macro.partners(near, pairs, link, _PARTNERS),
        "chunk__mentions__concept": macro.mention_edges(
            at_slots(candidates.role, slot), slot.size(1), mention
        ),
    }


def _micro(near: Neighbourhood, sentences: Sentences, slot: Tensor, concept: Tensor) -> Blocks:
    """Each chunk's best sentence, then those of good chunks that match well or mention a concept."""
    space, candidates, of_chunk = near.space, near.candidates, sentences.of_chunk
    mentions = sentences.within(at_slots(candidates.mentions, slot)) & (concept >= 0)[:, None]
    worth = (sentences.match + of_chunk(near.prior)) / 2 + 20 * (sentences.match == 0) + 2 * mentions.any(2)
    kept = top_positions(worth.where(sentences.used, -torch.inf), _SENTENCES)

    def take(values: Tensor) -> Tensor:
        return sentences.take(values, kept)

    used = take(sentences.used)
    x = {name: take(of_chunk(own)) for name, own in near.prior_features.items()}
    x |= views("dense", behind(take(sentences.dense), ~used))
    x |= {
        "in_chunk": take(sentences.behind_chunk(sentences.dense)).exp(),
        "terms": 3 * take(sentences.terms),
        "chunk_terms": 2 * take(of_chunk(near.terms)),
        "opening": take(sentences.place) == 0,
    }
    share = candidates.term_share[:, :_TERMS]  # the rarest come first
    spread = near.holds[..., :_TERMS].sum(1) / near.used.sum(1, keepdim=True).clamp_min(1)
    holds, frequency = (take(own)[..., :_TERMS] for own in (sentences.holds, of_chunk(candidates.term_cover)))
    about = take(of_chunk(at_slots(near.about, slot)))
    return {
        "sentence": Nodes(
            used, take(sentences.row) + first_nodes(space)["sentence"], take(sentences.slot), x
        ),
        "term": Nodes(
            share > 0, torch.full_like(share, -1).long(), None, {"share": 5 * share, "spread": 2 * spread}
        ),
        "phrase": macro.concept_nodes(near, concept),
        "sentence__holds__term": strongest_edges(holds > 0, holds, _SENTENCES, {"frequency": frequency}),
        "sentence__holds__phrase": strongest_edges(
            take(mentions) | about, about, _SENTENCES, {"about": about}
        ),
    }

"""What `DualGNN` reads: the node types, edge types and features of a query's macro and micro graphs.

docs/training.md defines the features. Each compares an item with the query or with the query's other items.
None identifies an item or grows with the corpus, so a trained network carries over to other documents.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeAlias

from torch_geometric.data import Data, HeteroData

Columns: TypeAlias = Mapping[str, Sequence[str]]
"""A graph's types, each with the names of the columns of its `x` or its `edge_attr`.

An edge type is written `source__relation__target`. One between two node types is stored in one direction.
"""


def with_odds(*names: str) -> tuple[str, ...]:
    """A score is two columns: its gap to the query's best, and the exponential of that gap."""
    return tuple(column for name in names for column in (name, f"{name}_odds"))


def with_level(*names: str) -> tuple[str, ...]:
    """Those two, and the score itself."""
    return (*with_odds(*names), *(f"{name}_level" for name in names))


_LOOKS = with_level("described", "photo", "photo_named")
_PARTS = "best_part", "first_part", "last_part", "new_parts", "own_parts", "part_lead"
_PARTS_ADDED = "adds_parts", "lacks_parts", "union_parts"
_ENTITY = "rarity", "named", "topic", "proper"

FEATURES: Mapping[str, Columns] = {
    "macro": {
        "chunk": (
            "by_photo", "names_asked", "terms_asked", "rank", "opens", "pictures",
            *with_odds("prior", "pagerank", "photo_topic"), *with_level("dense", "lexical", "photo_text"),
            "terms", "own_terms", "new_terms", "names", "best_name", *_PARTS, *_LOOKS,
        ),
        "concept": _ENTITY,
        "image": ("whole_page", *_LOOKS),
        "chunk__partner__chunk": (
            "source", "target", "similarity", "residual", "siblings", "adjacent", "linked", "union", "adds",
            "lacks", "adds_name", "lacks_name", "cites", "cited", "cites_asked", "cited_asked", "twins",
            "shares_name", "shares_concept", *_PARTS_ADDED,
        ),
        "chunk__mentions__concept": ("about", "name"),
        "chunk__shows__image": ("share",),
        "image__resembles__image": ("similarity",),
    },
    "micro": {
        "sentence": (
            "by_photo", *with_odds("prior"), *with_level("dense"), "in_chunk", "terms", "best_terms",
            "new_terms", "chunk_terms", "opening", "asked", "names", "unexplained", "agrees", *_PARTS,
        ),
        "phrase": (*_ENTITY, "own_topic", "spread", "destination", *with_odds("prior"), "dense", "terms"),
        "region": ("by_photo", "area", "in_image", *with_odds("prior"), *_LOOKS),
        "sentence__holds__phrase": ("about",),
        "phrase__leads_to__sentence": (
            "about", "title", "mentions", "similarity", "residual", "adds", "lacks", "union", "chunk_adds",
            *_PARTS_ADDED,
        ),
        "sentence__describes__region": ("alignment",),
        "phrase__names__region": ("confidence",),
        "region__resembles__region": ("similarity", "source"),
    },
}  # fmt: skip


class DualGraphs(NamedTuple):
    """B queries with K candidate chunks each. PyG's `DataLoader` batches these.

    Attributes:
        query: `prior` [B, K], each candidate's score before the networks, less the best; `chunk` and
            `document` [B, K], or -1; `by_photo` [B, 1]; the vectors `text` and `photo`, or zeros.
        macro, micro: Nodes have `x`; `batch`, their query; `slot`, the candidate that they are part of, or
            -1; and `node`, their number in the index. Edges have `edge_index` and `edge_attr`. On a GPU
            both also have `padding`, which marks those that only keep the shapes static.
    """

    query: Data
    macro: HeteroData
    micro: HeteroData


def edge_type(name: str) -> tuple[str, str, str] | None:
    """A type of `Columns` as PyG's triple, or None for a node type."""
    if "__" not in name:
        return None
    source, relation, target = name.split("__")
    return source, relation, target

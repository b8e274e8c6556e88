"""The settings of each retriever, stage by stage. docs/configuration.md describes them."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import Field

from ..errors import InputError
from ..settings import Settings

Weight = Annotated[float, Field(ge=0)]
Damping = Annotated[float, Field(ge=0, lt=1)]
Count = Annotated[int, Field(ge=0, le=10_000)]
Solver = Literal["auto", "layer", "push"]


class BaselineSettings(Settings):
    method: Literal["dense", "image", "bm25", "hybrid"]


class RerankSettings(BaselineSettings):
    method: Literal["rerank"] = "rerank"  # type: ignore[assignment]
    model: str = "cross-encoder/ms-marco-MiniLM-L6-v2"
    candidates: int = Field(default=20, ge=1, le=1000)


class PaperSeedSettings(Settings):
    """Each `*_k` is for chunks, sentences, images and regions."""

    chunk_weight: Weight = 0.05
    image_weight: Weight = 1
    text_weight: Weight = 1
    photo_weight: Weight = 1
    text_k: tuple[Count, Count, Count, Count] = (4, 10, 10, 10)
    photo_k: tuple[Count, Count, Count, Count] = (10, 10, 20, 10)


class PaperSettings(PaperSeedSettings):
    """The defaults of the authors' code."""

    method: Literal["paper"] = "paper"
    damping: Damping = 0.85
    authors_graph: bool = False
    solver: Solver = "auto"


class PictureSettings(Settings):
    """What seeds and chains must agree on."""

    regions: bool = True


class SeedSettings(PictureSettings):
    seed_lexical: Weight = 12
    seed_temperature: float = Field(1, gt=0)
    seed_sentences: Weight = 0.3
    seed_names: Weight = 1.5
    seed_images: Weight = 1
    seed_photo: Weight = 3


class EdgeSettings(Settings):
    about_edges: Weight = 10
    alias_edges: Weight = 3
    concept_edges: Weight = 0.1
    grounding_edges: Weight = 1


class ChainSettings(PictureSettings):
    candidates: int = Field(72, ge=1, le=256)
    chain_length: int = Field(4, ge=0, le=6)
    chain_first_pagerank: Weight = 0.5
    chain_first_dense: Weight = 1.5
    chain_next_pagerank: Weight = 0.7
    chain_next_dense: Weight = 0.3
    chain_terms: Weight = 10
    chain_presence: float = Field(0.5, ge=0, le=1)
    chain_names: Weight = 4
    chain_pictures: Weight = 8
    chain_photo: Weight = 2
    chain_link: Weight = 3
    chain_hop_cost: Weight = 2
    chain_long_cost: Weight = 1
    link_shared: Weight = 0.4
    link_match: Weight = 0.7
    link_rarity: Weight = 0.2


class MG2RAGSettings(ChainSettings, EdgeSettings, SeedSettings):
    """The defaults were chosen on train splits. `eval/tune.py` searches for better ones."""

    method: Literal["mg2rag"] = "mg2rag"
    damping: Damping = 0.7
    solver: Solver = "auto"


RetrieverSettings = BaselineSettings | PaperSettings | MG2RAGSettings

_METHODS: dict[str, type[RetrieverSettings]] = {
    "mg2rag": MG2RAGSettings,
    "paper": PaperSettings,
    **dict.fromkeys(("dense", "image", "bm25", "hybrid"), BaselineSettings),
    "rerank": RerankSettings,
}


def parse_settings(values: Mapping[str, Any], origin: object = "retriever") -> RetrieverSettings:
    method = values.get("method", "mg2rag")
    if not isinstance(method, str) or method not in _METHODS:
        raise InputError(f"{origin}: method must be one of {', '.join(_METHODS)}, not {method!r}")
    return _METHODS[method].parse(values, origin)

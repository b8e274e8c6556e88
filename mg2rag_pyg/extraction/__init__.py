"""Per document: sentences, entities, relations, regions and embeddings, from pretrained models.

To bring your own model, subclass its role's class and pass an instance to `Index.build` and `Index.open`.
"""

from .config import ModelConfig
from .precomputed import Precomputed
from .roles import Detection, Grounder, JointEncoder, Mention, Parse, Parser, Relation, TextEncoder

__all__ = [
    "Detection",
    "Grounder",
    "JointEncoder",
    "Mention",
    "ModelConfig",
    "Parse",
    "Parser",
    "Precomputed",
    "Relation",
    "TextEncoder",
]

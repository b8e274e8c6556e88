"""Per document: sentences, entities, relations, regions and embeddings, from pretrained models.

To bring your own model, subclass its role's class and pass an instance to `Index.build` and `Index.open`.
"""

from .backends.precomputed import Precomputed
from .config import ModelConfig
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

"""The digest by which an index recognises a document that it has already extracted."""

import hashlib
import json
from dataclasses import astuple

from ..documents import Document
from ..documents.images import image_digest
from .pictures import figure_name


def document_digest(document: Document) -> str:
    """Covers all that the models see of a document: not its source or metadata."""
    figures = [(image_digest(f.image), f.offset, figure_name(f, n)) for n, f in enumerate(document.figures)]
    sections = [astuple(section) for section in document.sections]
    parts: list[object] = [document.id, document.title, document.text, sections, figures]
    if document.links or document.triples or document.aliases:
        parts += [list(map(astuple, document.outlinks)), document.triples, document.aliases]
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()

"""Documents and queries, and the readers that make them from files."""

from .document import Document, Figure, ImageSource, Link, Query, Section

__all__ = ["Document", "Figure", "ImageSource", "Link", "Query", "Section"]

"""Keeping the name under which a file was first indexed, however it is reached later."""

import os
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from ..documents import Document, Figure
from ..documents.values import clean_text


def folder_of(origin: str, source: str) -> Path:
    """The source folder from which the file at `origin` got the name `source`."""
    parents = Path(origin).parents or [Path(origin)]
    return parents[min(max(source.count("/") - 1, 0), len(parents) - 1)]


class Names:
    """The `source` of each file. `manuals/pumps/p7.pdf` is also reached as `pumps/p7.pdf`.

    Args:
        origins: Each source in the index -> its file's absolute path.
    """

    def __init__(self, origins: Mapping[str, str]) -> None:
        self._sources: dict[str, list[str]] = defaultdict(list)  # by the path in NFC, which links use
        for source, origin in origins.items():
            self._sources[clean_text(origin)].append(source)

    def source(self, origin: str, default: str) -> str:
        """What the file at `origin` is called, or `default` if it is new."""
        known = self._sources.get(clean_text(origin), [default])
        return default if default in known else known[0]

    def rename(self, document: Document) -> Document:
        """A file's document, with the names that the index has for that file and those that it links to."""
        read_as, source = document.source, self.source(document.origin, document.source)
        self._sources.setdefault(clean_text(document.origin), [source])

        def renamed(id: str) -> str:
            return source + id[len(read_as) :] if id == read_as or id.startswith(f"{read_as}#") else id

        def target(id: str) -> str:
            return self._linked(id, document, source) if document.id == read_as else renamed(id)

        links = [replace(link, target=target(link.target)) for link in document.outlinks]
        if source == read_as and links == document.outlinks:
            return document
        images = [
            replace(image, name=source) if isinstance(image, Figure) and image.name == read_as else image
            for image in document.images
        ]
        return replace(document, id=renamed(document.id), source=source, links=links, images=images)

    def _linked(self, target: str, document: Document, source: str) -> str:
        """The name of the file that `document`, which the index calls `source`, links to as `target`."""
        folder = folder_of(document.origin, document.source)
        if not target.startswith(clean_text(f"{folder.name}/")):
            return target
        path = Path(os.path.normpath(folder.parent / target))
        home = folder_of(document.origin, source)
        if source != document.source and path.is_relative_to(home):
            target = clean_text(path.relative_to(home.parent).as_posix())
        return self.source(str(path), target)

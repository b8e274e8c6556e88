"""What one call of `read_documents` found on the disk. An index needs it to tell what is no longer there."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self


@dataclass
class Reading:
    """A record of the files and folders that have been read, which fills as they are. Every path is absolute.

    Args:
        files: Each file that was read to its end -> its `source` and the ids of its documents, if any.
        folders: Each named folder that was read to its end.
        skipped: The files and folders that could not be read.
        figures: The image files that are part of a document, and so are no documents themselves.
    """

    files: dict[str, tuple[str, set[str]]] = field(default_factory=dict)
    folders: list[Path] = field(default_factory=list)
    skipped: set[Path] = field(default_factory=set)
    figures: set[Path] = field(default_factory=set)


class Origin(str):
    """A file's absolute path, which also knows the file's `source` and the `reading` that it is part of.

    As `Document.origin`, it brings these to the index even when the documents pass through a list.
    """

    source: str
    reading: Reading

    @classmethod
    def of(cls, path: str, source: str, reading: Reading) -> Self:
        origin = cls(path)
        origin.source, origin.reading = source, reading
        return origin

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return str, (str(self),)  # one document sent to a worker must not take all ids along

"""A source folder: which of its files are read, what they are called, and what their links may reach."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from ..errors import InputError
from . import limits, records
from .document import ImageSource
from .images import SUFFIXES, load_image
from .opening import located, suffix
from .values import clean_text

_CLUTTER = {"thumbs.db", "desktop.ini", "__macosx", "__pycache__", "node_modules"}


class Folder:
    def __init__(self, path: Path, skip: Callable[[str, str], None]) -> None:
        self.path, self.root, self.skip = path, path.resolve(), skip
        self.linked: set[Path] = set()  # images that documents or benchmark queries have claimed
        self._sides: dict[Path, int] = {}  # the short side of each linked image; 0 if it is unreadable

    def name(self, path: Path) -> str:
        """`<folder name>/<path in the folder>`."""
        return clean_text(Path(self.root.name, os.path.relpath(path, self.path)).as_posix())

    def files(self) -> Iterator[Path]:
        """The files to read, by name."""
        with located(self.path):
            if (self.path / "mg2rag.json").exists():
                raise InputError("this is an index, not a folder of documents")
            yield from self._walk(self.path, 0)

    def _walk(self, directory: Path, depth: int) -> Iterator[Path]:
        limits.check(depth, limits.MAX_NESTING, "levels of folders")
        entries = sorted(directory.iterdir(), key=lambda entry: clean_text(entry.name))
        stems = {entry.name.lower().partition(".")[0] for entry in entries}
        benchmark = "corpus" in stems and stems & {"queries", "qrels"}
        for entry in entries:
            name = entry.name.lower()
            if name.startswith((".", "~$")) or name in _CLUTTER:
                continue
            try:
                with located(entry):
                    if benchmark and name.partition(".")[0] in ("queries", "qrels"):
                        self._claim_query_photos(entry)
                    elif not self._resolve(entry).is_dir():
                        if not entry.is_file():
                            raise InputError("a broken link, or not a regular file")
                        if not entry.is_symlink():  # a link's target is read under its own name
                            yield entry
                    elif not entry.is_symlink() and not (entry / "mg2rag.json").exists():
                        yield from self._walk(entry, depth + 1)
            except InputError as error:
                self.skip(self.name(entry) + "/" * os.path.isdir(entry), str(error))  # noqa: PTH112

    def _claim_query_photos(self, path: Path) -> None:
        if path.name.lower().startswith("queries") and suffix(path) in records.READERS:
            self._resolve(path)
            self.linked.update(
                q.image.resolve() for q in records.read_queries(path) if isinstance(q.image, Path)
            )

    def _resolve(self, path: Path) -> Path:
        target = Path(os.path.realpath(path))
        if not target.is_relative_to(self.root):
            raise InputError(f"{path}: leads outside the source folder {self.root}, so it is not read")
        return target

    def image(
        self, link: str | bytes, document: Path, required: bool = False, min_side: int = 1
    ) -> ImageSource | None:
        """The image that `document` holds or links to, if it can be read and is `min_side` pixels or more.

        One that cannot be read is skipped. If `required`, it is not decoded here, and a bad link raises.
        """
        name = f"{self.name(document)}#figure"
        try:
            if isinstance(link, bytes):
                return link if required or _short_side(link) >= min_side else None
            if "://" in link or "\0" in link:
                raise InputError(f"{link!r} is not a file's path, and URLs are not fetched")
            path = self._resolve(document.parent / link)
            name = self.name(self.path / path.relative_to(self.root))
            if required:
                if not os.path.isfile(path):  # noqa: PTH113
                    raise InputError(f"no such image file: {path}")
                return path
            self.linked.add(path)
            if path not in self._sides:
                self._sides[path] = 0
                if suffix(path) == ".svg" or (suffix(path) not in SUFFIXES and path.is_dir()):
                    raise InputError(f"{path}: unsupported image type")
                self._sides[path] = _short_side(path)
            return path if self._sides[path] >= min_side else None
        except InputError as error:
            if required:
                raise
            self.skip(name, f"{error} (an image in {document})")
            return None


def _short_side(image: ImageSource) -> int:
    return min(load_image(image, 512).size)

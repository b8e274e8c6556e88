"""A source folder: which of its files are read, what they are called, and what their links may reach."""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from ..errors import InputError
from . import limits, records
from .document import ImageSource
from .draft import is_icon
from .images import load_image
from .opening import located, suffix
from .values import clean_id, clean_text

_CLUTTER = {"thumbs.db", "desktop.ini", "__macosx", "__pycache__", "node_modules"}


class Folder:
    """A folder that documents are read from. It names their files and resolves their links to images.

    Args:
        path: The folder.
        strict: Raise the error of a file that cannot be read, in place of skipping the file.
        on_skip: Called with (source, reason) for whatever is skipped.
    """

    def __init__(self, path: Path, strict: bool, on_skip: Callable[[str, str], object]) -> None:
        self.path, self.root = path, path.resolve()
        self.strict, self.on_skip = strict, on_skip
        self.linked: set[Path] = set()  # images that documents or benchmark queries have claimed
        self.skipped: set[Path] = set()  # the origins of files and folders that were not read, or not all
        self._sizes: dict[Path, tuple[int, int] | None] = {}  # of each linked image; None if unreadable

    def skip(self, path: Path, error: InputError, part: str = "") -> None:
        """Report that a file, or a `part` of it, is left out."""
        if self.strict:
            raise error
        self.skipped.add(Path(self.origin(path)))
        self.on_skip(self.name(path) + part, re.sub(rf"^{re.escape(str(path))}[:,] ", "", str(error)))

    def name(self, path: Path) -> str:
        """`<folder name>/<path in the folder>`."""
        return clean_text(Path(self.root.name, os.path.relpath(path, self.path)).as_posix())

    def origin(self, path: Path) -> str:
        """Where the file is, whatever the working directory."""
        return clean_id(str(self.root / os.path.relpath(path, self.path)))

    def files(self) -> Iterator[Path]:
        """The files to read, by name."""
        with located(self.path):
            if (self.path / "mg2rag.json").exists():
                raise InputError("this is an index, not a folder of documents")
            yield from self._walk(self.path, 0)

    def _walk(self, directory: Path, depth: int) -> Iterator[Path]:
        limits.check(depth, limits.MAX_NESTING, "levels of folders")
        entries = sorted(directory.iterdir(), key=lambda entry: clean_text(entry.name))
        tables = {e.name.lower().partition(".")[0] for e in entries if suffix(e) in records.READERS}
        benchmark = "corpus" in tables and ("queries" in tables or (directory / "qrels").exists())
        for entry in entries:
            name = entry.name.lower()
            if name.startswith((".", "~$")) or name in _CLUTTER:
                continue
            try:
                with located(entry):
                    target = self._resolve(entry)
                    if benchmark and re.match(r"qrels\b|queries\.", name):
                        self._claim_query_photos(entry)
                    elif entry.is_symlink() and self._is_listed(target) and suffix(target) == suffix(entry):
                        pass  # its target is read under its own name
                    elif entry.is_file():
                        yield entry
                    elif entry.is_symlink() or not entry.is_dir():
                        raise InputError("a broken link, a link to a folder, or not a regular file")
                    elif not (entry / "mg2rag.json").exists():
                        yield from self._walk(entry, depth + 1)
            except InputError as error:
                self.skip(entry, error, "/" * os.path.isdir(entry))  # noqa: PTH112

    def _is_listed(self, target: Path) -> bool:
        return target.exists() and not any(part[0] == "." for part in target.relative_to(self.root).parts)

    def _claim_query_photos(self, path: Path) -> None:
        if path.name.lower().startswith("queries") and suffix(path) in records.READERS:
            self.linked.update(
                q.image.resolve() for q in records.read_queries(path) if isinstance(q.image, Path)
            )

    def _resolve(self, path: Path) -> Path:
        target = Path(os.path.realpath(path))
        if not target.is_relative_to(self.root):
            raise InputError(f"{path}: leads outside the source folder {self.root}, so it is not read")
        return target

    def claim(self, link: str, document: Path) -> Path:
        """The file that a link in `document` names. It will not be read again as a loose image."""
        if "://" in link or "\0" in link:
            raise InputError(f"{link!r} is not a file's path, and URLs are not fetched")
        path = self._resolve(document.parent / link)
        self.linked.add(path)
        return path

    def required_image(self, link: str | bytes, document: Path) -> ImageSource:
        """An image that must exist. It is not decoded here."""
        if isinstance(link, bytes):
            return link
        if not (path := self.claim(link, document)).is_file():
            raise InputError(f"no such image file: {path}")
        return path

    def image(self, link: str | bytes, document: Path, icons: bool = False) -> ImageSource | None:
        """The image that `document` holds or links to. None if it is skipped, or is one of its `icons`."""
        try:
            if isinstance(link, bytes):
                return None if is_icon(*_size(link)) and icons else link
            path = self.claim(link, document)
            if path not in self._sizes:
                self._sizes[path] = None  # reported once, however many pages use it
                self._sizes[path] = _size(path)
            size = self._sizes[path]
            return None if size is None or (icons and is_icon(*size)) else path
        except InputError as error:
            self.skip(document, InputError(f"{document}: {error}"), "#figure")
            return None


def _size(image: ImageSource) -> tuple[int, int]:
    """Decode it, at low resolution, to learn now if it is damaged."""
    return load_image(image, 256).size

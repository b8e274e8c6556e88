"""From a link as people write it in Markdown or HTML to the file that it means. No file is opened."""

import os
from collections import defaultdict
from functools import lru_cache
from pathlib import Path
from urllib.parse import unquote, urlsplit

from .draft import WIKI
from .folder import Folder
from .values import clean_text

_ENDINGS = ("", ".md", ".markdown", ".html", ".htm", "/index.md", "/index.html", "/README.md")


def linked_file(link: str, document: Path, folder: Folder, search: bool) -> Path | None:
    """The file in `folder` that a link in `document` leads to, though it may not exist yet.

    Args:
        search: Look for a wiki link's name in all of the folder, and not only beside the document.
    """
    try:
        address = urlsplit(link.strip().removeprefix(WIKI).replace("\\", "/"))
    except ValueError:
        return None
    target = unquote(address.path).strip()
    if address.scheme or address.netloc or not target or "\0" in target:
        return None
    root, here = Path(os.path.abspath(folder.path)), Path(os.path.abspath(document.parent))  # noqa: PTH100
    base = os.path.normpath(root / target.lstrip("/") if target.startswith("/") else here / target)
    if not Path(base).is_relative_to(root):
        return None
    candidates = [base + ending for ending in _ENDINGS]
    if base.endswith(".html"):  # as a site generator will name it
        candidates.append(base.removesuffix(".html") + ".md")
    inside = (Path(path) for path in candidates if Path(path).is_relative_to(root))
    found = next(filter(os.path.isfile, inside), None)
    if link.startswith(WIKI):
        found = found or (_by_name(target, folder) if search else None) or Path(base + ".md")
    return found or Path(base)


def _by_name(target: str, folder: Folder) -> Path | None:
    """The file whose path ends in `target`, in any case and with or without its extension. The shallowest."""
    parts = [_key(part) for part in target.strip("/").split("/")]
    for path in _files_by_name(folder).get(parts[-1], []):
        if [_key(part) for part in path.parts[-len(parts) : -1]] == parts[:-1]:
            return path
    return None


def _key(name: str) -> str:
    return " ".join(clean_text(name).casefold().replace("-", " ").replace("_", " ").split())


@lru_cache(maxsize=1)
def _files_by_name(folder: Folder) -> dict[str, list[Path]]:
    files = list(Folder(folder.path, False, lambda source, reason: None).files())
    by_name = defaultdict(list)
    for path in sorted(files, key=lambda path: (path.suffix != ".md", len(path.parts))):
        for name in (path.stem, path.name):
            by_name[_key(name)].append(path)
    return by_name

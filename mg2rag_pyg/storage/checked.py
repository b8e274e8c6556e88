"""Remembering that large files were checked, so that opening them again reads none of their content."""

from contextlib import suppress
from pathlib import Path

import xxhash
from platformdirs import user_cache_path

_LARGE = 2**24  # bytes. Less is checked every time


class Checked:
    """Whether some files of one folder, as they are now, were checked or written on this machine.

    The record is in the user's cache and not beside the files, where a stranger could forge it. It holds
    their inodes and times of change, so it lapses when one is copied or written to.
    """

    def __init__(self, *paths: Path) -> None:
        files = [(path.name, path.stat()) for path in paths]
        self._large = sum(status.st_size for _, status in files) >= _LARGE
        self._state = ascii([(name, s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for name, s in files])
        folder = xxhash.xxh3_128_hexdigest(bytes(paths[0].parent.resolve()))
        self._record = user_cache_path("mg2rag") / "checked" / folder

    @property
    def passed(self) -> bool:
        try:
            return self._large and self._record.read_bytes() == self._state.encode()
        except OSError:
            return False

    def record(self) -> None:
        if self._large:
            with suppress(OSError):  # with no cache, they are checked again
                self._record.parent.mkdir(parents=True, exist_ok=True)
                self._record.write_bytes(self._state.encode())

"""Opening a user's file, and saying where it went wrong."""

import gzip
import io
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..errors import InputError
from . import limits

_NOT_UTF8 = "not UTF-8 text; save the file as UTF-8"
_BAD_BYTE = re.compile("[\udc80-\udcff]")


@contextmanager
def located(place: object) -> Iterator[None]:
    """Turn a failure to read into an `InputError` that starts with `place`."""
    try:
        yield
    except InputError as error:
        if str(error).startswith(str(place)):
            raise
        raise InputError(f"{place}: {error}") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{place}, line {line}: {_NOT_UTF8}") from None
    except RecursionError:
        raise InputError(f"{place}: nested over the limit of {limits.MAX_NESTING} levels") from None
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{place}: {getattr(error, 'strerror', None) or error}") from None


def suffix(path: Path) -> str:
    """The extension that names the format: `.jsonl` for `corpus.JSONL.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _open(path: Path, limit: int) -> gzip.GzipFile | io.BufferedReader:
    """A gzip file is measured first, and refused if it holds more than `limit` bytes."""
    if path.suffix.lower() != ".gz":
        return path.open("rb")
    with gzip.GzipFile(path) as file:
        file.seek(limit)
        if file.read(1):
            raise InputError(f"unzips to over the limit of {limit:,} bytes")
    return gzip.GzipFile(path)


def read_bytes(path: Path, limit: int) -> bytes:
    """The content of a file, gzipped or not, of at most `limit` bytes."""
    limits.check(path.stat().st_size, limit, "bytes")
    with _open(path, limit) as file:
        return file.read()


def read_lines(path: Path) -> Iterator[str]:
    """Stream the lines of a UTF-8 file, gzipped or not, each with a Unix line end."""
    room = max(limits.MAX_TEXT_BYTES, limits.MAX_EXPANSION * path.stat().st_size)
    with io.TextIOWrapper(_open(path, room), "utf-8-sig", "surrogateescape") as file:
        for number, line in enumerate(iter(lambda: file.readline(limits.MAX_TEXT_BYTES + 1), ""), 1):
            if len(line) > limits.MAX_TEXT_BYTES:
                raise InputError(f"{path}, line {number}: longer than the limit of {limits.MAX_TEXT_BYTES:,}")
            if _BAD_BYTE.search(line):
                raise InputError(f"{path}, line {number}: {_NOT_UTF8}")
            yield line

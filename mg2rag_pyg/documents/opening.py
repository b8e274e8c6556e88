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

_NOT_UTF8 = "not UTF-8 text, or in a mix of encodings; save the file as UTF-8"
_WIDE = ["utf-16", "utf-16-le", "utf-16-be", "utf-32"]
_WINDOWS = [*(f"cp{page}" for page in range(1250, 1258)), "cp874", "cp932", "cp949", "gb18030", "big5"]
_WESTERN_LEAD = (
    0.025  # in confidence: a lone accent fits many code pages, and the Western one is the commonest
)
_BAD_BYTE = re.compile("[\udc80-\udcff]")


class EmptyFile(InputError):
    """A file that is sound, but holds no text, image or record."""


@contextmanager
def located(place: object) -> Iterator[None]:
    """Turn a failure to read into an `InputError` that starts with `place`."""
    try:
        yield
    except InputError as error:
        if str(error).startswith(str(place)):
            raise
        raise type(error)(f"{place}: {error}") from None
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


def encoding_of(data: bytes) -> str:
    """The encoding of a text: Unicode, or a code page of Windows."""
    text = data.decode("utf-8", "surrogateescape")
    stray = len(_BAD_BYTE.findall(text))
    wide = text.count("\0") > max(len(text) // 50, 1)  # UTF-16 and UTF-32 are full of zeros
    if 2 * stray <= len(text) - len(text.encode("ascii", "ignore")) and not wide:
        return "utf-8-sig"  # a few stray bytes are damage to report, not a reason to garble the rest
    import chardet

    if b"\0" not in data:  # plain words say nothing of the code page, and would drown the others
        data = b" ".join(word for word in re.split(rb"[\t\n\r ,;]", data) if not word.isascii()) + b"\n"
    guesses = chardet.detect_all(
        data, ignore_threshold=True, include_encodings=_WIDE + _WINDOWS, prefer_superset=True
    )
    best = max(guesses, key=lambda g: g["confidence"] + _WESTERN_LEAD * (g["encoding"] == "Windows-1252"))
    return best["encoding"] or "utf-8-sig"


def decode(data: bytes, encoding: str | None = None) -> str:
    """The text of a file, with Unix line ends."""
    text = data.decode(encoding or encoding_of(_sample(io.BytesIO(data))))
    if "\0" in text:
        raise InputError("holds NUL bytes, so it is not text; save the file as UTF-8")
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def _sample(file: io.BufferedIOBase) -> bytes:
    """The first stretch of a file that is not plain ASCII, to the end of a line."""
    for block in iter(lambda: file.read(2**16), b""):
        if b"\0" in block:
            return block
        if not block.isascii():
            return block + file.readline(2**16)
    return b""


def read_lines(path: Path) -> Iterator[str]:
    """Stream the lines of a text file, gzipped or not, each with a Unix line end."""
    room = max(limits.MAX_TEXT_BYTES, limits.MAX_EXPANSION * path.stat().st_size)
    with _open(path, room) as stream:
        encoding = encoding_of(_sample(stream))
        stream.seek(0)
        file = io.TextIOWrapper(stream, encoding, "surrogateescape")
        for number, line in enumerate(iter(lambda: file.readline(limits.MAX_TEXT_BYTES + 1), ""), 1):
            if len(line) > limits.MAX_TEXT_BYTES:
                raise InputError(f"{path}, line {number}: longer than the limit of {limits.MAX_TEXT_BYTES:,}")
            if _BAD_BYTE.search(line):
                raise InputError(f"{path}, line {number}: {_NOT_UTF8}")
            yield line

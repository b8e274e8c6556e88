"""What the readers share: finding files, streaming them, and naming the record at fault."""

import hashlib
import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import ijson

from ...documents import limits
from ...documents.opening import located, read_bytes
from ...documents.records import Record, place, read_records
from ...errors import InputError

T = TypeVar("T")


@contextmanager
def fields(where: object) -> Iterator[None]:
    """Report a record that lacks a field, or has one of the wrong shape, as an `InputError` at `where`."""
    with located(where):
        try:
            yield
        except InputError:
            raise
        except KeyError as error:
            raise InputError(f"the field {error} is missing") from None
        except (AttributeError, IndexError, TypeError, ValueError, ijson.JSONError) as error:
            raise InputError(f"not in this benchmark's format ({str(error).splitlines()[0]})") from None


def parse(path: Path, convert: Callable[[Record], T]) -> Iterator[T]:
    """Stream `convert(record)` over a file of records."""
    for number, record in read_records(path):
        with fields(place(path, number)):
            value = convert(record)
        yield value


def parse_members(path: Path, convert: Callable[[str, Record], T]) -> Iterator[T]:
    """Stream `convert(key, record)` over one JSON object of any size."""
    with fields(path), path.open("rb") as file:
        for key, record in ijson.kvitems(file, "", use_float=True):
            with fields(f"{path}, {key}"):
                value = convert(key, record)
            yield value


def load_json(path: Path) -> Any:
    with fields(path):
        return json.loads(read_bytes(path, limits.MAX_FILE_BYTES))


def find(folder: Path, *patterns: str) -> Path | None:
    """The first file that fits a pattern, plain or gzipped."""
    found = (
        path for pattern in patterns for end in ("", ".gz") for path in sorted(folder.glob(pattern + end))
    )
    return next(found, None)


def need(folder: Path, *patterns: str) -> Path:
    """`find`, with an `InputError` if no file fits."""
    if (path := find(folder, *patterns)) is None:
        raise InputError(f"{folder} has no {' or '.join(patterns)}")
    return path


def no_split(where: Path, split: str, splits: Any) -> InputError:
    """The error for a `split` that a dataset lacks. It lists the `splits` that there are."""
    return InputError(f"{where} has no split {split!r}; it has: {', '.join(sorted(splits)) or 'none'}")


def split_file(folder: Path, before: str, split: str, after: str) -> Path:
    """The file `before + split + after`, plain or gzipped."""
    files = {
        path.name.removeprefix(before).removesuffix(after + end): path
        for end in (".gz", "")
        for path in folder.glob(f"{before}*{after}{end}")
    }
    if split not in files:
        raise no_split(folder, split, files)
    return files[split]


def by_stem(folder: Path) -> Callable[[str], Path]:
    """Look up a file anywhere under `folder`, whatever its extension. An absent one gets a path too."""
    files = {path.stem: path for path in sorted(folder.rglob("*.*"))}
    return lambda stem: files.get(stem, folder / f"{stem}.jpg")


def passage_id(title: str, text: str) -> str:
    """An id for a passage that has none. Copies that differ only in white space get the same one."""
    return hashlib.sha256(json.dumps(["".join(s.split()) for s in (title, text)]).encode()).hexdigest()[:16]


def as_list(value: Any) -> list[Any]:
    """A field that may hold nothing, one value or a list."""
    return value if isinstance(value, list) else [] if value in (None, "") else [value]


def page_numbers(value: Any, first: int = 1) -> list[int]:
    """The distinct pages in a number, a list, or text such as "[3, 4]", "3; 4" or "3-5"."""
    text = re.sub(r"\s*[-–]\s*", "-", ",".join(map(str, as_list(value))))
    pages: list[int] = []
    for part in re.findall(r"[^\s,;|\[\]'\"]+", text):
        match = re.fullmatch(r"(\d{1,5})(?:\.0)?(?:-(\d{1,5}))?", part)
        if not match or not first <= int(match[1]) <= int(match[2] or match[1]):
            raise InputError(f"{part!r} is not a page or a range of pages; they count from 1")
        pages += range(int(match[1]), int(match[2] or match[1]) + 1)
    return list(dict.fromkeys(pages))

"""One spelling for the strings, ids and metadata that users give."""

import datetime
import math
import re
import reprlib
import unicodedata
from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

from ..errors import InputError
from . import limits

_SURROGATE = re.compile("[\ud800-\udfff]")


def wrong_type(name: str, expected: str, value: object) -> InputError:
    """The error for a field `name` whose `value` is not of the `expected` kind."""
    return InputError(f"{name} must be {expected}, not {type(value).__name__} {reprlib.repr(value)}")


def clean_text(value: object, name: str = "text") -> str:
    """NFC with Unix line ends and U+FFFD for each lone surrogate. None is the empty string."""
    if value is None:
        return ""
    if not isinstance(value, str):
        raise wrong_type(name, "a string", value)
    text = _SURROGATE.sub("\ufffd", value).replace("\r\n", "\n").replace("\r", "\n")
    return unicodedata.normalize("NFC", text)


def clean_id(value: object) -> str:
    """7, 7.0 and "7" are one id. None is the empty string."""
    if isinstance(value, str):
        return _SURROGATE.sub("\ufffd", value)
    if value is None:
        return ""
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return str(int(value))
    if isinstance(value, Integral) and not isinstance(value, bool):
        return str(value)
    raise wrong_type("id", "a string or an integer", value)


def clean_json(value: object, name: str, depth: int = 0) -> Any:
    """A copy that survives a round trip through JSON. NaN and infinity become None, and dates ISO strings."""
    limits.check(depth, limits.MAX_NESTING, "levels of nesting")
    if hasattr(value, "tolist"):  # NumPy's arrays and scalars, as pandas gives them
        value = value.tolist()
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, str):
        return clean_text(value)
    if isinstance(value, Integral):
        return int(value)
    if isinstance(value, Real):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, Mapping):
        return {clean_text(str(k)): clean_json(v, f"{name}[{k!r}]", depth + 1) for k, v in value.items()}
    if isinstance(value, list | tuple):
        return [clean_json(item, name, depth + 1) for item in value]
    raise wrong_type(name, "a string, number, boolean, list, mapping or None", value)

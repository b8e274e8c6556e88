"""What a metadata value means. A table's cells are text, so "2020" is a number and "2020-03-01" a date."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from numbers import Integral, Real
from typing import NamedTuple

_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,4})?", re.ASCII)
_CODE = re.compile(r"\s*0\d")
_DATE = re.compile(r"(\d{4})(?:[-/](\d\d|\d(?=[-/]))(?:[-/](\d\d?))?)?", re.ASCII)
_TIME = re.compile(r"\d{4}-\d\d-\d\d[T ]\d")
_TRUTH = {"true": Decimal(1), "false": Decimal(0)}


class Period(NamedTuple):
    """From `first` to `last`, both included, as on the writer's clock. `offset` is that clock's, if known."""

    first: datetime
    last: datetime
    offset: timedelta | None = None

    @property
    def length(self) -> timedelta:
        return self.last - self.first

    @property
    def first_in_utc(self) -> datetime:
        """A time with no zone counts as UTC."""
        return self.first.replace(tzinfo=UTC) - (self.offset or timedelta())


def as_number(value: object) -> Decimal | None:
    """Exact, so that long account numbers stay apart and 0.1 equals "0.1"."""
    if isinstance(value, str):
        return Decimal(value) if _NUMBER.fullmatch(value.strip()) else None
    if isinstance(value, int | Integral):
        return Decimal(int(value))
    if isinstance(value, Real | Decimal) and value == value:
        return Decimal(str(value if isinstance(value, Decimal) else float(value)))
    return None


def as_quantity(value: object) -> Decimal | None:
    """The number by which a value equals its other spellings. "true" is 1; a code such as "007" has none."""
    if isinstance(value, str):
        return None if _CODE.match(value) else _TRUTH.get(value.strip().lower(), as_number(value))
    return as_number(value)


def as_period(value: object) -> Period | None:
    """A year, a month, a day or an instant: 2021, "2021-03", "2021/3/4", an ISO time, or a `date`."""
    text = value.isoformat() if isinstance(value, date) else str(value).strip()
    if not text[:4].isdigit():
        return None
    with suppress(ValueError):
        if _TIME.match(text):
            time = datetime.fromisoformat(text)
            return Period(time.replace(tzinfo=None), time.replace(tzinfo=None), time.utcoffset())
        if parts := _DATE.fullmatch(text):
            year, month, day = int(parts[1]), int(parts[2] or 1), int(parts[3] or 1)
            first = last = datetime(year, month, day)
            if not parts[2] or (month == 12 and not parts[3]):
                last = datetime(year, 12, 31)
            elif not parts[3]:
                last = datetime(year, month + 1, 1) - timedelta(days=1)
            return Period(first, datetime.combine(last, datetime.max.time()))
    return None

"""One metadata name across all documents, indexed so that a condition costs no pass over them in Python."""

import json
import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable
from datetime import date, timedelta
from decimal import Decimal
from functools import cached_property
from typing import Any

import numpy as np

from ..documents.values import clean_json
from ..errors import InputError
from .metadata_values import Period, as_number, as_period, as_quantity


class Column:
    """A condition picks among the distinct `values`, by their positions; `records` turns that into a mask.

    Args:
        cells: (record, value) for each record that has the name. A list counts as each of its items.
        size: The number of records.
    """

    def __init__(self, name: str, cells: Iterable[tuple[int, Any]], size: int) -> None:
        self.name, self.size = name, size
        self.values: list[Any] = []
        self._position: dict[Any, int] = {}
        self.present = np.zeros(size, bool)
        pairs = []
        for record, cell in cells:
            self.present[record] = True
            for value in cell if isinstance(cell, list) else [cell]:
                position = self._position.setdefault(_key(value), len(self.values))
                if position == len(self.values):
                    self.values.append(value)
                pairs.append((record, position))
        self._record, self._value = np.array(pairs, np.int64).reshape(-1, 2).T.copy()

    def records(self, positions: list[int]) -> np.ndarray:
        """[records] whether each has one of these values."""
        chosen, found = np.zeros(len(self.values), bool), np.zeros(self.size, bool)
        chosen[positions] = True
        found[self._record[chosen[self._value]]] = True
        return found

    def equal(self, wanted: Any) -> list[int]:
        """The values that spell `wanted`, and the days and times that lie within it."""
        if not isinstance(wanted, int | date | Decimal):
            wanted = clean_json(wanted, f"where[{self.name!r}]")
        found = [self._position[key]] if (key := _key(wanted)) in self._position else []
        if (quantity := as_quantity(wanted)) is not None:
            as_written = bool(found)
            for position in self._by_quantity.get(quantity, []):
                cell = self.values[position]
                both_text = isinstance(wanted, str) and isinstance(cell, str)
                if not both_text or (not as_written and _respells(wanted, quantity, cell)):
                    found.append(position)
        if self._dates.positions and (period := as_period(wanted)):
            order, start, end = self._find_period(period)
            longest = min(period.length, timedelta(days=1))  # "2020-01" may be a code, so 2020 is not it
            dates = ((position, self._periods[position]) for position in order.positions[start:end])
            found += [position for position, own in dates if own and own.length <= longest]
        return found

    def compared(self, operator: str, bound: Any) -> list[int]:
        """The values that are `<`, `<=`, `>` or `>=` a number or a date."""
        number, period = as_number(bound), as_period(bound)
        if number is None and period is None:
            raise InputError(
                f"{self.name} {operator} {bound!r}: compare with a number, or a date as 2021-03-04"
            )
        spans = []
        if number is not None:
            spans.append((self._numbers, *self._numbers.find(number, number)))
        if period is not None:
            spans.append(self._find_period(period))
        if self._has_unclear_values or not any(order.positions for order, _, _ in spans):
            raise InputError(
                f"cannot compare {self.name} with {bound!r}: its values must be written as 1200.5 or as "
                "2021-03-04, like the bound. Pass a function as `where` to read others"
            )
        found = []
        for order, start, end in spans:
            part = {"<": slice(start), "<=": slice(end), ">": slice(end, None), ">=": slice(start, None)}
            found += order.positions[part[operator]]
        return found

    def _find_period(self, period: Period) -> tuple["_Order", int, int]:
        """A bound with a time zone is an instant. Any other goes by the clock of each value."""
        if period.offset is None:
            return self._dates, *self._dates.find(period.first, period.last)
        return self._instants, *self._instants.find(period.first_in_utc, period.first_in_utc)

    @cached_property
    def _by_quantity(self) -> dict[Any, list[int]]:
        positions = defaultdict(list)
        for position, value in enumerate(self.values):
            positions[as_quantity(value)].append(position)
        return dict(positions)

    @cached_property
    def _periods(self) -> list[Period | None]:
        """Of the values that are dates. A bare year is among the numbers."""
        return [as_period(value) if as_number(value) is None else None for value in self.values]

    @cached_property
    def _numbers(self) -> "_Order":
        return _Order(map(as_number, self.values))

    @cached_property
    def _dates(self) -> "_Order":
        return _Order(period and period.first for period in self._periods)

    @cached_property
    def _instants(self) -> "_Order":
        return _Order(period and period.first_in_utc for period in self._periods)

    @cached_property
    def _has_unclear_values(self) -> bool:
        """Whether any is such as "1,200" or "03/04/2021". Leaving these out would lose documents unseen."""
        clear = {*self._numbers.positions, *self._dates.positions}
        others = (value for position, value in enumerate(self.values) if position not in clear)
        return any(isinstance(value, str) and re.search(r"\d", value) for value in others)


class _Order:
    """The positions of the values that have a key, by ascending key."""

    def __init__(self, keys: Iterable[Any]) -> None:
        pairs = sorted((key, position) for position, key in enumerate(keys) if key is not None)
        self.keys, self.positions = [key for key, _ in pairs], [position for _, position in pairs]

    def find(self, first: Any, last: Any) -> tuple[int, int]:
        """The start and the end of the keys from `first` to `last`."""
        return bisect_left(self.keys, first), bisect_right(self.keys, last)


def _respells(text: str, quantity: Decimal, cell: str) -> bool:
    """Whether a cell of equal quantity stands for `text`: "9.50" does for "9.5", but "1.1" not for "1.10"."""
    return text == format(quantity.normalize(), "f") or text.lower() == cell.lower()


def _key(value: Any) -> Any:
    return (json.dumps(value, sort_keys=True),) if isinstance(value, dict | list) else value

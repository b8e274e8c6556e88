"""Sharing what one stage has worked out for a batch with the stages after it."""

from collections.abc import Callable, Hashable
from functools import wraps
from typing import TypeVar, cast

from ..lookup.space import SearchSpace
from ..queries import QueryBatch

Function = TypeVar("Function", bound=Callable[..., object])


def once_a_batch(function: Function) -> Function:
    """Keeps the result of `function(space, batch, *arguments)` in `batch.matches`."""

    @wraps(function)
    def remembered(space: SearchSpace, batch: QueryBatch, *arguments: Hashable) -> object:
        if (key := (function, *arguments)) not in batch.matches:
            batch.matches[key] = function(space, batch, *arguments)
        return batch.matches[key]

    return cast(Function, remembered)

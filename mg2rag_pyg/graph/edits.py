"""Noticing that a graph was edited, and refusing the edits that a search could not honour."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
import xxhash
from torch import Tensor
from torch_geometric.data import HeteroData

from ..errors import InputError
from .schema import CHUNK, ENTITY, IMAGE, MENTIONED_IN, MENTIONS, Role, store_of

_DESCRIBES_DOCUMENTS = "it describes the stored documents, so change those, with `Index.add`"
_FIXED: dict[tuple[str | None, str], str] = {
    (ENTITY, "x"): "no stage reads it, so keep features of your own under another name",
    (ENTITY, "name"): "add names with `Document(aliases=, triples=)`, or add nodes of a type of your own",
    **dict.fromkeys(((CHUNK, name) for name in ("document", "title", "text")), _DESCRIBES_DOCUMENTS),
    **dict.fromkeys([(IMAGE, "document"), (ENTITY, "key"), (ENTITY, "name_row")], _DESCRIBES_DOCUMENTS),
    **dict.fromkeys(
        ((None, n) for n in ("sentence_chunk", "region_image", "region_box")), _DESCRIBES_DOCUMENTS
    ),
    **dict.fromkeys(
        ((None, f"relation_{name}") for name in ("head", "tail", "document", "predicate")),
        "search reads only edges, so edit the semantic ones or add your own",
    ),
}
"""(node type or None, attribute) -> why an edit to it is refused."""


class Stamp:
    """Equal for two looks at some attributes if, and only if, none was replaced or edited in between."""

    def __init__(self, values: Iterable[Any]) -> None:
        self.values = list(values)  # held, so that no other object takes one's address
        self.marks = list(map(_mark, self.values))

    @classmethod
    def of(cls, graph: HeteroData) -> "Stamp":
        stores = [store.to_dict() for store in graph.stores]
        return cls(item for store in stores for item in (list(store), *store.values()))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Stamp) and self.marks == other.marks

    def holds(self, value: Any) -> bool:
        """Whether this very value was among those seen, and has not been edited since."""
        return _mark(value) in self.marks


@contextmanager
def tracked(grad: bool = False) -> Iterator[None]:
    """Leaves `torch.inference_mode`, whose tensors count no edits and would spoil a cache for training."""
    with torch.inference_mode(False), torch.set_grad_enabled(grad):
        yield


def _mark(value: Any) -> Any:
    if isinstance(value, Tensor):
        if value.requires_grad:  # an optimiser may write to it without counting
            return object()
        return id(value), value.is_inference() or value._version
    return list(value) if isinstance(value, list) else id(value)


def seal(graph: HeteroData) -> None:
    """Record checksums of the attributes that must not change, as `graph.checksums`."""
    graph.checksums = {_path(*where): _checksum(store_of(graph, where[0])[where[1]]) for where in _FIXED}


def refuse_unusable_edits(graph: HeteroData, checked: Stamp | None = None) -> None:
    """Raise `InputError` if something was edited that no search would notice. `checked` passed before."""
    for (owner, name), advice in _FIXED.items() if "checksums" in graph else ():
        value, path = store_of(graph, owner).get(name), _path(owner, name)
        if value is None and (owner, name) != (ENTITY, "x"):
            raise InputError(f"{path} is missing, and a search needs it")
        if (
            value is not None
            and not (checked and checked.holds(value))
            and _checksum(value) != graph.checksums[path]
        ):
            raise InputError(f"{path} was edited, and a search cannot use that: {advice}")
    for kind in (MENTIONS, MENTIONED_IN):
        edges = store_of(graph, kind)
        if "about" in edges and "role" in edges and not edges["about"].equal(edges["role"] >= Role.ALIAS):
            raise InputError(f"graph[{kind}].about disagrees with `role`, from which it is made: edit both")


def _path(owner: str | None, name: str) -> str:
    return f"graph.{name}" if owner is None else f'graph["{owner}"].{name}'


def _checksum(value: Tensor | Iterable[str]) -> str:
    if isinstance(value, Tensor):
        return xxhash.xxh3_64_hexdigest(value.detach().cpu().contiguous().numpy().ravel().data)
    return xxhash.xxh3_64_hexdigest("\0".join(map(str, value)).encode())

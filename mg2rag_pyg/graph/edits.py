"""Noticing that a graph was edited, and refusing the edits that a search could not honour."""

from collections.abc import Iterable
from typing import Any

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
        "search walks the semantic edges, so edit those",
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
        return cls(item for store in graph.stores for pair in list(store.items()) for item in pair)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Stamp) and self.marks == other.marks


def _mark(value: Any) -> Any:
    if isinstance(value, Tensor):
        if value.requires_grad:  # an optimiser may write to it without counting
            return object()
        return id(value), value.is_inference() or value._version
    return list(value) if isinstance(value, list) else id(value)


def seal(graph: HeteroData) -> None:
    """Record checksums of the attributes that must not change, as `graph.checksums`."""
    graph.checksums = {_path(*where): _checksum(store_of(graph, where[0])[where[1]]) for where in _FIXED}


def refuse_unusable_edits(graph: HeteroData) -> None:
    """Raise `InputError` if something was edited that no search would notice."""
    for (owner, name), advice in _FIXED.items() if "checksums" in graph else ():
        value = store_of(graph, owner).get(name)
        if value is not None and _checksum(value) != graph.checksums[_path(owner, name)]:
            raise InputError(f"{_path(owner, name)} was edited, and a search cannot use that: {advice}")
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

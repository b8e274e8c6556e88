"""From padded blocks of nodes and edges, with features by name, to one PyG batch."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

Features = Mapping[str, Tensor]


class Nodes(NamedTuple):
    """[B, n] each, or broadcast to that. `node` is as in `Flow`; `slot` is its candidate, or -1."""

    used: Tensor
    node: Tensor
    slot: Tensor | int
    x: Features


class Links(NamedTuple):
    """[B, sources, targets] each, or broadcast to that. Links between two kinds run both ways."""

    source: str
    target: str
    used: Tensor
    attr: Features


class Schema(NamedTuple):
    """The columns of `x` and of `edge_attr`. Each kind of node is one, and each `source>target`."""

    nodes: Sequence[str]
    edges: Sequence[str]


def assemble(
    schema: Schema, blocks: Mapping[str, Nodes], links: Sequence[Links]
) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
    """The attributes of a node store and of an edge store. A feature that a block lacks is 0."""
    used = torch.cat([block.used for block in blocks.values()], dim=1)
    widths = [block.used.size(1) for block in blocks.values()]
    number = dict(zip(blocks, (used.flatten().cumsum(0) - 1).view_as(used).split(widths, 1), strict=True))
    x = [_table(schema.nodes, {kind: block.used, **block.x}) for kind, block in blocks.items()]
    nodes = {"x": torch.cat(x, dim=1)[used], "batch": used.nonzero()[:, 0]}
    for name in ("node", "slot"):
        parts = [
            torch.as_tensor(getattr(block, name), device=used.device).expand_as(block.used)
            for block in blocks.values()
        ]
        nodes[name] = torch.cat(parts, dim=1)[used]

    indices, attrs = [], []
    for source, target, joined, attr in links:
        joined = joined & blocks[source].used[:, :, None] & blocks[target].used[:, None]
        b, i, j = joined.nonzero().T
        values = {name: value.expand_as(joined)[b, i, j] for name, value in attr.items()}
        ends = {source: number[source][b, i]}, {target: number[target][b, j]}
        for one, other in [ends] if source == target else [ends, ends[::-1]]:
            indices.append(torch.stack([*one.values(), *other.values()]))
            attrs.append(_table(schema.edges, {">".join([*one, *other]): b >= 0, **values}))
    return nodes, {"edge_index": torch.cat(indices, dim=1), "edge_attr": torch.cat(attrs)}


def _table(columns: Sequence[str], features: Features) -> Tensor:
    values = torch.stack(torch.broadcast_tensors(*(value.float() for value in features.values())), dim=-1)
    table = values.new_zeros(*values.shape[:-1], len(columns))
    table[..., [columns.index(name) for name in features]] = values
    return table

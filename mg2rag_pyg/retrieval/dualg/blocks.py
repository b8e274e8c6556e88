"""From padded blocks of nodes and edges, with features by name, to one PyG batch."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch_geometric.data import HeteroData

Features = Mapping[str, Tensor]
Stores = tuple[dict[str, Tensor], dict[str, Tensor]]
"""The attributes of a node store and of an edge store."""


class Nodes(NamedTuple):
    """[B, n] each, or broadcast to that. `node` is as in `Flow`; `slot` is its candidate, if it has one."""

    used: Tensor
    node: Tensor
    slot: Tensor | None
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


def assemble(schema: Schema, blocks: Mapping[str, Nodes], links: Sequence[Links]) -> Stores:
    """A graph of static shape: every place in a block is a node, and every pair in `links` an edge.

    Those that are not used have `padding` set, and no effect on the rest. A feature that a block lacks is 0.
    """
    used = torch.cat([block.used for block in blocks.values()], dim=1)
    minus_one, zero, one = torch.arange(-1.0, 2, device=used.device)

    def table(columns: Sequence[str], features: Features, shape: torch.Size) -> Tensor:
        assert features.keys() <= set(columns)
        return torch.stack([features.get(name, zero).expand(shape) for name in columns], dim=-1)

    x = [table(schema.nodes, {kind: one, **block.x}, block.used.shape) for kind, block in blocks.items()]
    slot = [
        (minus_one if block.slot is None else block.slot).expand_as(block.used) for block in blocks.values()
    ]
    numbers, padding = torch.arange(used.numel(), device=used.device), ~used
    nodes = {
        "x": torch.cat(x, dim=1).masked_fill(padding[..., None], 0).flatten(0, 1),
        "batch": numbers // used.size(1),
        "node": torch.cat([block.node for block in blocks.values()], dim=1).flatten(),
        "slot": torch.cat(slot, dim=1).masked_fill(padding, -1).long().flatten(),
        "padding": padding.flatten(),
    }

    widths = [block.used.size(1) for block in blocks.values()]
    number = dict(zip(blocks, numbers.view_as(used).split(widths, 1), strict=True))
    indices, attrs, masks = [], [], []
    for source, target, joined, attr in links:
        ends = torch.broadcast_tensors(number[source][:, :, None], number[target][:, None])
        ways = {f"{source}>{target}": ends}
        ways.setdefault(f"{target}>{source}", ends[::-1])
        for name, pair in ways.items():
            indices.append(torch.stack(pair).flatten(1))
            attrs.append(table(schema.edges, {name: one, **attr}, joined.shape).flatten(0, 2))
            masks.append(joined.flatten())
    edge_index = torch.cat(indices, dim=1)
    unused = (nodes["padding"][edge_index].any(0) | ~torch.cat(masks))[:, None]
    return nodes, {
        "edge_index": edge_index,
        "edge_attr": torch.cat(attrs).masked_fill_(unused, 0),
        "padding": unused,
    }


def drop_padding(data: HeteroData) -> HeteroData:
    """The same graphs without their padding. That is less work for a CPU, but a GPU would have to wait."""
    for name, _, _ in data.edge_types:
        nodes, edges = data[name], data[name, "to", name]
        used, joined = ~nodes.pop("padding"), (~edges.pop("padding")).nonzero()[:, 0]
        nodes.update({attribute: values[used] for attribute, values in nodes.items()})
        edges.edge_index = (used.cumsum(0) - 1)[edges.edge_index[:, joined]]
        edges.edge_attr = edges.edge_attr[joined]
    return data

"""From padded blocks of nodes and edges, with features by name, to a batch of PyG graphs."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from ...nn.dual_graphs import Columns, edge_type
from ...nn.topk import top_positions

Features = dict[str, Tensor]


class Nodes(NamedTuple):
    """The nodes of one type. Each tensor is [B, n], or broadcasts to that."""

    used: Tensor  # False for padding
    node: Tensor  # as `first_nodes` numbers them
    slot: Tensor | None  # the candidate that each is part of
    x: Features


class Edges(NamedTuple):
    """The edges of one type, as places in the blocks of their two node types. Each tensor is [B, e]."""

    source: Tensor
    target: Tensor
    used: Tensor
    attr: Features

    def reversed(self) -> "Edges":
        return self._replace(source=self.target, target=self.source)


Blocks = dict[str, Nodes | Edges]
"""A graph's types, named as in `Columns`."""


def strongest_edges(joined: Tensor, worth: Tensor, limit: int, attr: Features) -> Edges:
    """Into each target, the `limit` edges of most `worth` among those that are `joined`.

    `joined` is [B, sources, targets], and `worth` and the features `attr` broadcast to that.
    """
    queries, _, targets = joined.shape
    source = top_positions(worth.float().where(joined, -torch.inf).mT.flatten(0, 1), limit)
    target = torch.arange(targets, device=joined.device).repeat_interleave(source.size(1))
    source, rows = source.reshape(queries, -1), torch.arange(queries, device=joined.device)[:, None]
    table = torch.stack([own.expand_as(joined) for own in (joined, *attr.values())])
    used, *values = table[:, rows, source, target]
    return Edges(source, target.expand_as(source), used.bool(), dict(zip(attr, values, strict=True)))


def others(used: Tensor) -> Tensor:
    """[B, n, n] whether a source is `used` [B, n], and is not the target itself."""
    return used[:, :, None] & ~torch.eye(used.size(1), dtype=torch.bool, device=used.device)


def assemble(columns: Columns, blocks: Blocks, padded: bool) -> HeteroData:
    """One graph for each query, as a disjoint union. A feature that a block lacks is 0.

    Args:
        padded: Keep the unused nodes and edges, marked as `padding`. The shapes are then static, so a GPU
            need not wait. Without them a CPU has less to do.
    """
    nodes = {kind: block for kind, block in blocks.items() if isinstance(block, Nodes)}
    some = next(iter(nodes.values())).used
    zero, rows = some.new_zeros((), dtype=torch.float32), torch.arange(len(some), device=some.device)[:, None]

    def table(names: Sequence[str], features: Mapping[str, Tensor], shape: torch.Size) -> Tensor:
        return torch.stack([features.get(name, zero).expand(shape) for name in names], dim=-1).float()

    def kept(used: Tensor, **values: Tensor) -> dict[str, Tensor]:
        if padded:
            return {name: own.flatten(0, 1) for name, own in values.items()}
        at = used.nonzero(as_tuple=True)
        return {name: own[at] for name, own in values.items()}

    stores: dict[Any, dict[str, Tensor]] = {}
    number = {}
    for kind, (used, node, slot, x) in nodes.items():
        slot = torch.full_like(node, -1) if slot is None else slot.where(used, -1)
        features = table(columns[kind], x, used.shape).where(used[..., None], 0)
        stores[kind] = kept(used, x=features, node=node, slot=slot, batch=rows.expand_as(used))
        order = torch.arange(used.numel(), device=used.device) if padded else used.flatten().cumsum(0) - 1
        number[kind] = order.view_as(used).where(used, -1)
    for name, block in blocks.items():
        if isinstance(block, Edges) and (ends := edge_type(name)):
            sides = (ends[0], block.source), (ends[2], block.target)
            pair = torch.stack([number[kind].gather(1, place) for kind, place in sides], dim=2)
            used = block.used & (pair >= 0).all(2)
            features = table(columns[name], block.attr, used.shape).where(used[..., None], 0)
            store = stores[ends] = kept(used, edge_index=pair.clamp_min(0), edge_attr=features)
            store["edge_index"] = store["edge_index"].T
            if padded:
                store["padding"] = ~used.reshape(-1, 1)
    return HeteroData(stores)

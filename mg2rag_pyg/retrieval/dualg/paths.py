"""Evidence chains, decoded from the activations of the network's forward pass."""

import torch
from torch import Tensor
from torch_geometric.typing import EdgeType

from ...nn.dual_graphs import DualGraphs
from ...nn.dualg import Output
from ...nn.query_gnn import States
from ..explain.flow import Flow, decode_paths, origins
from .query_graphs import Searched

_PARTNER = "chunk", "partner", "chunk"
_STEPS = 13  # enough for a name in the question, and three hops through sentences


Steps = list[tuple[Tensor, Tensor]]
"""Some edges' (edge_index, log activation), where the macro graph's nodes come first, then the micro's."""


def activation_paths(searched: Searched, output: Output, hits: Tensor) -> dict[tuple[int, int], list[int]]:
    """The strongest path through both graphs from what the query matched to each of `hits` [B, k]."""
    data, near = searched.data, searched.near
    kinds = {"macro": ["chunk"]} | {name: states.kinds for name, states in output.states.items()}
    stores = [getattr(data, name)[kind] for name, own in kinds.items() for kind in own]
    query, node, slot = (torch.cat([own[name] for own in stores]) for name in ("batch", "node", "slot"))
    steps: Steps = []
    if "macro" in output.states:
        steps += _macro_steps(output.states["macro"], near.candidates.direct, query, slot)
    if "micro" in output.states:
        steps += _micro_steps(data, output, query, slot)
    edge_index, strength = (torch.cat(parts, dim=-1) for parts in zip(*steps, strict=True))
    strength = strength.masked_fill((node[edge_index] < 0).any(0), -torch.inf)  # a term is no evidence

    start = torch.zeros_like(node, dtype=torch.float32)
    levels = [level for level in searched.seeds.levels if level.level != "sentences"]
    for origin, _, mass in origins(near.space, near.batch, levels):
        start += ((origin[query] == node[:, None]) * mass[query]).sum(1)
    ends = {(row, chunk) for row, own in enumerate(hits.tolist()) for chunk in own if chunk >= 0}
    return decode_paths(Flow(query, node, start.log(), edge_index, strength), ends, _STEPS)


def _macro_steps(states: States, direct: Tensor | None, query: Tensor, slot: Tensor) -> Steps:
    """Through concepts and images, and between partners that an edge of the index joins (`direct`)."""
    edge_index, activation = _leading_edges(states)
    steps = [(edge_index, activation.log())]
    if direct is not None:
        source, target = partners = states.edges[_PARTNER]
        linked = direct[query[source], slot[source], slot[target]]
        steps.append((partners, (linked * _by_type(states)[_PARTNER]).log()))
    return steps


def _micro_steps(data: DualGraphs, output: Output, query: Tensor, slot: Tensor) -> Steps:
    """Through phrases; and between a chunk and its sentence or region, by that part's share in the fusion.

    A hop takes four edges here and two in the macro graph, so these count half.
    """
    chunks, share = data.macro["chunk"], output.share["micro"]
    first, chunk_node = len(query) - len(share), torch.zeros_like(data.query.chunk)
    chunk_node[chunks.batch, chunks.slot] = torch.arange(len(chunks.x), device=query.device)
    part = first + (slot[first:] >= 0).nonzero()[:, 0]
    inside, strength = torch.stack([part, chunk_node[query[part], slot[part]]]), share[part - first].log() / 2
    edge_index, activation = _leading_edges(output.states["micro"])
    return [(edge_index + first, activation.log() / 2), (inside, strength), (inside.flip(0), strength)]


def _by_type(states: States) -> dict[EdgeType, Tensor]:
    sizes = [edge_index.size(1) for edge_index in states.edges.values()]
    return dict(zip(states.edges, states.activation.split(sizes), strict=True))


def _leading_edges(states: States) -> tuple[Tensor, Tensor]:
    """(edge_index, activation) of the edges between two node types. Those within one only compare nodes."""
    leading = {kind: own for kind, own in _by_type(states).items() if kind[0] != kind[2]}
    return torch.cat([states.edges[kind] for kind in leading], dim=1), torch.cat(list(leading.values()))

"""Evidence chains, decoded from the activations of the network's forward pass."""

from itertools import pairwise

import torch
from torch import Tensor

from ...graph.schema import ENTITY, Role
from ...nn.dualg import Output
from ..explain.flow import Flow, decode_paths, origins
from ..lookup.space import SearchSpace
from ..queries import QueryBatch
from .query_graphs import QueryGraphs


def activation_paths(
    space: SearchSpace,
    batch: QueryBatch,
    graphs: QueryGraphs,
    output: Output,
    hits: Tensor,
    inside: Tensor,
    slot: Tensor,
) -> dict[tuple[int, int], list[int]]:
    """The strongest path through both graphs from PageRank's seeds to each of `hits` [B, k].

    A path crosses from a sentence or region to its chunk by its share in the fusion. Where a hit is `inside`,
    the candidate `slot` stands for it, and the path goes on from there to the hit.
    """
    data = graphs.data
    macro, micro = data["macro"], data["micro"]
    offset = {"macro": 0, "micro": len(macro.x)}
    chunk_node = torch.zeros_like(data["query"].chunk)
    (own,) = (macro.slot >= 0).nonzero().T
    chunk_node[macro.batch[own], macro.slot[own]] = own
    edges = [
        (data[name, "to", name].edge_index + offset[name], activation)
        for name, activation in output.edge_activation.items()
    ]
    if "micro" in output.node_share:
        (own,) = (micro.slot >= 0).nonzero().T
        index = torch.stack([own + offset["micro"], chunk_node[micro.batch[own], micro.slot[own]]])
        edges.append((index, output.node_share["micro"][own]))
    stand_in = chunk_node.gather(1, slot)[inside]
    end = len(macro.x) + len(micro.x) + torch.arange(len(stand_in), device=hits.device)
    edges.append((torch.stack([stand_in, end]), torch.ones_like(end)))

    query = torch.cat([macro.batch, micro.batch, macro.batch[stand_in]])
    node = torch.cat([macro.node, micro.node, hits[inside]])
    start = torch.zeros_like(node, dtype=torch.float32)
    for origin, _, mass in origins(space, batch, graphs.seeds.levels):
        start += ((origin[query] == node[:, None]) * mass[query]).sum(1)
    edge_index, activation = torch.cat([e[0] for e in edges], dim=1), torch.cat([e[1] for e in edges])
    activation = activation * (node[edge_index] >= 0).all(0)  # a term of the question is no evidence
    ends = set(zip(query[end].tolist(), node[end].tolist(), strict=True))
    paths = decode_paths(Flow(query, node, start.log(), edge_index, activation.log()), ends)
    return {end: _with_shared_names(space, path) for end, path in paths.items()}


def _with_shared_names(space: SearchSpace, path: list[int]) -> list[int]:
    """A step from one document to another is shown through the most telling name that both hold, if any."""
    holding, nodes = space.chunk_entities, path[:1]
    for source, target in pairwise(path):
        if (
            max(source, target) < space.num_chunks
            and space.chunk_document[source] != space.chunk_document[target]
        ):
            here, there = (
                dict(zip(holding.target[own].tolist(), holding.values["role"][own].tolist(), strict=True))
                for own in map(holding.of, (source, target))
            )
            shared = [
                (there[entity] < Role.ALIAS, role < Role.ALIAS, float(space.entity_chunks[entity]), entity)
                for entity, role in here.items()
                if min(role, there.get(entity, Role.CONCEPT)) > Role.CONCEPT
            ]
            nodes += [space.nodes[ENTITY].start + min(shared)[-1]] if shared else []
        nodes.append(target)
    return nodes

"""What flowed along the edges around a batch's hits, and the strongest paths through that."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch_geometric.utils import scatter

from ...graph.ragged import Ragged
from ...nn.mass import Mass
from ...nn.paths import viterbi
from ..lookup.space import SearchSpace
from ..queries import QueryBatch

_CHUNKS = 48  # beside the hits, through which a path may lead
_DEGREE = 256  # the heaviest edges of a node, which a path may take
_OWN_MATCH = 0.03  # that a photo resembles a chunk explains little, so its other seeds are preferred
_STEPS = 7  # enough for a name in the question, and the four chunks that follow from it


def first_nodes(space: SearchSpace) -> dict[str, int]:
    """The first number of each node type, of "sentence" and of "region", in the numbering that paths use.

    Sentences and regions are not nodes of the graph, but a path may start at one. So they follow the nodes.
    """
    first = {kind: nodes.start for kind, nodes in space.nodes.items()}
    return first | {"sentence": space.num_nodes, "region": space.num_nodes + len(space.graph.sentence_chunk)}


def origins(
    space: SearchSpace, batch: QueryBatch, levels: Sequence[Any]
) -> list[tuple[Tensor, Tensor, Tensor]]:
    """Where each seed came from: (origin, node, mass), all [B, seeds], for each of the `levels` of seeds.

    The origin is the sentence or region that matched the query and passed its mass to `node`, or else `node`.
    """
    first, found = first_nodes(space), []
    for level, row, node, mass in levels:
        origin = row + first[level[:-1]] if level in ("sentences", "regions") else node
        found.append(
            (origin, node, mass * _OWN_MATCH if level == "chunks" and batch.photo is not None else mass)
        )
    return found


class Flow(NamedTuple):
    """The nodes and edges near each query's hits, scored by how much of the query passes through them.

    The queries' graphs are one disjoint union of N nodes and E edges. A path's log activation is the `start`
    of its first node plus the `edge_score` of each of its edges.
    """

    query: Tensor  # [N]
    node: Tensor  # [N] as `first_nodes` numbers them; -1 for a term of the question
    start: Tensor  # [N] log activation
    edge_index: Tensor  # [2, E]
    edge_score: Tensor  # [E] log activation


def decode_paths(
    flow: Flow, ends: Collection[tuple[int, int]], steps: int = _STEPS
) -> dict[tuple[int, int], list[int]]:
    """The path of highest activation to each of `ends`, by Viterbi's algorithm.

    Args:
        ends: (query, node) pairs. One that is not in the `flow` gets no path.
        steps: The most edges of a path.

    Returns:
        (query, node) -> the nodes of its path, from the seed to that node.
    """
    path = viterbi(flow.start, flow.edge_index, flow.edge_score, steps)[1].cpu().numpy()
    query, node = flow.query.tolist(), flow.node.cpu().numpy()
    return {
        end: node[path[slot][path[slot] >= 0]].tolist()
        for slot, end in enumerate(zip(query, node.tolist(), strict=True))
        if end in ends
    }


def pagerank_flow(
    space: SearchSpace,
    batch: QueryBatch,
    walk: tuple[Ragged, Tensor, Tensor],
    damping: float,
    seeds: Sequence[Any],
    pagerank: Mass,
    ends: Collection[tuple[int, int]],
) -> Flow:
    """The `Flow` of PageRank from the seeds to some chunks, through the best chunks and their neighbours.

    A path's activation is the mass that flows along it: its seed's, times α W for each edge.

    Args:
        walk: W by source, as (positions, target, share).
        ends: The (query, chunk) that paths are wanted to.
    """
    size = first_nodes(space)["region"] + len(space.graph.region_image)  # a key is query × size + node
    base = torch.arange(len(batch), device=space.device)[:, None] * size

    def leaving(key: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """(source key, target key, α W) of the edges that leave these nodes."""
        (rows, target, share), node = walk, key % size
        slot, edge = rows.flat(node, _DEGREE)
        return key[slot], (key - node)[slot] + target[edge], damping * share[edge]

    near = pagerank.top(_CHUNKS, space.num_chunks, space.allowed)[1]
    wanted = torch.tensor(
        [query * size + chunk for query, chunk in ends], dtype=torch.long, device=space.device
    )
    chunk = torch.cat([wanted, (base + near)[near >= 0]]).unique()
    beside = leaving(chunk)[1]
    inside = torch.cat([chunk, beside[beside % size >= space.num_chunks]]).unique()
    edges, starts = [leaving(inside)], []
    for origin, node, mass in origins(space, batch, seeds):
        used = mass > 0
        handed = origin is not node
        origin, node, mass = (base + origin)[used], (base + node)[used], mass[used]
        if handed:
            edges.append((origin, node, mass))
        starts.append((origin, torch.ones_like(mass) if handed else mass))
    source, target, share = map(torch.cat, zip(*edges, strict=True))
    seed, mass = map(torch.cat, zip(*starts, strict=True))
    kept = torch.isin(target, inside)
    key, slot = torch.cat([seed, source[kept], target[kept], inside]).unique(return_inverse=True)
    start = scatter(mass, slot[: len(seed)], dim_size=len(key), reduce="max")
    edge_index = slot[len(seed) : len(slot) - len(inside)].view(2, -1)
    return Flow(key // size, key % size, start.log(), edge_index, share[kept].log())

"""Shrink the linear system of PageRank by exact Gaussian elimination of low-degree nodes.

With A[target, source] the weights and D the out-degrees, x = (I − α A D⁻¹)⁻¹ b is D y, where (D − α A) y = b.
Most entities of a corpus have few neighbours, so most unknowns can be eliminated with next to no fill-in
(star-mesh transform). What remains is a small core, which has a smaller spectral radius too:

    z = (I − core)⁻¹ gather b        x = spread [b ; z]
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor
from torch_geometric.index import index2ptr
from torch_geometric.typing import Adj, SparseTensor
from torch_geometric.utils import scatter

from ...graph.ragged import expand
from .transition import Edges, coalesce, csr_matrix

MAX_FILL = 16  # in-degree × out-degree, within the core, of a node worth eliminating
MAX_PATHS = 100  # the same, counting what it would add to `gather` and `spread`


@dataclass
class System:
    """The three matrices above, in PyG's `adj_t` form. The core is scaled to a unit diagonal."""

    gather: Adj  # [core, nodes]
    core: Adj  # [core, core]
    spread: Adj  # [nodes, nodes + core]
    mass: Tensor  # [core]: the PageRank mass in one unit of each node's residual
    symmetric: bool
    volume: float  # Σ mass²: a residual r leaves at most √volume ‖r‖₂ of mass unplaced
    reach: float  # √volume ‖r‖₂ at the start, at most

    @cached_property
    def transposed(self) -> "System":
        """Each matrix transposed, for the backward pass."""
        gather, core, spread = (
            adj.t().to_sparse_csr() if isinstance(adj, Tensor) else adj.t()
            for adj in (self.gather, self.core, self.spread)
        )
        return replace(self, gather=gather, core=core, spread=spread)


def build_system(
    edges: Edges, num_nodes: int, damping: float, rounds: int, dtype: torch.dtype, torch_sparse: bool = False
) -> System:
    """Eliminate `rounds` independent sets of nodes, in float64, and store what is left in `dtype`."""
    n = num_nodes
    source, target, weight = _select(edges, edges[2] > 0)
    weight = weight.detach().double()
    weight = weight / weight.max() if len(weight) else weight
    degree = scatter(weight, source, dim_size=n)
    degree = degree.masked_fill(degree == 0, 1)
    symmetric = _is_symmetric((source, target, weight), n)

    # Node n + i is a port: it feeds b[i] into node i, and reads x[i] out. Paths through eliminated nodes
    # become edges, so the edges that touch ports end up as `gather` and `spread`.
    node = torch.arange(n, device=source.device)
    ports = torch.cat([node + n, node]), torch.cat([node, node + n]), torch.cat([degree**0, degree])
    inner, pivot = _fold_loops((source, target, damping * weight), degree)
    alive = torch.ones_like(node, dtype=torch.bool)
    for _ in range(rounds):
        inner = coalesce(inner, n)
        gone = _cheap_independent_set(inner, ports, alive)
        edges = _bypass(_concat(inner, ports), gone, pivot)
        within = (edges[0] < n) & (edges[1] < n)
        (inner, pivot), ports = _fold_loops(_select(edges, within), pivot), _select(edges, ~within)
        alive &= ~gone

    # Hubs first: their rows of the iterate stay in the cache, and equal row lengths are easy to predict.
    kept = node[alive]
    kept = kept[inner[1].bincount(minlength=n)[kept].argsort(descending=True, stable=True)]
    size, mass = len(kept), pivot[kept].sqrt()
    position = torch.cat([node, node]).index_put_((kept,), node[:size])
    scale = torch.cat([pivot.rsqrt(), pivot**0])

    def matrix(edges: Edges, shape: tuple[int, int], core_offset: int = 0) -> Adj:
        source, target, weight = edges
        col = position[source] + core_offset * (source < n)
        adj_t = csr_matrix((col, position[target], weight * scale[source] * scale[target]), shape, dtype)
        if not torch_sparse:
            return adj_t
        ptr, col = adj_t.crow_indices().long(), adj_t.col_indices().long()
        return SparseTensor(rowptr=ptr, col=col, value=adj_t.values(), sparse_sizes=shape, is_sorted=True)

    volume = float(mass.square().sum())
    return System(
        gather=matrix(_select(ports, ports[1] < n), (size, n)),
        core=matrix(inner, (size, size)),
        spread=matrix(_select(ports, ports[1] >= n), (n, n + size), core_offset=n),
        mass=mass.to(dtype),
        symmetric=symmetric,
        volume=volume,
        reach=math.sqrt(volume) / float(mass.min()) if size else 1,
    )


def _cheap_independent_set(inner: Edges, ports: Edges, alive: Tensor) -> Tensor:
    """Low-degree nodes, no two of them adjacent (Luby's algorithm, lowest degree first)."""
    n = len(alive)
    leaving, entering = (ends.bincount(minlength=n) for ends in inner[:2])
    to_ports, from_ports = (ends.bincount(minlength=n)[:n] for ends in ports[:2])
    fill = leaving * entering
    free = alive & (fill <= MAX_FILL) & ((leaving + to_ports) * (entering + from_ports) <= MAX_PATHS)
    # A multiplicative hash breaks ties, because ids often run in order along a path.
    priority = (fill << 32) + torch.arange(n, device=alive.device) * 2654435761 % 2**32
    source, target, _ = _select(inner, free[inner[0]] & free[inner[1]])
    better = priority[source] < priority[target]
    winner, loser = source.where(better, target), target.where(better, source)
    chosen = torch.zeros_like(alive)
    for _ in range(3):
        chosen |= free.index_fill(0, loser[free[winner]], False)
        free = (free & ~chosen).index_fill(0, loser[chosen[winner]], False)
    return chosen


def _bypass(edges: Edges, gone: Tensor, pivot: Tensor) -> Edges:
    """Replace each path u → v → w through an eliminated node v by an edge u → w: the Schur complement."""
    gone = torch.cat([gone, torch.zeros_like(gone)])
    leaves, enters = gone[edges[0]], gone[edges[1]]
    u, v, first = _select(edges, enters)
    # Swapped, so that they come sorted by the eliminated node.
    w, start, second = coalesce(_select((edges[1], edges[0], edges[2]), leaves), len(gone))
    ptr = index2ptr(start, len(pivot))
    i, j = expand(ptr[v], ptr.diff()[v])
    return _concat(_select(edges, ~(leaves | enters)), (u[i], w[j], (first / pivot[v])[i] * second[j]))


def _fold_loops(edges: Edges, pivot: Tensor) -> tuple[Edges, Tensor]:
    loop = edges[0] == edges[1]
    node, _, weight = _select(edges, loop)
    return _select(edges, ~loop), pivot - scatter(weight, node, dim_size=len(pivot))


def _is_symmetric(edges: Edges, num_nodes: int) -> bool:
    """Whether A v = Aᵀ v for a fixed random v (Freivalds' test), which spares a sort."""
    source, target, weight = edges
    probe = torch.rand(num_nodes, generator=torch.Generator().manual_seed(0), device="cpu").to(weight)
    forward = scatter(weight * probe[source], target, dim_size=num_nodes)
    return forward.allclose(scatter(weight * probe[target], source, dim_size=num_nodes), rtol=1e-6, atol=0)


def _select(edges: Edges, mask: Tensor) -> Edges:
    index = mask.nonzero()[:, 0]
    return edges[0].index_select(0, index), edges[1].index_select(0, index), edges[2].index_select(0, index)


def _concat(a: Edges, b: Edges) -> Edges:
    return torch.cat([a[0], b[0]]), torch.cat([a[1], b[1]]), torch.cat([a[2], b[2]])

"""Personalised PageRank as a PyG layer."""

import math
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch_geometric.nn import MessagePassing
from torch_geometric.typing import Adj, OptTensor
from torch_geometric.utils import spmm

from ..errors import InputError
from .pagerank_input import Snapshot, check_mass, graph_tensors, weighted_edges
from .solvers.elimination import System, build_system
from .solvers.transition import Edges, transition

ROUNDS = 2  # of elimination, for a graph that is used again
CPU_COLUMNS = 16  # solved together: one cache line a node
GPU_VALUES = 2**28  # nodes × columns solved together
FEW_STEPS = 8  # a series this short costs less than the inner products and tests that could shorten it


class PersonalizedPageRank(MessagePassing):
    """Personalised PageRank (Page et al., 1999) on a weighted graph, directed or not: the fixed point of

        r = α W r + (1 − α) r₀

    where W holds the edge weights, scaled so that those leaving a node sum to 1, and r₀ is a column of
    `restart`, scaled to sum to 1. A column of zeros gives zeros. Parallel edges add up.

    Symmetric weights are solved by conjugate gradients, others by the Neumann series. On a CPU the iteration
    stops when it has converged. Elsewhere it runs for a worst-case number of steps, so that no step waits
    for the host. Gradients, in `restart` and in the weights, are implicit: they cost one more solve.

    Args:
        damping: α, the chance of following an edge. (`APPNP` calls 1 − α "alpha".)
        tol: The L1 residual at which a column has converged.
        cached: Prepare the graph once, eliminating its low-degree nodes, and reuse that for as long as the
            same graph is passed. Another graph, or one edited in place through torch, is prepared afresh.
        dangling: The mass of a node with no way out goes back to r₀ ("restart", as in igraph and NetworkX)
            or is lost ("drop", as in the MG²-RAG code).

    Shapes:
        restart: [nodes, queries] or [nodes]. The result has the same shape, and is float32 unless this is
            float64. Prefer float64 when a node sums tens of thousands of equal messages: float32 drifts.
        edge_index: [2, edges], from source to target, with an optional edge_weight [edges]; or `adj_t`
            [targets, sources], as a torch sparse tensor or a `torch_sparse.SparseTensor`.

    >>> ppr = PersonalizedPageRank(damping=0.5)
    >>> ppr(torch.tensor([1.0, 0.0]), torch.tensor([[0, 1], [1, 0]]))
    tensor([0.6667, 0.3333])
    """

    def __init__(
        self, damping: float = 0.85, tol: float = 1e-6, cached: bool = False, dangling: str = "restart"
    ) -> None:
        super().__init__(aggr="add", node_dim=0)
        if not 0 <= damping < 1:
            raise InputError(f"damping must be at least 0 and under 1, not {damping}")
        if not 0 < tol < 1:
            raise InputError(f"tol must be between 0 and 1, not {tol}")
        if dangling not in ("restart", "drop"):
            raise InputError(f'dangling must be "restart" or "drop", not {dangling!r}')
        self.damping, self.tol, self.cached, self.dangling = damping, tol, cached, dangling
        self._cache: tuple[tuple[Any, ...], Snapshot, System] | None = None

    def reset_parameters(self) -> None:
        super().reset_parameters()
        self._cache = None

    def forward(self, restart: Tensor, edge_index: Adj, edge_weight: OptTensor = None) -> Tensor:
        if not isinstance(restart, Tensor) or restart.layout != torch.strided or restart.dim() not in (1, 2):
            raise InputError("restart must be a dense tensor of shape [nodes] or [nodes, queries]")
        if restart.dtype not in (torch.float32, torch.float64):
            restart = restart.float()
        check_mass(restart, "restart values")
        num_nodes = restart.size(0)
        parts = graph_tensors(edge_index, edge_weight, num_nodes)
        if parts[0].device != restart.device:
            raise InputError(f"restart is on {restart.device}, but the graph is on {parts[0].device}")
        if not restart.numel():
            return restart.clone()
        system = self._prepare(parts, restart, torch_sparse=not isinstance(edge_index, Tensor))
        trained = parts[-1].requires_grad and torch.is_grad_enabled()
        edges = weighted_edges(parts, num_nodes) if trained else None

        if restart.dim() == 1 or restart.size(1) == 1:
            return self._rank(system, restart.reshape(-1), edges).view(restart.shape)
        width = CPU_COLUMNS if restart.is_cpu else max(1, GPU_VALUES // num_nodes)
        if restart.size(1) <= width:
            return self._rank(system, restart.contiguous(), edges)
        out = restart.new_empty(restart.shape)
        for start in range(0, restart.size(1), width):
            columns = slice(start, start + width)
            out[:, columns] = self._rank(system, restart[:, columns].contiguous(), edges)
        return out

    def solve(self, system: System, b: Tensor, stop_early: bool = False) -> Tensor:
        """(I − α W)⁻¹ b, for columns of b that sum to at most 1. Only `stop_early` reads from the device."""
        if torch.is_autocast_enabled(b.device.type):  # sparse products have no half-precision kernels
            with torch.autocast(b.device.type, enabled=False):
                return self.solve(system, b, stop_early)
        z = self._iterate(system, self._send(system.gather, b), stop_early)
        return self._send(system.spread, torch.cat([b, z]))

    def message(self, x_j: Tensor, edge_weight: OptTensor) -> Tensor:
        return x_j if edge_weight is None else edge_weight.view(-1, *[1] * (x_j.dim() - 1)) * x_j

    def message_and_aggregate(self, adj_t: Adj, x: Tensor) -> Tensor:
        if x.dim() == 2:
            return spmm(adj_t, x)
        # `spmm` takes no vector, and a one-column matrix costs 1.4 times as much.
        return adj_t.mv(x) if isinstance(adj_t, Tensor) else spmm(adj_t, x[:, None])[:, 0]

    def _send(self, adj_t: Adj, x: Tensor, edge_weight: OptTensor = None) -> Tensor:
        # propagate_type: (x: Tensor, edge_weight: OptTensor)
        return self.propagate(adj_t, x=x, edge_weight=edge_weight)

    def _prepare(self, parts: list[Tensor], restart: Tensor, torch_sparse: bool) -> System:
        key = (restart.size(0), restart.dtype, self.damping, torch_sparse)
        if self._cache and self._cache[0] == key and self._cache[1].matches(parts):
            return self._cache[2]
        edges, rounds = weighted_edges(parts, len(restart)), ROUNDS if self.cached else 0
        system = build_system(edges, len(restart), self.damping, rounds, restart.dtype, torch_sparse)
        self._cache = (key, Snapshot(parts), system) if self.cached else None
        return system

    def _rank(self, system: System, restart: Tensor, trained: Edges | None) -> Tensor:
        b = restart / _nonzero(restart.sum(0))
        if trained:
            # x = b + α W x, so a change in W acts as α ΔW x added to b. This adds zero, with that gradient.
            source, target, weight = trained[0], trained[1], trained[2].to(b.dtype)
            weight = self.damping * transition(source, weight, len(b))
            x = self.solve(system, b.detach(), b.is_cpu)
            b = b + self._send(torch.stack([source, target]), x, weight - weight.detach())
        x = _Solve.apply(b, self, system) if b.requires_grad else self.solve(system, b, b.is_cpu)
        scale = 1 - self.damping if self.dangling == "drop" else _nonzero(x.sum(0)).reciprocal()
        return x * scale if x.requires_grad else x.mul_(scale)

    def _iterate(self, system: System, r: Tensor, stop_early: bool) -> Tensor:
        """(I − core)⁻¹ r. Overwrites r."""
        if not self.damping or not r.size(0):
            return r
        steps = math.ceil(math.log(self.tol, self.damping)) - 1  # each step leaves at most α of the residual
        if system.symmetric and steps > FEW_STEPS:
            return self._conjugate_gradients(system, r, stop_early)
        z = r
        for step in range(1, steps + 1):
            r = self._send(system.core, r)
            z.add_(r)
            if (
                stop_early
                and step % FEW_STEPS == 0
                and (system.mass @ r).max() < (1 - self.damping) * self.tol
            ):
                break
        return z

    def _conjugate_gradients(self, system: System, r: Tensor, stop_early: bool) -> Tensor:
        # The eigenvalues of the core lie within ±α, which bounds the rate (Saad, 2003, theorem 6.29).
        rate = self.damping / (1 + math.sqrt(1 - self.damping**2))
        steps = math.ceil(math.log(self.tol / (2 * system.reach), rate))
        tiny, converged = torch.finfo(r.dtype).tiny, self.tol**2 / system.volume
        z, p, norm = torch.zeros_like(r), r.clone(), _dot(r, r)
        for _ in range(steps):
            q = self._send(system.core, p).sub_(p)  # −(I − core) p
            step = norm / _dot(p, q).neg_().clamp_min_(tiny)
            z.addcmul_(p, step)
            r.addcmul_(q, step)
            previous, norm = norm, _dot(r, r)
            if stop_early and norm.max().item() <= converged:
                break
            torch.addcmul(r, p, norm / previous.clamp_min_(tiny), out=p)
        return z

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_cache": None}  # CSR tensors cannot be deep-copied

    def __repr__(self) -> str:
        return f"{type(self).__name__}(damping={self.damping}, tol={self.tol}, dangling={self.dangling!r})"


class _Solve(torch.autograd.Function):
    """The gradient of a linear solve is the transposed solve, so no iterate is kept."""

    @staticmethod
    def forward(ctx: Any, b: Tensor, layer: PersonalizedPageRank, system: System) -> Tensor:
        ctx.layer, ctx.system = layer, system
        return layer.solve(system, b, b.is_cpu)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
        layer, system, nodes = ctx.layer, ctx.system.transposed, len(grad)
        with torch.autocast(grad.device.type, enabled=False):
            scale = _nonzero(grad.abs().amax(0))
            both = layer._send(system.spread, grad / scale)
            z = layer._iterate(system, both[nodes:], stop_early=False)
            return (both[:nodes] + layer._send(system.gather, z)) * scale, None, None


def _nonzero(total: Tensor) -> Tensor:
    """A safe divisor: 1 in place of 0."""
    return total + total.logical_not()


def _dot(a: Tensor, b: Tensor) -> Tensor:
    return a.dot(b) if a.dim() == 1 else (a * b).sum(0)

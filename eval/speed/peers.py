"""Other ways to compute PageRank. Each gets its graph ready-made, on the device, outside the timing."""

from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

import torch
from corpora import Corpus
from torch import Tensor
from torch_geometric.nn import APPNP
from torch_geometric.typing import WITH_TORCH_SPARSE, SparseTensor
from torch_geometric.utils import scatter

from mg2rag_pyg.errors import require

TOLERANCE = 1e-6
Solver = Callable[[Tensor], Tensor]  # [nodes, queries] in and out


def transition_matrix(corpus: Corpus, device: str) -> Tensor:
    """W [targets, sources] as CSR, with the int32 indices that make its product fastest."""
    (source, target), weight, n = corpus.edge_index, corpus.edge_weight, corpus.num_nodes
    share = weight / scatter(weight, source, dim_size=n)[source]
    csr = torch.sparse_coo_tensor(torch.stack([target, source]), share, (n, n)).to(device).to_sparse_csr()
    return torch.sparse_csr_tensor(csr.crow_indices().int(), csr.col_indices().int(), csr.values(), (n, n))


def power_iteration(matrix: Any, restart: Any, damping: float) -> tuple[Any, int]:
    """The MG²-RAG authors' loop, on torch or CuPy: (r, steps), to an L1 change of 1e-6 or 100 steps."""
    r, teleport, steps = restart, (1 - damping) * restart, 0
    while steps < 100:
        previous, r, steps = r, damping * (matrix @ r) + teleport, steps + 1
        if abs(r - previous).sum(0).max() < TOLERANCE:
            break
    return r, steps


def authors_loop(matrix: Tensor, damping: float) -> Solver:
    """On CuPy, as theirs is, when there is a GPU and CuPy; else on torch CSR."""
    if not (matrix.is_cuda and find_spec("cupy")):
        return lambda restart: power_iteration(matrix, restart.squeeze(1), damping)[0].view_as(restart)
    import cupy
    from cupyx.scipy.sparse import csr_matrix

    parts = (matrix.values(), matrix.col_indices(), matrix.crow_indices())
    resident = csr_matrix(tuple(map(cupy.from_dlpack, parts)), shape=tuple(matrix.shape))
    return lambda restart: torch.from_dlpack(power_iteration(resident, cupy.from_dlpack(restart), damping)[0])


def appnp(matrix: Tensor, damping: float, steps: int) -> dict[str, Solver]:
    """APPNP has no stopping rule, so it is told the number of steps that the tolerance takes."""
    layer = APPNP(K=steps, alpha=1 - damping, normalize=False, add_self_loops=False)
    solvers = {"APPNP": lambda restart: layer(restart, matrix)}
    if WITH_TORCH_SPARSE:
        ptr, col = matrix.crow_indices().long(), matrix.col_indices().long()
        adj_t = SparseTensor(rowptr=ptr, col=col, value=matrix.values(), sparse_sizes=matrix.shape)
        solvers["APPNP, torch_sparse"] = lambda restart: layer(restart, adj_t)
    return solvers


def prpack(corpus: Corpus) -> Callable[[list[float], float], list[float]]:
    """igraph's solver, one query a call, as HippoRAG 2 and LinearRAG use it. Its tolerance is fixed."""
    source, target = corpus.edge_index
    once = source <= target
    graph = require("igraph", "bench").Graph(corpus.num_nodes, corpus.edge_index.T[once].numpy())
    weights = (corpus.edge_weight / (1 + (source == target)))[once].tolist()  # igraph counts a loop twice
    return lambda reset, damping: graph.personalized_pagerank(
        damping=damping, reset=reset, weights=weights, directed=False, implementation="prpack"
    )

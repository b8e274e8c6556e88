"""The transition matrix W of a weighted graph."""

import warnings

import torch
from torch import Tensor
from torch_geometric.index import index2ptr
from torch_geometric.utils import scatter, segment

Edges = tuple[Tensor, Tensor, Tensor]  # source, target, weight


def transition(source: Tensor, weight: Tensor, num_nodes: int) -> Tensor:
    """[edges] each edge's share of the weight that leaves its source. It is 0 where none does."""
    leaving = scatter(weight, source, dim_size=num_nodes)
    return weight / leaving.masked_fill(leaving == 0, 1)[source]


def coalesce(edges: Edges, num_sources: int) -> Edges:
    """Sort by target, then source, and add up parallel edges in an order that no device changes."""
    source, target, weight = edges
    if not len(source):
        return edges
    key, order = (target * num_sources + source).sort(stable=True)
    key, count = key.unique_consecutive(return_counts=True)
    ptr = torch.nn.functional.pad(count.cumsum(0), (1, 0))
    return key % num_sources, key // num_sources, segment(weight[order], ptr)


def csr_matrix(edges: Edges, shape: tuple[int, int], dtype: torch.dtype) -> Tensor:
    """The sparse matrix [targets, sources], which PyG calls `adj_t`."""
    column, row, value = coalesce(edges, shape[1])
    ptr = index2ptr(row, shape[0])
    if max(len(column), *shape) < 2**31:
        ptr, column = ptr.int(), column.int()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sparse (CSR tensor support|invariant checks)")
        return torch.sparse_csr_tensor(ptr, column, value.to(dtype), shape, check_invariants=False)

"""Read and check the graph that a PageRank layer is given, and recognise it when it comes again."""

from typing import Any

import torch
from torch import Tensor
from torch_geometric import EdgeIndex
from torch_geometric.typing import Adj, SparseTensor

from ..errors import InputError


def graph_tensors(graph: Adj, edge_weight: Tensor | None, num_nodes: int) -> list[Tensor]:
    """The dense tensors behind a graph: [edge_index], or [rowptr, col] of `adj_t`; then any weights."""
    if not isinstance(graph, Tensor | SparseTensor):
        raise InputError(f"edge_index must be a tensor or a SparseTensor, not {type(graph).__name__}")
    if isinstance(graph, Tensor) and graph.layout == torch.strided:
        if graph.dim() != 2 or graph.size(0) != 2 or graph.dtype not in (torch.int32, torch.int64):
            raise InputError(
                f"edge_index must be int64 or int32 [2, edges], not {graph.dtype} {list(graph.shape)}"
            )
        if edge_weight is not None and getattr(edge_weight, "shape", None) != graph.shape[1:]:
            raise InputError(f"edge_weight must be a tensor of shape [{graph.size(1)}], one weight an edge")
        parts = [graph.as_tensor() if isinstance(graph, EdgeIndex) else graph, edge_weight]
    else:
        if edge_weight is not None:
            raise InputError("a sparse adjacency holds its own weights: leave out edge_weight")
        shape = list(graph.shape if isinstance(graph, Tensor) else graph.sizes())
        if shape != [num_nodes, num_nodes]:
            raise InputError(f"the adjacency has shape {shape}, but restart has {num_nodes} nodes")
        if isinstance(graph, Tensor):
            csr = graph if graph.layout == torch.sparse_csr else graph.to_sparse_csr()
            parts = [csr.crow_indices(), csr.col_indices(), csr.values()]
        else:
            parts = list(graph.csr())
    return [part for part in parts if part is not None]


def weighted_edges(parts: list[Tensor], num_nodes: int) -> tuple[Tensor, Tensor, Tensor]:
    """Checked (source, target, weight) of `graph_tensors`. Row i of `adj_t` holds the edges into node i."""
    if parts[0].dim() == 2:
        (source, target), weights = parts[0].long(), parts[1:]
    else:
        source, target, weights = parts[1].long(), torch.repeat_interleave(parts[0].long().diff()), parts[2:]
    weight = weights[0] if weights else torch.ones_like(source, dtype=torch.float32)
    if weight.device != source.device:
        raise InputError(f"edge_weight is on {weight.device}, but edge_index is on {source.device}")
    if len(source):
        for node in (*source.aminmax(), *target.aminmax()):
            if not 0 <= node < num_nodes:
                raise InputError(f"an edge names node {int(node)}, but there are {num_nodes} nodes")
    weight = weight if weight.is_floating_point() else weight.double()
    check_mass(weight, "edge weights")
    return source, target, weight


def check_mass(values: Tensor, name: str) -> None:
    """Refuse negative, infinite and NaN values."""
    if values.numel():
        for value in values.detach().aminmax():
            if not 0 <= value.item() < torch.inf:
                raise InputError(f"{name} must be finite and not negative, but one is {value.item():g}")


class Snapshot:
    """Tells whether some tensors are the ones seen before: by address and version, else by value."""

    def __init__(self, parts: list[Tensor]) -> None:
        # An inference tensor does not count its edits, and optimisers may edit a parameter uncounted.
        self.parts = [p.detach().clone() if p.is_inference() or p.requires_grad else p for p in parts]
        self.stamps = [_stamp(part) for part in self.parts]

    def matches(self, parts: list[Tensor]) -> bool:
        return len(parts) == len(self.parts) and all(
            _stamp(new) == stamp or (_stamp(old) == stamp and new.device == old.device and new.equal(old))
            for new, old, stamp in zip(parts, self.parts, self.stamps, strict=True)
        )


def _stamp(x: Tensor) -> tuple[Any, ...]:
    return x.data_ptr(), x.shape, x.stride(), x.dtype, x.is_inference() or x._version

"""What every retriever is."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import pad
from torch_geometric.data import HeteroData

from ..errors import InputError
from ..graph.edits import tracked
from ..nn.mass import Mass
from ..settings import Settings
from .lookup.space import SearchSpace
from .queries import VECTORS, QueryBatch


class Ranking(NamedTuple):
    """Chunks [B, at most k], best first, then -1. Asking for more never changes the order of the first."""

    score: Tensor
    chunk: Tensor


class Paths(NamedTuple):
    """How a retriever came to a batch's hits."""

    to_chunk: dict[tuple[int, int], list[int]]
    """(query, chunk) -> the nodes that lead to that chunk, as `explain.flow.first_nodes` numbers them."""
    pagerank: Mass


class Retriever(nn.Module):
    """Ranks the chunks of a graph for a batch of queries. A subclass defines `rank`.

    It runs on the device of its index, unless it or its graph is moved to another. It reads the graph anew
    whenever that was edited.

    Args:
        graph: `Index.graph`, or an edited clone of it.
    """

    needs: tuple[str, ...] = VECTORS
    """The vectors of a `QueryBatch` that it reads. `Index.search` does not load the models of the others."""

    whole_paths = False
    """Whether chains show the paths of `explain` as they are, or with the sentences on the way."""

    settings: Settings | None = None
    _place: Tensor

    def __init__(self, graph: HeteroData) -> None:
        super().__init__()
        if not isinstance(graph, HeteroData) or "sentence_chunk" not in graph:
            raise InputError(
                f"a retriever takes `index.graph` or a clone of it, not this {type(graph).__name__}"
            )
        self.graph, self._space = graph, list[SearchSpace]()
        device = graph.sentence_chunk.device
        if device.type == "cpu" and torch.cuda.device_count():
            device = graph.get("search_device", device)
        self.register_buffer("_place", torch.empty(0, device=device), persistent=False)

    @property
    def device(self) -> torch.device:
        return self._place.device

    @property
    def space(self) -> SearchSpace:
        """The graph as it is now, on this module's device."""
        space = SearchSpace.of(self.graph, self.device)
        self._space[:] = [space]  # it lives for as long as a retriever holds it
        return space

    def rank(self, space: SearchSpace, batch: QueryBatch, k: int) -> Ranking:
        """The best k chunks of each query.

        Args:
            space: What to search. Under a filter it is not `self.space`, and has `allowed`.
            batch: Queries of one kind (all text, all photos or all both), on the device, and `linked`.
        """
        raise NotImplementedError(f"{type(self).__name__} must define rank(space, batch, k)")

    def explain(self, space: SearchSpace, batch: QueryBatch, hits: Tensor) -> Paths | None:
        """The paths behind the chunks `hits` [B, k] that `rank` gave, or None. Hits show them as chains."""
        return None

    def forward(self, batch: QueryBatch, k: int = 10) -> Any:
        """The `Ranking` [B, k] of `Index.encode`'s result."""
        with tracked(torch.is_grad_enabled()):
            space = self.space
            kinds = rows_by_kind(space, batch)
            return join_rankings([self.rank(space, space.link(batch[rows]), k) for rows in kinds], kinds, k)

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_space": []}


def rows_by_kind(space: SearchSpace, batch: QueryBatch) -> list[list[int]]:
    """`QueryBatch.rows_by_kind`, for a batch that a user passed."""
    if not isinstance(batch, QueryBatch) or not len(batch):
        raise InputError("a retriever is called with `index.encode(queries)`, for at least one query")
    if not space.num_chunks:
        raise InputError("the graph has no chunks")
    return batch.rows_by_kind()


def in_order(parts: Sequence[Tensor], kinds: Sequence[list[int]], dim: int = 0) -> Tensor:
    """The results for each kind of query, as one tensor in the batch's order."""
    if len(parts) == 1:
        return parts[0]
    order = torch.tensor([row for rows in kinds for row in rows]).argsort()
    return torch.cat(list(parts), dim).index_select(dim, order.to(parts[0].device))


def join_rankings(parts: Sequence[Ranking], kinds: Sequence[list[int]], k: int) -> Ranking:
    """The same for rankings, which are padded to k."""
    score = [pad(part.score, (0, k - part.score.size(1)), value=-torch.inf) for part in parts]
    chunk = [pad(part.chunk, (0, k - part.chunk.size(1)), value=-1) for part in parts]
    return Ranking(in_order(score, kinds), in_order(chunk, kinds))

"""Why a batch's hits were found: a readable chain for each, and the graph around them."""

from collections.abc import Callable, Sequence
from threading import Lock

import torch
from torch import Tensor

from ..nn.paths import viterbi
from .flow import Flow
from .hits import Hit, Step, Subgraph
from .steps import Steps
from .subgraph import surround

_STEPS = 7  # enough for a name in the question, and the four chunks that follow from it


class Explanation:
    """Decodes the paths to all of `hits` [B, k] when one is first asked for. A baseline has no `flow`."""

    def __init__(self, steps: Steps, hits: Tensor, flow: Callable[[Tensor], Flow] | None) -> None:
        self.steps, self.hits, self._flow, self._lock = steps, hits, flow, Lock()
        self._paths: dict[tuple[int, int], list[int]] = {}
        self._scores: tuple[Tensor, Tensor] | None = None

    def chain(self, query: int, chunk: int) -> tuple[Step, ...]:
        return self.steps.read(self._path(query, chunk))

    def subgraph(self, query: int, hits: Sequence[Hit]) -> Subgraph:
        paths = [self._path(query, hit.chunk) for hit in hits]
        pagerank = None
        if self._scores is not None:
            score, node = (part[query].tolist() for part in self._scores)
            pagerank = dict(zip(node, score, strict=True))
        return surround(self.steps, paths, pagerank)

    def _path(self, query: int, chunk: int) -> list[int]:
        with self._lock:
            if self._flow is not None:
                self._decode(self._flow)
                self._flow = None
        return self._paths.get((query, chunk), [chunk])

    @torch.no_grad()
    def _decode(self, find: Callable[[Tensor], Flow]) -> None:
        flow, hits, graph = find(self.hits), self.hits, self.steps.space.graph
        path = viterbi(flow.start, flow.edge_index, flow.edge_score, _STEPS)[1]
        key = hits + torch.arange(len(hits), device=hits.device)[:, None] * graph.num_chunks
        is_chunk = (flow.node >= 0) & (flow.node < graph.num_chunks)
        end = is_chunk & torch.isin(flow.query * graph.num_chunks + flow.node, key[hits >= 0])
        nodes = flow.node[path[end]].masked_fill(path[end] < 0, -1)
        for query, row in zip(flow.query[end].tolist(), nodes.tolist(), strict=True):
            self._paths[query, row[-1]] = [node for node in row if node >= 0]
        score, node = flow.mass.top(1024, graph.num_nodes)
        self._scores = torch.cat([score, flow.mass.at(hits)], dim=1), torch.cat([node, hits], dim=1)

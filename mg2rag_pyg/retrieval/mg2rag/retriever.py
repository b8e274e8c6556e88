"""MG²-RAG as a module of replaceable stages."""

import copy
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import torch
from torch import Tensor
from torch_geometric.data import HeteroData
from torch_geometric.typing import EdgeType

from ...errors import InputError
from ...graph.edits import tracked
from ...graph.schema import CHUNK
from ...nn.local_pagerank import EPSILON
from ...nn.topk import stable_topk
from ..explain.flow import decode_paths, pagerank_flow
from ..lookup.space import SearchSpace
from ..queries import QueryBatch
from ..retriever import Paths, Ranking, Retriever, in_order, join_rankings, rows_by_kind
from ..settings import MG2RAGSettings, PaperSettings, parse_settings
from .authors_graph import authors_graph
from .best_chain import chain_paths
from .chains import ChainScorer
from .edges import CalibratedWeights, PaperWeights
from .paper import PageRankScorer, PaperSeeds
from .propagation import PageRank, Propagation, SearchPageRank, WeightedGraph
from .seeds import CalibratedSeeds
from .stage import Seeds, Stage

_STAGES: dict[str, tuple[type[Stage], type[Stage], type[Stage]]] = {
    "mg2rag": (CalibratedSeeds, CalibratedWeights, ChainScorer),
    "paper": (PaperSeeds, PaperWeights, PageRankScorer),
}
_PROPAGATION = {"damping", "solver"}
_PAPER_EPSILON = 6.25e-11  # for each node: a small graph can afford the authors' tolerance


class Output(NamedTuple):
    """What calling `MG2RAG` gives. `seeds` and `pagerank` are [nodes, queries] for each node type."""

    seeds: dict[str, Tensor]
    pagerank: dict[str, Tensor]
    score: Tensor  # [queries, k]
    chunk: Tensor  # [queries, k] best first, then -1


class MG2RAG(Retriever):
    """Training-free retrieval (Dai et al., 2026): seeds, PageRank from them over every edge type, scores.

    A stage is a module or a function. Those left out are the `method`'s own.

    Args:
        graph: `Index.graph`, or an edited clone of it.
        seeds: `(space, batch)` -> for any node types, their mass [nodes, queries], which is not negative.
        propagation: `(restart, edge_index, edge_weight)` -> scores, where `restart` and the scores are
            [nodes, queries] in one numbering of all nodes. `PersonalizedPageRank` and PyG's `APPNP` fit.
        scorer: `(space, batch, pagerank, k)` -> scores [chunks, queries], or a `Ranking`.
        edge_weights: `(space)` -> for any edge types, the weights [edges] to walk them with.
        settings: `method`, which is "mg2rag" or "paper", and that method's settings.
    """

    settings: MG2RAGSettings | PaperSettings

    def __init__(
        self,
        graph: HeteroData,
        *,
        seeds: Callable[[SearchSpace, QueryBatch], Mapping[str, Tensor]] | None = None,
        propagation: Propagation | None = None,
        scorer: Callable[[SearchSpace, QueryBatch, PageRank, int], Tensor | Ranking] | None = None,
        edge_weights: Callable[[SearchSpace], Mapping[EdgeType, Tensor]] | None = None,
        **settings: Any,
    ) -> None:
        super().__init__(graph)
        parsed = parse_settings(settings, "MG2RAG")
        if not isinstance(parsed, MG2RAGSettings | PaperSettings):
            raise InputError(f"MG2RAG: method must be one of {', '.join(_STAGES)}, not {parsed.method!r}")
        self.settings, read = parsed, {"method"} | (_PROPAGATION if propagation is None else set())

        def stage(given: Any, kind: type[Stage]) -> Any:
            if given is None:
                read.update(kind.accepts.model_fields)
                return kind(**parsed.model_dump(include=set(kind.accepts.model_fields)))
            if isinstance(given, type) or not callable(given):
                raise InputError(f"MG2RAG: a stage must be a module or a function, not {given!r}")
            return given

        self.seeds, self.edge_weights, self.scorer = map(
            stage, (seeds, edge_weights, scorer), _STAGES[parsed.method]
        )
        epsilon = EPSILON
        if isinstance(parsed, PaperSettings):
            read.add("authors_graph")
            self.graph = authors_graph(graph) if parsed.authors_graph else graph
            num_nodes = sum(store.num_nodes or 0 for store in graph.node_stores if store)
            epsilon = min(EPSILON, _PAPER_EPSILON * max(num_nodes, 1))
        self.propagation = (
            SearchPageRank(parsed.damping, parsed.solver, epsilon) if propagation is None else propagation
        )
        if unread := sorted(settings.keys() - read):
            raise InputError(f"MG2RAG: {unread[0]!r} is a setting of a stage that was replaced")
        self._weighted: WeakKeyDictionary[SearchSpace, WeightedGraph] = WeakKeyDictionary()

    def forward(self, batch: QueryBatch, k: int = 10) -> Output:
        """Every stage's result for `Index.encode`'s batch.

        Unless gradients are off, `pagerank` has them with respect to `seeds`, to the graph's `edge_weight`
        and to the stages' parameters. Chain scores have them through `pagerank`.
        """
        with tracked(torch.is_grad_enabled()):
            return self._run(self.space, batch, k)

    def _run(self, space: SearchSpace, batch: QueryBatch, k: int) -> Output:
        kinds = rows_by_kind(space, batch)
        linked = [space.link(batch[rows]) for rows in kinds]
        found = [Seeds.of(self.seeds(space, part), space, len(part)) for part in linked]
        seeds = {kind: in_order([own[kind] for own in found], kinds, dim=1) for kind in space.nodes}
        if torch.is_grad_enabled():
            seeds = {
                kind: own if own.requires_grad else own.clone().requires_grad_()
                for kind, own in seeds.items()
            }
        restart, weighted = torch.cat(list(seeds.values())), self.weighted(space)
        pageranks = [
            PageRank(space, weighted, weighted.spread(self.propagation, restart[:, rows])) for rows in kinds
        ]
        pagerank = {kind: in_order([own[kind] for own in pageranks], kinds, dim=1) for kind in space.nodes}
        rankings = [self._score(space, part, own, k) for part, own in zip(linked, pageranks, strict=True)]
        return Output(seeds, pagerank, *join_rankings(rankings, kinds, k))

    def rank(self, space: SearchSpace, batch: QueryBatch, k: int) -> Ranking:
        return self._score(space, batch, self.propagate(space, batch)[1], k)

    def propagate(self, space: SearchSpace, batch: QueryBatch) -> tuple[Seeds, PageRank]:
        """The first two stages, as a search runs them."""
        seeds = Seeds.of(self.seeds(space, batch), space, len(batch))
        weighted = self.weighted(space)
        return seeds, PageRank(space, weighted, weighted.search(self.propagation, seeds))

    def _score(self, space: SearchSpace, batch: QueryBatch, pagerank: PageRank, k: int) -> Ranking:
        scores = self.scorer(space, batch, pagerank, k)
        if isinstance(scores, Ranking):
            return scores
        if getattr(scores, "shape", None) != (shape := (len(space.nodes[CHUNK]), len(batch))):
            raise InputError(f"the scorer must return a Ranking, or a tensor of shape {list(shape)}")
        scores = scores.T.to(space.device, torch.float32)
        if space.allowed is not None:
            scores = scores.masked_fill(~space.allowed, -torch.inf)
        score, chunk = stable_topk(scores, k)
        return Ranking(score, chunk.masked_fill(score.isneginf(), -1))

    def weighted(self, space: SearchSpace) -> WeightedGraph:
        """The graph that PageRank walks. It is kept while its weights are the same.

        Retrievers whose weights are built in, and have the same settings, share it.
        """
        stage, kept = self.edge_weights, self._weighted.get(space)
        if type(stage) in (CalibratedWeights, PaperWeights) and not space.trains:
            recipe = f"{type(stage).__name__} {stage.settings.model_dump_json()}"
            if (weighted := space.weighted.get(recipe)) is None:
                weighted = space.weighted[recipe] = WeightedGraph(space, copy.copy(stage), recipe)
        else:
            weighted = WeightedGraph(space, stage)
            if weighted.edge_weight.requires_grad:
                return weighted
            if (
                kept
                and kept.edge_weight.equal(weighted.edge_weight)
                and kept.edge_index.equal(weighted.edge_index)
            ):
                return kept
        self._weighted[space] = weighted
        return weighted

    def explain(self, space: SearchSpace, batch: QueryBatch, hits: Tensor) -> Paths:
        """A hit's path is the chain that scored it, after the way by which PageRank came to that chain."""
        seeds, pagerank = self.propagate(space, batch)
        scorer, chains = self.scorer, []
        if isinstance(scorer, ChainScorer) and scorer.settings.chain_length:
            chains = list(
                chain_paths(space, scorer.candidates(space, batch, pagerank), scorer.settings, hits)
            )
        ends = {(query, chunk) for query, own in enumerate(hits.tolist()) for chunk in own if chunk >= 0}
        ends |= {(query, chain[0]) for query, chain in chains}
        damping = getattr(self.propagation, "damping", self.settings.damping)
        flow = pagerank_flow(
            space, batch, pagerank.weighted.heaviest_first, damping, seeds.levels, pagerank.mass, ends
        )
        ways = decode_paths(flow, ends)
        paths = dict(ways)
        for query, chain in chains:
            way = ways.get((query, chain[0]), chain[:1])[:-1]
            paths[query, chain[-1]] = chain if set(way) & set(chain) else way + chain
        return Paths(paths, pagerank.mass)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "_weighted"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__({**state, "_weighted": WeakKeyDictionary()})

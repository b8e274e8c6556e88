"""The sections that time one operator each: the PageRank layer, and search's propagation."""

from collections.abc import Callable, Iterator
from functools import partial

import torch
from corpora import Corpus, corpora
from peers import TOLERANCE, Solver, appnp, authors_loop, power_iteration, prpack, transition_matrix
from timing import PER_QUERY, Peer, Row, Run, Section
from torch import Tensor

from mg2rag_pyg.nn import LocalPageRank, PersonalizedPageRank

K = 64
CHECKED = 64  # queries behind an overlap with exact PageRank
AFFORDABLE = 2**23  # nodes × queries up to which the peers get the whole batch


def l1(a: Tensor, b: Tensor) -> float:
    """The largest L1 distance between the columns that both have, each scaled to sum to 1."""
    a, b = (x[:, : min(a.size(1), b.size(1))].to(a.device, torch.float64) for x in (a, b))
    return float((a / a.sum(0) - b / b.sum(0)).abs().sum(0).max())


def overlap(found: Tensor, exact: Tensor) -> float:
    """The share of `exact` [B, k] that is in `found` [B, k]."""
    return float((exact.cpu()[:, :, None] == found.cpu()[:, None]).any(2).double().mean())


def row(corpus: Corpus, case: dict, ms: float, peers: dict[str, Peer], **notes: float) -> Row:
    return Row(corpus.name, corpus.documents, corpus.real, case, ms, peers, notes)


def time_igraph(corpus: Corpus, run: Run) -> dict[float, tuple[float, Tensor]]:
    """For each α, (ms, scores [nodes, 1]) of the first query. igraph has no batches and no GPU."""
    if run.device != "cpu":
        return {}
    solve, reset = prpack(corpus), corpus.restart(1, "cpu")[:, 0].tolist()
    timed = {damping: run.time(partial(solve, reset, damping), 1) for damping in run.damping}
    return {damping: (ms, torch.tensor(scores)[:, None]) for damping, (ms, scores) in timed.items()}


def measure_layer(corpus: Corpus, run: Run) -> Iterator[Row]:
    graph = corpus.edge_index.to(run.device), corpus.edge_weight.to(run.device)
    matrix, igraph = transition_matrix(corpus, run.device), time_igraph(corpus, run)
    tile = 16 if run.device == "cpu" else max(1, 2**28 // corpus.num_nodes)

    def tiled(solver: Solver, restart: Tensor) -> Tensor:
        """The peers too are fastest on a few columns at a time."""
        parts = [solver(part.contiguous()) for part in restart.split(tile, 1)]
        return torch.cat(parts, 1) if len(parts) > 1 else parts[0]

    for damping in run.damping:
        layer = PersonalizedPageRank(damping, TOLERANCE, cached=True, dangling="drop")
        first = corpus.restart(1, run.device)
        prepare_ms, _ = run.once(partial(layer, first, *graph))
        steps = power_iteration(matrix, first, damping)[1]
        solvers = {"authors' loop": authors_loop(matrix, damping), **appnp(matrix, damping, steps)}
        peers_at: dict[int, dict[str, Peer]] = {}
        for batch in run.batches:
            restart = corpus.restart(batch, run.device)
            columns = batch if restart.numel() <= AFFORDABLE else min(batch, tile)
            ms, ours = run.time(partial(layer, restart, *graph), batch)
            if columns not in peers_at:
                peers_at[columns], part = {}, restart[:, :columns].contiguous()
                for name, solver in solvers.items():
                    peer_ms, theirs = run.time(partial(tiled, solver, part), columns)
                    peers_at[columns][name] = Peer(peer_ms, columns, l1(ours, theirs))
            peers = dict(peers_at[columns])
            if igraph:
                peers["igraph"] = Peer(igraph[damping][0], 1, l1(ours, igraph[damping][1]))
            yield row(corpus, {"α": damping, "batch": batch}, ms, peers, **{"first call, ms": prepare_ms})


def measure_propagation(corpus: Corpus, run: Run) -> Iterator[Row]:
    graph = corpus.edge_index.to(run.device), corpus.edge_weight.to(run.device)
    matrix, igraph = transition_matrix(corpus, run.device), time_igraph(corpus, run)
    node, mass = (x.to(run.device) for x in corpus.seeds(max(CHECKED, *run.batches)))
    restart = corpus.restart(CHECKED, run.device)
    for damping in run.damping:
        prepare_ms, local = run.once(partial(LocalPageRank, *graph, corpus.num_nodes, damping))

        def best(queries: int, k: int = K, local: LocalPageRank = local) -> Tensor:
            return local(node[:queries], mass[:queries]).top(k, corpus.documents)[1]

        exact = PersonalizedPageRank(damping, TOLERANCE, cached=True)(restart, *graph)
        agreement = overlap(best(CHECKED, 10), exact[: corpus.documents].T.topk(10).indices)
        loop_ms, _ = run.time(partial(authors_loop(matrix, damping), restart[:, :1].contiguous()), 1)
        peers = {"authors' loop": Peer(loop_ms, 1, agreement)}
        if igraph:
            peers["igraph"] = Peer(igraph[damping][0], 1, agreement)
        for batch in run.batches:
            ms, _ = run.time(partial(best, batch), batch)
            yield row(corpus, {"α": damping, "batch": batch}, ms, peers, **{"set-up, ms": prepare_ms})


def section(name: str, title: str, measure: Callable[[Corpus, Run], Iterator[Row]]) -> Section:
    return Section(name, title, PER_QUERY, lambda run: (r for c in corpora(run) for r in measure(c, run)))


LAYER = section("layer", "The exact PageRank layer", measure_layer)
PROPAGATION = section("propagation", "Propagation as search uses it", measure_propagation)

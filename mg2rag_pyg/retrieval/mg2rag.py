"""The default retriever: calibrated seeds, personalised PageRank, then chains or passages."""

from functools import cached_property

import torch
from torch import Tensor

from ..nn.push import LocalPageRank, Mass
from .baselines import nearest_chunks
from .candidates import describe, score_sentences
from .chains import links, score_chains
from .edges import Edges, calibrated_edges
from .photos import Appearance, score_passages
from .queries import Probe
from .ragged import best, take
from .retriever import Ranking, Retriever
from .seeds import TextMatch, Trace, join_seeds, photo_seeds, question_seeds
from .settings import MG2RAGSettings

_PHOTO_CANDIDATES = 96


class MG2RAG(Retriever):
    settings: MG2RAGSettings

    @cached_property
    def edges(self) -> Edges:
        return calibrated_edges(self.graph, self.settings)

    @cached_property
    def question_pagerank(self) -> LocalPageRank:
        return LocalPageRank(*self.edges, self.graph.num_nodes, self.settings.damping)

    @cached_property
    def photo_pagerank(self) -> LocalPageRank:
        return LocalPageRank(*self.edges, self.graph.num_nodes, self.settings.photo_damping)

    @cached_property
    def appearance(self) -> Appearance:
        return Appearance(self.space, self.settings)

    def rank(self, probe: Probe, k: int, allowed: Tensor | None = None) -> Ranking:
        score, chunk, trace = (self.by_question if probe.photo is None else self.by_photo)(probe, allowed)
        return Ranking(*self.complete(probe, score, chunk, trace.mass, k, allowed), trace)

    def by_question(self, probe: Probe, allowed: Tensor | None) -> Ranking:
        """The candidates' scores, in no order."""
        s, match = self.settings, TextMatch(self.space, probe, self.settings.seed_lexical)
        seeds = question_seeds(self.space, probe, match, s, allowed)
        mass = self.question_pagerank(*join_seeds(seeds))
        chunk = mass.top(s.candidates, self.graph.num_chunks, allowed)[1]
        candidates = describe(self.space, probe, match, mass, chunk)
        score = score_chains(candidates, links(candidates, s), s) if s.chain_length else candidates.pagerank
        return Ranking(score, chunk, Trace(seeds, mass, candidates))

    def by_photo(self, probe: Probe, allowed: Tensor | None) -> Ranking:
        """The candidates' scores, in no order."""
        assert probe.photo is not None
        s, match = self.settings, None
        seeds = photo_seeds(self.space, probe.photo, s, allowed)
        if probe.text is not None:
            match = TextMatch(self.space, probe, s.photo_lexical)
            asked = question_seeds(self.space, probe, match, s, allowed)
            seeds += [level._replace(mass=level.mass * s.photo_question) for level in asked]
        mass = self.photo_pagerank(*join_seeds(seeds))
        pagerank, chunk = mass.top(_PHOTO_CANDIDATES, self.graph.num_chunks, allowed)
        likeness, pictured = self.appearance.score(probe.photo, chunk)
        passage = likeness
        if match is not None:
            passage = pictured + score_sentences(self.space, probe, chunk, s.photo_lexical)[1].amax(2)
        document = take(self.graph.chunk_document, chunk, -1)
        score = score_passages(document, pagerank, likeness, passage, s.photo_pagerank)
        return Ranking(score, chunk, Trace(seeds, mass))

    def complete(
        self, probe: Probe, score: Tensor, chunk: Tensor, mass: Mass, k: int, allowed: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        """The best k candidates. Past the candidates come other chunks by PageRank, and then by cosine."""
        if k <= min(chunk.size(1), 40):
            return best(score, chunk, k)
        floor = score.masked_fill(chunk < 0, torch.inf).amin(1, keepdim=True).nan_to_num(posinf=0)
        pagerank, reached = mass.top(k, self.graph.num_chunks, allowed)
        cosine, near, _ = nearest_chunks(self.space, probe, k, allowed)
        tail = [floor - 1 + pagerank.clamp_min(1e-20).log(), floor - 50 + cosine]
        return best(torch.cat([score, *tail], dim=1), torch.cat([chunk, reached, near], dim=1), k)

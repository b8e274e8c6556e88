"""MG²-RAG as its authors' code runs it (Dai et al., 2026): their seeding, edge weights and settings."""

from functools import cached_property

import torch
from torch import Tensor

from ..nn.push import LocalPageRank
from .edges import paper_edges
from .queries import Probe
from .ragged import best, take, totals
from .retriever import Ranking, Retriever
from .seeds import Seeds, Trace, join_seeds
from .settings import PaperSettings

_ENTITIES = 10  # kept from the sentence level


class Paper(Retriever):
    """u = [ω_C s_C ; ω_I s_I ; s_M] for each modality; r₀ = λ_t u_t + λ_v u_v; r ← α W r + (1 − α) r₀."""

    settings: PaperSettings

    @cached_property
    def pagerank(self) -> LocalPageRank:
        graph = self.graph
        epsilon = min(2e-6, 1e-10 * graph.num_nodes)  # a small graph can afford the authors' tolerance
        return LocalPageRank(*paper_edges(graph), graph.num_nodes, self.settings.damping, epsilon)

    def rank(self, probe: Probe, k: int, allowed: Tensor | None = None) -> Ranking:
        seeds = self.seeds(probe, allowed)
        mass = self.pagerank(*join_seeds(seeds))
        score, chunk = mass.top(k, self.graph.num_chunks, allowed)
        return Ranking(score, chunk, Trace(seeds, mass))

    def seeds(self, probe: Probe, allowed: Tensor | None = None) -> list[Seeds]:
        s, space = self.settings, self.space
        seeds = []
        for query, joint_query, counts, weight in (
            (probe.text, probe.caption, s.text_k, s.text_weight),
            (probe.photo, probe.photo, s.photo_k, s.photo_weight),
        ):
            for level, k in zip(("chunks", "sentences", "images", "regions"), counts, strict=True):
                in_text = query is probe.text and level in space.text
                vector = query if in_text else joint_query
                if (
                    vector is None
                    or not k
                    or not len(table := (space.text if in_text else space.joint)[level])
                ):
                    continue
                cosine, row = table.search(vector, k, space.allowed_rows(allowed, level))
                row = row.masked_fill(cosine == -torch.inf, -1)
                found = self._onto_nodes(level, row, _min_max(cosine, row >= 0, alone=1))
                seeds.append(found._replace(mass=found.mass * weight))
        return seeds

    def _onto_nodes(self, level: str, row: Tensor, score: Tensor) -> Seeds:
        graph, space = self.graph, self.space
        if level == "chunks":
            return Seeds(level, row, row, score * self.settings.chunk_weight)
        if level == "images":
            return Seeds(level, row, row + graph.num_chunks, score * self.settings.image_weight)
        rows, incidence = (
            (space.region_entities, graph.grounding_index)
            if level == "regions"
            else (space.sentence_entities, graph.mention_index)
        )
        entity = take(incidence[1], rows.padded(row), -1)
        mass, row = (
            (score[:, :, None] * (entity >= 0)).flatten(1),
            row[:, :, None].expand_as(entity).flatten(1),
        )
        entity = entity.flatten(1)
        if level == "sentences":
            # The mean of an entity's returned sentences, over the chunks that mention it, scaled again.
            mean = totals(entity, mass) / totals(entity, torch.ones_like(mass))
            scaled = _min_max(mean / take(graph.entity_chunks, entity, 1), entity >= 0, alone=0)
            mass, kept = best(scaled, entity, _ENTITIES)
            row = row.gather(1, (kept[:, :, None] == entity[:, None]).byte().argmax(2))
            entity, mass = kept, mass.clamp_min(0)
        return Seeds(level, row, entity + graph.first_entity, mass)


def _min_max(score: Tensor, used: Tensor, alone: float) -> Tensor:
    """Each row's used scores scaled to [0, 1], or `alone` if they are all equal."""
    low = score.masked_fill(~used, torch.inf).amin(1, keepdim=True)
    spread = score.masked_fill(~used, -torch.inf).amax(1, keepdim=True) - low
    return torch.where(spread > 0, (score - low) / spread, alone).masked_fill(~used, 0)

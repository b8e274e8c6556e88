"""A cross-encoder on top of another retriever. It uses only what a retriever of your own could."""

from typing import Any

import torch

from ..errors import InputError
from ..extraction.runtime import pretrained
from .lookup.space import SearchSpace
from .queries import QueryBatch
from .retriever import Ranking, Retriever
from .settings import RerankSettings


class Reranker(Retriever):
    """Reorders the best `candidates` chunks of `first` by a model that reads each beside the question.

    Later chunks keep their order, behind those. A photo with no question keeps the ranking of `first`.

    Args:
        first: The retriever to rerank, such as `Hybrid(index.graph)`.
        settings: `model`, a sentence-transformers `CrossEncoder` by name or folder, and `candidates`.
    """

    settings: RerankSettings

    def __init__(self, first: Retriever, **settings: Any) -> None:
        from sentence_transformers import CrossEncoder

        if not isinstance(first, Retriever):
            raise InputError(
                f"`first` must be a retriever, as in Reranker(Hybrid(graph)), not {type(first).__name__}"
            )
        super().__init__(first.graph)
        self.first, self.needs, self.settings = first, first.needs, RerankSettings.parse(settings, "Reranker")
        self.model = pretrained(CrossEncoder, self.settings.model, device="cpu")
        self.to(first.device)

    def rank(self, space: SearchSpace, batch: QueryBatch, k: int) -> Ranking:
        depth = self.settings.candidates
        found = self.first.rank(space, batch, max(k, depth))
        if not batch.queries[0].text:
            return Ranking(found.score[:, :k], found.chunk[:, :k])
        title, text = space.graph["chunk"].title, space.graph["chunk"].text
        chunk = found.chunk.cpu()
        score = torch.full(chunk.shape, -torch.inf)
        for row, query in enumerate(batch.queries):
            own = chunk[row, chunk[row] >= 0].tolist()
            if pairs := [
                (query.text, f"{title[c]}. {text[c]}" if title[c] else text[c]) for c in own[:depth]
            ]:
                read = self.model.predict(
                    pairs, batch_size=8, convert_to_tensor=True, show_progress_bar=False
                )
                rest = read.min().item() - torch.arange(1, len(own) - len(pairs) + 1)
                score[row, : len(own)] = torch.cat([read.float().cpu(), rest])
        score, order = score.sort(dim=1, descending=True, stable=True)
        return Ranking(score[:, :k].to(space.device), chunk.gather(1, order[:, :k]).to(space.device))

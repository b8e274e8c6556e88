"""DualG-MRAG: the training-free ranking, corrected by a macro and a micro GNN."""

import os

import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from ...errors import ModelError
from ...extraction.models import check_same
from ...nn.dualg import Output
from ..lookup.space import SearchSpace
from ..mg2rag.chains import complete
from ..mg2rag.pictures import described_pictures
from ..mg2rag.retriever import MG2RAG
from ..queries import QueryBatch
from ..retriever import Paths, Ranking, Retriever
from .checkpoint import Checkpoint, encoders_in_use, find_checkpoint, load_checkpoint
from .paths import activation_paths
from .query_graphs import QueryGraphs, query_graphs


class DualG(Retriever):
    """The trained retriever. `base` is the `MG2RAG` that it corrects, and `network` the `DualGNN`.

    Args:
        graph: `Index.graph`, or an edited clone of it. It must have the checkpoint's encoders.
        checkpoint: A folder that `train` wrote, or the name of the bundled one.
    """

    settings: Checkpoint

    def __init__(self, graph: HeteroData, checkpoint: str | os.PathLike[str] = "dualg") -> None:
        super().__init__(graph)
        folder = find_checkpoint(checkpoint)
        self.settings, network = load_checkpoint(folder)
        found = encoders_in_use(graph)
        for role, wanted in self.settings.encoders.items():
            if role in found:
                check_same(role, wanted.model_dump(), found[role], f"the checkpoint {folder}")
        self.base, self.network = (
            MG2RAG(graph, **self.settings.retriever.model_dump()),
            network.to(self.device),
        )
        self.eval()

    def rank(self, space: SearchSpace, batch: QueryBatch, k: int) -> Ranking:
        """Chunks outside the graphs take the least correction, and so stay behind all those inside."""
        if self._leaves_to_base(batch):
            return self.base.rank(space, batch, k)
        (data, _, pagerank, (score, chunk)), output = self._run(
            space, batch, padded=space.device.type != "cpu"
        )
        least = output.correction.masked_fill(data["query"].chunk < 0, 1e4).amin(1, keepdim=True)
        inside, slot = _slots(data, chunk)
        correction = output.correction.gather(1, slot).where(inside, least)
        if batch.text_joint is not None and not self.settings.corrects_pictures:
            correction = correction * (
                1 - described_pictures(space, batch, self.settings.retriever.regions)[1]
            )
        return complete(space, batch, pagerank, Ranking(score + correction, chunk), k)

    def explain(self, space: SearchSpace, batch: QueryBatch, hits: Tensor) -> Paths:
        if self._leaves_to_base(batch):
            return self.base.explain(space, batch, hits)
        graphs, output = self._run(space, batch, padded=False)
        paths = activation_paths(space, batch, graphs, output, hits, *_slots(graphs.data, hits))
        return Paths(paths, graphs.pagerank.mass)

    def _leaves_to_base(self, batch: QueryBatch) -> bool:
        return batch.photo is not None and not self.settings.corrects_pictures

    def _run(self, space: SearchSpace, batch: QueryBatch, padded: bool) -> tuple[QueryGraphs, Output]:
        if batch.photo is not None and "joint" not in self.settings.encoders:
            raise ModelError("this checkpoint was trained on text alone: search photos with `mg2rag`")
        graphs = query_graphs(self.base, space, batch, self.settings.query_dim, padded)
        return graphs, self.network(graphs.data)


def _slots(data: HeteroData, chunk: Tensor) -> tuple[Tensor, Tensor]:
    """For `chunk` [B, M]: whether it is a candidate, and which."""
    same = chunk[:, :, None] == data["query"].chunk[:, None]
    found, slot = torch.max(same, 2)
    return found & (chunk >= 0), slot

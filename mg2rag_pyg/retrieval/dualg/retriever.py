"""DualG-MRAG: a first ranking, extended by a macro GNN and corrected by that and a micro GNN."""

import os
from copy import deepcopy

from torch import Tensor, nn
from torch_geometric.data import HeteroData

from ...errors import InputError, ModelError
from ...extraction.models import check_same
from ...nn.dualg import DualGNN
from ..lookup.space import SearchSpace
from ..mg2rag.chains import complete
from ..mg2rag.pictures import described_pictures
from ..mg2rag.retriever import MG2RAG
from ..queries import QueryBatch
from ..retriever import Paths, Ranking, Retriever
from . import format1
from .checkpoint import Checkpoint, encoders_in_use, find_checkpoint, load_checkpoint
from .paths import activation_paths
from .query_graphs import Searched, query_graphs


def network_of(trained: object) -> DualGNN | None:
    """A `DualGNN` itself, or the one in a `DualGModule`."""
    network = getattr(trained, "network", trained)
    return network if isinstance(network, DualGNN) and not isinstance(trained, Retriever) else None


class DualG(Retriever):
    """The trained retriever. `base` is the `MG2RAG` that proposes candidates, and `network` the `DualGNN`.

    Args:
        graph: `Index.graph`, or an edited clone of it. It must have the checkpoint's encoders.
        checkpoint: A folder that `train` wrote, or the name of the bundled one. Or a `DualGNN` or a
            `DualGModule`, whose weights are copied.
        network: What to load a folder's weights into, if they are of a class or a layer of your own.
    """

    settings: Checkpoint
    whole_paths = True

    def __init__(
        self,
        graph: HeteroData,
        checkpoint: str | os.PathLike[str] | nn.Module = "dualg",
        network: DualGNN | None = None,
    ) -> None:
        super().__init__(graph)
        if isinstance(checkpoint, str | os.PathLike):
            folder = find_checkpoint(checkpoint)
            (self.settings, network), origin = load_checkpoint(folder, network), f"the checkpoint {folder}"
        elif (network := network_of(checkpoint)) is not None:
            self.settings, network, origin = Checkpoint.of(network), deepcopy(network), "the network"
        else:
            raise InputError(f"DualG takes a checkpoint or a DualGNN, not {type(checkpoint).__name__}")
        found = encoders_in_use(graph)
        for role, wanted in self.settings.encoders.items():
            if role in found:
                check_same(role, wanted.model_dump(), found[role], origin)
        self.base = MG2RAG(graph, **self.settings.retriever.model_dump())
        self.network = network.to(self.device)
        self.eval()

    def rank(self, space: SearchSpace, batch: QueryBatch, k: int) -> Ranking:
        """Chunks outside the graphs come after all those inside."""
        if self._leaves_to_base(batch):
            return self.base.rank(space, batch, k)
        data, score, near, _, pagerank = self.graphs(space, batch, padded=space.device.type != "cpu")
        correction = self.network(data).correction[:, : near.chunk.size(1)]
        if self.settings.format == 1 and batch.text_joint is not None:
            correction = correction * (
                1 - described_pictures(space, batch, self.settings.retriever.regions)[1]
            )
        return complete(space, batch, pagerank, Ranking(score + correction, near.chunk), k)

    def explain(self, space: SearchSpace, batch: QueryBatch, hits: Tensor) -> Paths:
        if self._leaves_to_base(batch):
            return self.base.explain(space, batch, hits)
        searched = self.graphs(space, batch)
        return Paths(activation_paths(searched, self.network(searched.data), hits), searched.pagerank.mass)

    def graphs(self, space: SearchSpace, batch: QueryBatch, padded: bool = False) -> Searched:
        """The network's input for a batch as `rank` takes it. `padded` keeps its shapes static."""
        settings = self.settings
        if settings.format == 1:
            return format1.query_graphs(self.base, space, batch, padded)
        sees_pictures = "joint" in settings.encoders or not settings.encoders
        if batch.photo is not None and not sees_pictures:
            raise ModelError("this checkpoint was trained on text alone: search photos with `mg2rag`")
        return query_graphs(self.base, space, batch, settings, self.network, sees_pictures, padded)

    def _leaves_to_base(self, batch: QueryBatch) -> bool:
        return batch.photo is not None and self.settings.format == 1

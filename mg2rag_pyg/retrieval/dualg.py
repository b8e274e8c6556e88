"""DualG-MRAG: the training-free ranking, corrected by a macro and a micro GNN."""

from functools import partial
from pathlib import Path

import torch
from torch import Tensor
from torch_geometric.data import HeteroData

from ..errors import ModelError
from ..extraction.models import Identities, check_same
from ..nn.dualg import Output
from .checkpoint import Checkpoint, encoders_in_use, load_checkpoint
from .flow import Flow, first_nodes, origins
from .mg2rag import MG2RAG
from .queries import Probe
from .query_graphs import query_graphs
from .ragged import take
from .retriever import Ranking, Retriever
from .space import SearchSpace


class DualG(Retriever):
    settings: Checkpoint

    def __init__(self, folder: Path, space: SearchSpace, models: Identities) -> None:
        checkpoint, network = load_checkpoint(folder)
        super().__init__(space, checkpoint)
        found = encoders_in_use(models, space)
        for role, wanted in checkpoint.encoders.items():
            if role in found:
                check_same(role, wanted.model_dump(), found[role], f"the checkpoint {folder}")
        self.base, self.network = MG2RAG(space, checkpoint.retriever), network.to(self.graph.device)

    def rank(self, probe: Probe, k: int, allowed: Tensor | None = None) -> Ranking:
        """A photo's correction holds for a whole document, so the question still picks the passage.

        Chunks outside the graphs were behind all those inside, and stay so: they take the least correction.
        """
        (score, chunk, trace), data, output = self._forward(probe, allowed)
        least = output.correction.masked_fill(data["query"].chunk < 0, 1e4).amin(1, keepdim=True)
        inside, slot = self._slots(probe, data, chunk)
        score = score + output.correction.gather(1, slot).where(inside, least)
        found = self.base.complete(probe, score, chunk, trace.mass, k, allowed)
        return Ranking(*found, partial(self.flow, probe, allowed))

    def flow(self, probe: Probe, allowed: Tensor | None, hits: Tensor) -> Flow:
        """Both graphs with the forward pass's activations. Paths start at PageRank's seeds.

        They cross from a sentence or region to its chunk by its share in the fusion, and go on to the hit
        that the chunk stands for.
        """
        (_, _, trace), data, output = self._forward(probe, allowed)
        macro, micro, first = data["macro"], data["micro"], first_nodes(self.graph)
        offset = {"macro": 0, "micro": len(macro.x)}
        chunk_node = torch.zeros_like(data["query"].chunk)
        (own,) = (macro.slot >= 0).nonzero().T
        chunk_node[macro.batch[own], macro.slot[own]] = own
        edges = [
            (data[name, "to", name].edge_index + offset[name], activation)
            for name, activation in output.edge_activation.items()
        ]
        if "micro" in output.node_share:
            (own,) = (micro.slot >= 0).nonzero().T
            index = torch.stack([own + offset["micro"], chunk_node[micro.batch[own], micro.slot[own]]])
            edges.append((index, output.node_share["micro"][own]))
        inside, slot = self._slots(probe, data, hits)
        stand_in = chunk_node.gather(1, slot)[inside]
        end = len(macro.x) + len(micro.x) + torch.arange(len(stand_in), device=hits.device)
        edges.append((torch.stack([stand_in, end]), torch.ones_like(end)))

        query = torch.cat([macro.batch, micro.batch, macro.batch[stand_in]])
        node = torch.cat([macro.node, micro.node, hits[inside]])
        start = torch.zeros_like(node, dtype=torch.float32)
        for seeds in origins(trace.seeds, probe):
            level = seeds.level.removesuffix("s")
            origin = seeds.row + first[level] if level in ("sentence", "region") else seeds.node
            start += ((origin[query] == node[:, None]) * seeds.mass[query]).sum(1)
        edge_index, activation = torch.cat([e[0] for e in edges], dim=1), torch.cat([e[1] for e in edges])
        activation = activation * (node[edge_index] >= 0).all(0)  # a term of the question is no evidence
        return Flow(query, node, start.log(), edge_index, activation.log(), trace.mass)

    def _forward(self, probe: Probe, allowed: Tensor | None) -> tuple[Ranking, HeteroData, Output]:
        if probe.photo is not None and "joint" not in self.settings.encoders:
            raise ModelError("this checkpoint was trained on text alone: search photos with `mg2rag`")
        ranking, data = query_graphs(self.base, probe, allowed, self.settings.query_dim)
        return ranking, data, self.network(data)

    def _slots(self, probe: Probe, data: HeteroData, chunk: Tensor) -> tuple[Tensor, Tensor]:
        """For `chunk` [B, M]: whether a candidate stands for it, and which."""
        if probe.photo is None:
            same = chunk[:, :, None] == data["query"].chunk[:, None]
        else:
            same = take(self.graph.chunk_document, chunk, -1)[:, :, None] == data["query"].document[:, None]
        return same.any(2) & (chunk >= 0), same.byte().argmax(2)

"""The MG²-RAG authors' query path, written anew from a description of their code."""

from collections import defaultdict

import numpy as np
import torch
from corpora import paper_graph
from peers import authors_loop, transition_matrix
from torch import Tensor

from mg2rag_pyg import Index
from mg2rag_pyg.retrieval.mg2rag.paper import first_chunks
from mg2rag_pyg.retrieval.queries import QueryBatch
from mg2rag_pyg.retrieval.settings import PaperSettings

LEVELS = ("chunks", "sentences", "images", "regions")


class AuthorsPath:
    """Untiled float32 searches, seeds in Python, a dense restart matrix, their loop, and a full sort.

    The vectors stay on the device. The transition matrix goes there on every call, which on a CPU is free.
    """

    def __init__(self, index: Index, device: str) -> None:
        self.space = space = index.retriever("paper").space
        self.device, self.settings = device, PaperSettings()
        self.matrix = transition_matrix(paper_graph(index), "cpu")
        tables = [(level, "joint") for level in LEVELS] + [("chunks", "text"), ("sentences", "text")]
        vectors = {table: space.table(*table).vectors for table in tables}
        self.entity_chunks = space.entity_chunks.tolist()
        self.entities: dict[str, dict[int, list[int]]] = {}
        for level in ("sentences", "regions"):
            self.entities[level] = defaultdict(list)
            for row, entity in zip(*space.graph[f"{level[:-1]}_incidence"].indices().tolist(), strict=True):
                self.entities[level][row].append(entity)
        self.rows = {("regions", "joint"): sorted(self.entities["regions"])}  # the authors have no others
        vectors["regions", "joint"] = vectors["regions", "joint"][self.rows["regions", "joint"]]
        if space.has_joint and not len(vectors["sentences", "joint"]):  # openings stand in, as in `paper`
            first = space.derived(first_chunks).nonzero()[:, 0]
            vectors["sentences", "joint"] = vectors["chunks", "joint"][first]
            self.rows["sentences", "joint"] = space.chunk_sentences.ptr[first].tolist()
        self.tables = {table: own.to(device, torch.float32) for table, own in vectors.items()}

    def __call__(self, batch: QueryBatch, k: int) -> list[list[int]]:
        """Each query's best chunks."""
        s = self.settings
        restart = np.zeros((self.space.num_nodes, len(batch)), np.float32)
        for vectors, spaces, counts, weight in (
            (
                [batch.text] * 2 + [batch.text_joint] * 2,
                ["text"] * 2 + ["joint"] * 2,
                s.text_k,
                s.text_weight,
            ),
            ([batch.photo] * 4, ["joint"] * 4, s.photo_k, s.photo_weight),
        ):
            for level, queries, space, count in zip(LEVELS, vectors, spaces, counts, strict=True):
                table = self.tables[level, space]
                if queries is None or not len(table):
                    continue
                cosines, rows = (queries.to(self.device) @ table.T).topk(min(count, len(table)))
                stands_for = self.rows.get((level, space), range(len(table)))
                for column, found in enumerate(map(zip, rows.tolist(), cosines.tolist())):
                    scores = {stands_for[row]: cosine for row, cosine in found}
                    for node, mass in self.seeds(level, min_max(scores, alone=1)).items():
                        restart[node, column] += weight * mass
        r: Tensor = torch.from_numpy(restart).to(self.device)
        r = authors_loop(self.matrix.to(self.device), s.damping)(r / r.sum(0).clamp_min(1e-12))
        scores = r[: self.space.num_chunks].T.contiguous().cpu().numpy()
        return [[chunk for chunk in np.argsort(-own)[:k].tolist() if own[chunk] > 0] for own in scores]

    def seeds(self, level: str, scores: dict[int, float]) -> dict[int, float]:
        s, first_entity = self.settings, self.space.nodes["multimodal"].start
        if level == "chunks":
            return {row: s.chunk_weight * score for row, score in scores.items()}
        if level == "images":
            return {self.space.num_chunks + row: s.image_weight * score for row, score in scores.items()}
        found = defaultdict(list)
        for row, score in scores.items():
            for entity in self.entities[level][row]:
                found[entity].append(score)
        if level == "regions":
            return {first_entity + entity: sum(own) for entity, own in found.items()}
        means = {e: sum(own) / len(own) / self.entity_chunks[e] for e, own in sorted(found.items())}
        ranked = sorted(min_max(means, alone=0).items(), key=lambda item: -item[1])
        return {first_entity + entity: mass for entity, mass in ranked[:10]}


def min_max(scores: dict[int, float], alone: float) -> dict[int, float]:
    low, high = min(scores.values(), default=0), max(scores.values(), default=0)
    return {key: (score - low) / (high - low) if high > low else alone for key, score in scores.items()}

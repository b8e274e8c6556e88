"""Nodes and paths in words."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import pyarrow as pa

from ...graph.columns import Items
from ...graph.entities import spelling
from ...graph.schema import CHUNK, DEPICTS, ENTITY, IMAGE, MENTIONS, RELATED, SHOWN_IN, edge_types, store_of
from ..hits import Step
from ..lookup.space import SearchSpace
from .flow import first_nodes

_OPENING = 60  # characters that stand for a chunk with no title
_IMPLIED = {kind[1] for kind in (MENTIONS, RELATED, DEPICTS)}  # relations that their ends' kinds tell


class Steps:
    """Turns paths of node numbers into the `Step`s of a hit's chain, which name each node in words.

    Args:
        rows: The index's documents, from which the words are read.
        space: The graph that was searched. Nodes are numbered as `first_nodes` has it.
        whole_paths: As a `Retriever` has it.
    """

    def __init__(self, rows: pa.RecordBatch, space: SearchSpace, whole_paths: bool = False) -> None:
        self.whole_paths = whole_paths
        self.rows, self.space, self.graph, self.first = rows, space, space.graph, first_nodes(space)

    def read(self, path: Sequence[int]) -> tuple[Step, ...]:
        """A `Step` for each node of a path, and for the sentences that `complete` adds to it."""
        nodes = self.complete(path)
        relations = [None, *(self._relation(source, target) for source, target in pairwise(nodes))]
        steps: dict[Step, str | None] = {}
        for node, relation in zip(nodes, relations, strict=True):
            steps.pop(step := self.step(node), None)  # of steps that read the same, the last is kept
            steps[step] = relation
        return tuple(replace(step, relation=relation) for step, relation in steps.items())

    def complete(self, path: Sequence[int]) -> list[int]:
        """The path with the sentence that mentions each entity put before that entity.

        A path that starts at a sentence also gets that sentence's chunk in front.
        """
        if self.whole_paths:
            return list(path)
        nodes = list(path[:1])
        for source, target in pairwise(path):
            nodes += [*self._sentence_between(source, target), target]
        if self.split(nodes[0])[0] == "sentence" and (chunk := self.whole(nodes[0])) not in nodes:
            nodes.insert(0, chunk)
        return nodes

    def whole(self, node: int) -> int:
        """The graph's node that a sentence or a region is part of. Any other node is itself."""
        kind, row = self.split(node)
        if kind == "sentence":
            return self.first[CHUNK] + int(self.graph.sentence_chunk[row])
        return self.first[IMAGE] + int(self.graph.region_image[row]) if kind == "region" else node

    def split(self, node: int) -> tuple[str, int]:
        """A node's kind, and its row among those of that kind."""
        return next((kind, node - first) for kind, first in reversed(self.first.items()) if node >= first)

    def entity_name(self, entity: int) -> str:
        """Under a filter, as an allowed document spells it."""
        if self.space.allowed is None:
            return self.graph[ENTITY].name[entity]
        return spelling(self.graph, self.rows, entity)

    def step(self, node: int) -> Step:
        """One node in words: its kind, its label and, unless it is an entity, its document."""
        kind, row = self.split(node)
        if kind == ENTITY:
            return Step("entity", self.entity_name(row))
        if kind in (IMAGE, "region"):
            return self._picture_step(kind, row)
        if kind not in (CHUNK, "sentence"):  # a type that the user added
            names = self.graph[kind].get("name")
            return Step(kind, f"{kind} {row}" if names is None else str(names[row]))
        chunk = row if kind == CHUNK else int(self.graph.sentence_chunk[row])
        document, title = int(self.graph[CHUNK].document[chunk]), self.graph[CHUNK].title[chunk]
        span = Items.of(self.rows, f"{kind}s").values[row].as_py()
        label = " ".join(self.rows["text"][document].as_py()[span["start"] : span["end"]].split())
        if kind == CHUNK:
            label = title or (label if len(label) <= _OPENING else f"{label[:_OPENING]}…")
        return Step(kind, label or title, self.rows["id"][document].as_py())

    def _picture_step(self, kind: str, row: int) -> Step:
        image = row if kind == IMAGE else int(self.graph.region_image[row])
        label = Items.of(self.rows, "images").values[image]["name"].as_py()
        if kind == "region":
            shown = self.space.region_entities
            entities, confidence = shown.target[shown.of(row)], shown.values["confidence"][shown.of(row)]
            label = f"{self.entity_name(int(entities[confidence.argmax()]))} in {label}"
        return Step(kind, label, self.rows["id"][int(self.graph[IMAGE].document[image])].as_py())

    def _relation(self, source: int, target: int) -> str | None:
        """The relation of an edge from `source` to `target`, unless it is one that goes without saying."""
        (kind, row), (target_kind, target_row) = self.split(source), self.split(target)
        for head, relation, tail in edge_types(self.graph):
            if (head, tail) == (kind, target_kind) and relation not in _IMPLIED:
                sources, targets = self.graph[head, relation, tail].edge_index
                if (targets[sources == row] == target_row).any():
                    return relation
        return None

    def _sentence_between(self, source: int, target: int) -> list[int]:
        """The first sentence that mentions the entity `target`, in a chunk or beside a region's image."""
        (kind, row), (target_kind, entity) = self.split(source), self.split(target)
        if kind not in (CHUNK, "region") or target_kind != ENTITY:
            return []
        chunks = [row]
        if kind == "region":
            placed = store_of(self.graph, SHOWN_IN).get("edge_index")
            chunks = [] if placed is None else placed[1, placed[0] == self.graph.region_image[row]].tolist()
        mentions = self.space.sentence_entities
        for chunk in chunks:
            sentences = self.space.chunk_sentences.of(chunk)
            for sentence in range(sentences.start, sentences.stop):
                if entity in mentions.target[mentions.of(sentence)].tolist():
                    return [self.first["sentence"] + sentence]
        return []

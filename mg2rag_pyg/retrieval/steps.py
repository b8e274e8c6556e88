"""Nodes and paths in words."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from ..graph.columns import LEVELS, Items
from ..graph.graph import ALIAS, CONCEPT
from ..storage.snapshot import Snapshot
from .flow import first_nodes
from .hits import Step
from .space import SearchSpace

_OPENING = 60  # characters that stand for a chunk with no title


class Steps:
    """Nodes are numbered as by `first_nodes`. `items` holds the stored records of each level."""

    def __init__(self, snapshot: Snapshot, space: SearchSpace) -> None:
        self.rows, self.graph, self.space = snapshot.rows, snapshot.graph, space
        self.items = {level: Items.of(self.rows, level).values for level in LEVELS}
        self.first = first_nodes(self.graph)

    def read(self, path: Sequence[int]) -> tuple[Step, ...]:
        """A path as a chain, with the sentence through which a chunk or a region leads to an entity."""
        nodes = list(path[:1])
        for source, target in pairwise(path):
            nodes += [*self._between(source, target), target]
        kind, row = self.split(nodes[0])
        if kind == "sentence" and (chunk := int(self.graph.sentence_chunk[row])) not in nodes:
            nodes.insert(0, chunk)
        return tuple(reversed(dict.fromkeys(map(self.step, reversed(nodes)))))

    def split(self, node: int) -> tuple[Any, int]:
        """A node's kind, and its row among those of that kind."""
        return next((kind, node - first) for kind, first in reversed(self.first.items()) if node >= first)

    def entity_name(self, entity: int) -> str:
        return self.items["entities"][int(self.graph.entity_row[entity])]["name"].as_py()

    def step(self, node: int) -> Step:
        graph, (kind, row) = self.graph, self.split(node)
        if kind == "entity":
            return Step(kind, self.entity_name(row))
        if kind in ("image", "region"):
            image = row if kind == "image" else int(graph.region_image[row])
            document, label = int(graph.image_document[image]), self.items["images"][image]["name"].as_py()
            if kind == "region":
                entity = max(self.space.region_entities.of(row), key=lambda g: graph.grounding_confidence[g])
                label = f"{self.entity_name(int(graph.grounding_index[1, entity]))} in {label}"
        else:
            document, (title, label) = self._document(kind, row), self.text(kind, row)
            if kind == "chunk":
                opening = label if len(label) <= _OPENING else f"{label[:_OPENING]}…"
                label = title or opening
        return Step(kind, label or self.rows["title"][document].as_py(), self.rows["id"][document].as_py())

    def text(self, kind: str, row: int) -> tuple[str, str]:
        """A chunk's or a sentence's document title, and its own text on one line."""
        document, span = self._document(kind, row), self.items[f"{kind}s"][row].as_py()
        text = self.rows["text"][document].as_py()[span["start"] : span["end"]]
        return self.rows["title"][document].as_py(), " ".join(text.split())

    def _document(self, kind: str, row: int) -> int:
        return int(self.graph.chunk_document[row if kind == "chunk" else self.graph.sentence_chunk[row]])

    def _between(self, source: int, target: int) -> list[int]:
        """What an edge passes over. Between two documents, that is the most telling name that they share."""
        graph = self.graph
        if (
            max(source, target) >= graph.num_chunks
            or graph.chunk_document[source] == graph.chunk_document[target]
        ):
            return self._sentence_between(source, target)
        here, there = (
            dict(zip(graph.context_index[1, own].tolist(), graph.context_role[own].tolist(), strict=True))
            for own in map(self.space.chunk_contexts.of, (source, target))
        )
        if not (shared := [e for e in here if min(here[e], there.get(e, CONCEPT)) > CONCEPT]):
            return []
        bridge = min(shared, key=lambda e: (there[e] < ALIAS, here[e] < ALIAS, graph.entity_chunks[e]))
        return [*self._sentence_between(source, bridge + graph.first_entity), bridge + graph.first_entity]

    def _sentence_between(self, source: int, target: int) -> list[int]:
        """The first sentence that mentions `target`, in a chunk or beside a region's image; or none."""
        graph, space, (kind, row) = self.graph, self.space, self.split(source)
        if kind not in ("chunk", "region") or self.split(target)[0] != "entity":
            return []
        chunk, image = graph.placement_index
        for own in [row] if kind == "chunk" else chunk[image == graph.region_image[row]].tolist():
            sentences = space.chunk_sentences.of(own)
            start, end = space.sentence_entities.ptr[[sentences.start, sentences.stop]].tolist()
            sentence, entity = graph.mention_index[:, start:end]
            if len(found := sentence[entity == target - graph.first_entity]):
                return [self.first["sentence"] + int(found[0])]
        return []

"""Ranked chunks as hits: their text and place, the sentence that matched, and their images and regions."""

import json
from collections.abc import Sequence
from functools import partial
from typing import Any

from torch import Tensor

from ..documents import Query
from ..storage.snapshot import Snapshot
from .candidates import score_sentences
from .explanation import Explanation
from .hits import Chain, Hit, ImageMatch, Position, RegionMatch, Results
from .queries import Probe
from .ragged import take
from .retriever import Ranking
from .space import SearchSpace
from .steps import Steps

_LEXICAL = 4  # z-scores that a sentence gains by holding all of the question's terms


class Evidence:
    def __init__(self, snapshot: Snapshot, space: SearchSpace) -> None:
        self.snapshot, self.space, self.steps = snapshot, space, Steps(snapshot, space)
        self.chunks, self.sentences, self.images, self.regions = (
            self.steps.items[level] for level in ("chunks", "sentences", "images", "regions")
        )

    def results(self, queries: Sequence[Query], probe: Probe, ranking: Ranking) -> list[Results]:
        found = ranking.chunk >= 0
        row, chunk = found.nonzero()[:, 0], ranking.chunk[found]
        columns = ("id", "title", "text", "source", "metadata")
        number, slot = self.space.graph.chunk_document[chunk].cpu().unique(return_inverse=True)
        documents = self.snapshot.rows.select(columns).take(number.numpy()).to_pylist()
        places = self.chunks.take(chunk.cpu().numpy()).to_pylist()
        marks = self.sentences.take(
            self._best_sentences(probe, ranking.chunk)[found].cpu().numpy()
        ).to_pylist()
        images = self._images(probe, row, chunk)
        why = Explanation(self.steps, ranking.chunk, ranking.trace)
        results = [Results(query, (), partial(why.subgraph, i)) for i, query in enumerate(queries)]
        hits = zip(row.tolist(), chunk.tolist(), ranking.score[found].tolist(), slot.tolist(), strict=True)
        for (query, node, score, which), place, mark, own in zip(hits, places, marks, images, strict=True):
            document, start = documents[which], place["start"]
            results[query].append(
                Hit(
                    document_id=document["id"],
                    score=score,
                    text=document["text"][start : place["end"]],
                    title=document["title"],
                    position=Position(document["source"], **place),
                    metadata=json.loads(document["metadata"]),
                    chunk=node,
                    sentence=(mark["start"] - start, mark["end"] - start),
                    images=own,
                    chain=Chain(partial(why.chain, query, node)) if ranking.trace else (),
                )
            )
        return results

    def _best_sentences(self, probe: Probe, chunk: Tensor) -> Tensor:
        """[B, k] by the question's meaning and terms; for a photo alone, by the photo."""
        sentence, score = score_sentences(self.space, probe, chunk, _LEXICAL)
        if probe.text is None and probe.photo is not None:
            score += self.space.joint["sentences"].score(probe.photo, sentence.flatten(1)).view_as(sentence)
        return sentence.gather(2, score.argmax(2, keepdim=True))[..., 0]

    def _images(self, probe: Probe, row: Tensor, chunk: Tensor) -> list[tuple[ImageMatch, ...]]:
        """Each hit's images, best first."""
        space, graph = self.space, self.space.graph
        matches: list[list[ImageMatch]] = [[] for _ in range(len(chunk))]
        if not graph.num_images:
            return [()] * len(chunk)
        query = probe.caption if probe.photo is None else probe.photo

        def cosines(level: str, hit: Tensor, item: Tensor) -> list[Any]:
            if query is None:
                return [None] * len(item)
            return space.joint[level].score(query[row[hit]], item[:, None])[:, 0].tolist()

        hit, placement = _pairs(space.chunk_placements.padded(chunk))
        image = graph.placement_index[1, placement]
        shown, region = _pairs(space.image_regions.padded(image))
        grounding = space.region_entities.padded(region)
        surest = grounding.gather(1, take(graph.grounding_confidence, grounding).argmax(1, keepdim=True))[
            :, 0
        ]
        regions: list[list[RegionMatch]] = [[] for _ in range(len(image))]
        for slot, box, entity, confidence, score in zip(
            shown.tolist(),
            self.regions.take(region.cpu().numpy()).to_pylist(),
            graph.grounding_index[1, surest].tolist(),
            graph.grounding_confidence[surest].tolist(),
            cosines("regions", hit[shown], region),
            strict=True,
        ):
            sides = box["left"], box["top"], box["right"], box["bottom"]
            regions[slot].append(RegionMatch(self.steps.entity_name(entity), sides, confidence, score))
        stored = self.images.take(image.cpu().numpy()).to_pylist()
        for slot, file, score, own in zip(
            hit.tolist(), stored, cosines("images", hit, image), regions, strict=True
        ):
            matches[slot].append(
                ImageMatch(file["name"], self.snapshot.image_path(file["digest"]), score, _ranked(own))
            )
        return list(map(_ranked, matches))


def _pairs(padded: Tensor) -> tuple[Tensor, Tensor]:
    """(row, item) for each item of a padded table."""
    return (padded >= 0).nonzero()[:, 0], padded[padded >= 0]


def _ranked(matches: list[Any]) -> tuple[Any, ...]:
    return tuple(sorted(matches, key=lambda match: -(match.score or 0)))

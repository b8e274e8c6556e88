"""The chain that did most for each hit's score, as a path through the graph."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from ...graph.schema import ENTITY
from ..explain.flow import first_nodes
from ..lookup.sentences import in_sentences
from ..lookup.space import SearchSpace
from ..settings import ChainSettings
from .candidates import SENTENCES, Candidates
from .chains import Beam, search_chains
from .links import POWER, link_ends, links


def chain_paths(
    space: SearchSpace, candidates: Candidates, settings: ChainSettings, hits: Tensor
) -> Iterator[tuple[int, list[int]]]:
    """(query, path) for each of `hits` [B, k] that is a candidate.

    A path is the part of the hit's best chain that leads to it: a first chunk and, for each link, the
    sentence and the entity that make it, then the next chunk.
    """
    link, first = links(space, candidates, settings), first_nodes(space)
    beams = list(search_chains(candidates, link, settings))
    (leaves, arrives), mentioned = link_ends(space, candidates, settings), candidates.mentions

    def bridge(query: int, source: int, target: int) -> list[int]:
        through = leaves[query, source] * arrives[query, target]
        if through.sum() ** (1 / POWER) < 0.999 * link[query, source, target]:  # an edge of their own
            return []
        slot = int(through.argmax())
        entity = first[ENTITY] + int(candidates.entity[query, slot])
        mentions = in_sentences(space, mentioned[query, source, slot], SENTENCES)
        if not mentions.any():  # it is further on in a long chunk
            return [entity]
        place = int(((1 + candidates.sentence_lexical[query, source]) * mentions).argmax())
        start = space.chunk_sentences.of(int(candidates.chunk[query, source])).start
        return [first["sentence"] + start + place, entity]

    is_hit = (candidates.chunk[:, :, None] == hits[:, None]).any(2) & ~candidates.absent
    for query, slot in is_hit.nonzero().tolist():
        chain, chunks = _best_chain(beams, query, slot), candidates.chunk[query].tolist()
        path = [chunks[slot]]
        start = int(beams[0].score[query].argmax())  # the best match by itself needs no way to it
        while slot != start and (earlier := chain[: chain.index(slot)]):
            strength, source = link[query, earlier, slot].max(0)
            if not strength:
                break
            path = [chunks[earlier[source]], *bridge(query, earlier[source], slot), *path]
            slot = earlier[source]
        yield query, path


def _best_chain(beams: Sequence[Beam], query: int, slot: int) -> list[int]:
    """The candidates, in order, of the best chain that holds the candidate `slot`."""
    options = []
    for length, beam in enumerate(beams):
        score = beam.score[query]
        holds = torch.arange(score.size(1), device=score.device) == slot
        if length:
            holds = holds | beam.members[query, :, slot, None]
        best, place = score.masked_fill(~holds, -torch.inf).flatten().max(0)
        options.append((-float(best), length, *divmod(int(place), score.size(1))))
    _, length, shorter, last = min(options)
    chain = [last]
    for beam in beams[length:0:-1]:
        chain.insert(0, int(beam.last[query, shorter]))
        shorter = int(beam.parent[query, shorter])
    return chain

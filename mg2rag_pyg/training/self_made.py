"""Training questions that are made from an index itself, with no label and no language model.

A text question follows a walk from chunk to chunk by the names that they share. It keeps a few words from
around each of those names, and hides the names themselves. A photo question is a region of an image.
"""

import re
from random import Random
from typing import NamedTuple

import torch
from PIL import ImageOps

from ..documents import Query
from ..documents.images import load_image
from ..documents.words import terms
from ..errors import InputError
from ..evaluation.dataset import Question
from ..evaluation.stored import Stored
from ..graph.schema import CHUNK, ENTITY, IMAGE, Role
from ..index import Index
from ..retrieval.lookup.neighbours import Neighbours
from ..retrieval.lookup.space import SearchSpace

_SHAPES = {(0,): 3, (1,): 7, (2,): 5, (0, 0): 1, (1, 1): 2, (1, 0): 2}  # the hops of each walk -> how often
_COMPARISONS = (0, 0), (1, 1)  # which ask the same short thing of two subjects
_UNNAMED = 0.6  # the share of questions that quote no name or number from their last chunk
_NAMED = 0.8  # the share of walks that say where they start
_KEPT = 0.6  # the share of its common words that a question is taken to repeat from its passages
_LONGEST_NAME = 8  # words; a longer title is a sentence, which no question would repeat
_COMMON = 40  # chunks that hold a name, beyond which it leads only to those that are about it
_CROPS, _CROP_SIDE = 0.3, 448  # the largest share of photo questions; the pixels that they are cut from
_FEWEST, _TRIES = 10, 5  # questions; attempts for each
_WORD = re.compile(r"\w+(?:['’-]\w+)*")


def make_questions(index: Index, count: int, seed: int = 0) -> list[Question]:
    """Up to `count` distinct questions. Each one's gold documents are those that it was made from."""
    too_small = InputError(f"{index.path} has too little text, and too few regions, to make questions from")
    if len(index) < 2:
        raise too_small
    random, stored = Random(seed), Stored(index)
    space = SearchSpace.of(index.retriever().graph, torch.device("cpu"))
    regions = len(space.graph.region_image)
    crops = min(regions, round(count * min(_CROPS, space.num_images / space.num_chunks)))
    cropped = random.sample(range(regions), crops)

    walker, texts = Walker(space, stored, random), dict[str, list[int]]()
    for _ in range(_TRIES * count):
        if len(texts) < count - crops and (drawn := walker.question()):
            texts.setdefault(*drawn)
    if not texts:  # pictures alone
        cropped = random.sample(range(regions), min(regions, count))
    found = [_crop(space, stored, region) for region in cropped]
    found += [(Query(text), space.chunk_document[chunks].tolist()) for text, chunks in texts.items()]
    if len(found) < _FEWEST:
        raise too_small
    random.shuffle(found)
    return [
        Question(Query(query.text, query.image, str(number)), {stored.ids[row]: 1 for row in documents})
        for number, (query, documents) in enumerate(found)
    ]


def with_fewer_words(text: str) -> str:
    """People seldom use a passage's own words. So a question is encoded whole, and matched without some."""
    random = Random(text)
    return " ".join(word for word in text.split() if not word.islower() or random.random() < _KEPT) or text


def _crop(space: SearchSpace, stored: Stored, region: int) -> tuple[Query, list[int]]:
    """A region, mirrored so that it is no exact part of its image, and that image's document."""
    row = int(space.region_image[region])
    image = load_image(stored.image_path(row), _CROP_SIDE)
    left, top, right, bottom = (space.graph.region_box[region] * torch.tensor(2 * image.size)).tolist()
    crop = image.crop((int(left), int(top), int(right) + 1, int(bottom) + 1))
    return Query("", ImageOps.mirror(crop)), [int(space.graph[IMAGE].document[row])]


class Walk(NamedTuple):
    subject: str  # what it ends at, such as "the director of Solaris"
    chunks: list[int]
    hidden: set[str]  # the words that would give its last chunk away


class Walker:
    """Draws text questions from a graph."""

    def __init__(self, space: SearchSpace, stored: Stored, random: Random) -> None:
        self.space, self.stored, self.random, self.names = space, stored, random, space.graph[ENTITY].name
        holding = space.chunk_entities
        chunk, edge = holding.flat(torch.arange(space.num_chunks))
        entity, role = holding.target[edge], holding.values["role"][edge]
        leads = (role >= Role.ALIAS) | ((role == Role.NAME) & (space.entity_chunks[entity] <= _COMMON))
        pairs = torch.stack([entity, chunk])[:, leads]
        self.holders = Neighbours.from_pairs(pairs, space.num_entities, space.device, role=(role[leads], -1))

    def question(self) -> tuple[str, list[int]] | None:
        """Its text and its chunks, or None if a walk came to a dead end."""
        random = self.random
        [shape] = random.choices(list(_SHAPES), list(_SHAPES.values()))
        subjects, chunks, hidden = list[str](), list[int](), set[str]()
        for hops in shape:
            if (walk := self.walk(hops)) is None:
                return None
            subjects.append(walk.subject)
            chunks, hidden = chunks + walk.chunks, walk.hidden
        length = random.randint(1, 2 if shape in _COMPARISONS else 6)
        if not (asked := self._part_of(chunks[-1], hidden, length, common=random.random() < _UNNAMED)):
            return None
        if len(chunks) == 1 and random.random() > _NAMED / 2:
            return f"{self._part_of(chunks[0], set(), random.randint(5, 10), common=False)}.", chunks
        return f"What is the {asked} of {' and '.join(subjects)}?", chunks

    def walk(self, hops: int) -> Walk | None:
        """From a chunk that is drawn at random."""
        random, titles = self.random, self.space.graph[CHUNK].title
        for _ in range(_TRIES):
            chunks = [random.randrange(self.space.num_chunks)]
            if not hops or self._ways_on(chunks):
                break
        subject, bridge = re.sub(r"\s*\(.*\)$", "", titles[chunks[0]]), None
        hidden = _folded(subject)
        if not 0 < len(subject.split()) <= _LONGEST_NAME or (hops and random.random() > _NAMED):
            subject = f"the one with {self._part_of(chunks[0], hidden, random.randint(4, 7), common=False)}"
        for _ in range(hops):
            if not (ways := self._ways_on(chunks, bridge)):
                return None
            [(sentence, bridge, target)] = random.choices(list(ways), list(ways.values()))
            relation = self._before(sentence, bridge, hidden, random.randint(1, 3))
            subject, hidden = (
                f"the {relation or 'one'} of {subject}",
                _folded(f"{titles[target]} {self.names[bridge]}"),
            )
            chunks.append(target)
        return Walk(subject, chunks, hidden)

    def _ways_on(self, chunks: list[int], came_by: int | None = None) -> dict[tuple[int, int, int], float]:
        """(sentence, name, chunk of a new document) for steps from the last of `chunks`, with their odds."""
        space, holding, ways = self.space, self.space.chunk_entities, {}
        own, visited = holding.of(chunks[-1]), space.chunk_document[chunks]
        names = set(holding.target[own][holding.values["role"][own] == Role.NAME].tolist()) - {came_by}
        for sentence in self._sentences(chunks[-1]):
            for name in names.intersection(
                space.sentence_entities.target[space.sentence_entities.of(sentence)].tolist()
            ):
                span = self.holders.of(name)
                target, about = self.holders.target[span], self.holders.values["role"][span] >= Role.ALIAS
                new = ~torch.isin(space.chunk_document[target], visited)
                if len(choice := target[new & about] if (new & about).any() else target[new]):
                    ways[sentence, name, self.random.choice(choice.tolist())] = (
                        1 if (new & about).any() else 0.1
                    )
        return ways

    def _sentences(self, chunk: int) -> range:
        span = self.space.chunk_sentences.of(chunk)
        return range(span.start, span.stop)

    def _words(self, sentence: int) -> list[str]:
        document = int(self.space.chunk_document[self.space.sentence_chunk[sentence]])
        span = self.stored.span("sentences", sentence)
        return _WORD.findall(self.stored[self.stored.ids[document]].text[span["start"] : span["end"]])

    def _before(self, sentence: int, name: int, hidden: set[str], length: int) -> str:
        """The last `length` common words before a name."""
        words, own = self._words(sentence), _folded(self.names[name])
        end = next((place for place, word in enumerate(words) if word.casefold() in own), len(words))
        return " ".join(_telling(words[:end], own | hidden, common=True)[-length:])

    def _part_of(self, chunk: int, hidden: set[str], length: int, common: bool) -> str:
        """`length` words in a row of one of a chunk's sentences."""
        sentences = self._sentences(chunk)
        words = _telling(self._words(self.random.choice(sentences)), hidden, common) if sentences else []
        start = self.random.randint(0, max(0, len(words) - length))
        return " ".join(words[start : start + length])


def _telling(words: list[str], hidden: set[str], common: bool) -> list[str]:
    """Without stop words and the `hidden` ones. If `common`, also without names and numbers."""
    kept = [word for word in words if word.casefold() not in hidden and terms(word)]
    return [word for word in kept if word == word.lower() and not word[0].isdigit()] if common else kept


def _folded(text: str) -> set[str]:
    return set(_WORD.findall(text.casefold()))

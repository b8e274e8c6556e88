"""A document's text as chunks, sentences, words, entities and relations."""

import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from ..documents import Document
from ..documents.chunking import Chunk, Span, trim
from ..documents.words import name_key, split_words, terms, word_keys
from .roles import CONCEPT, TOPIC, Mention, Parse, Relation
from .schema import Role
from .topics import topic_names

TOPIC_LABEL, STATED_LABEL = "TOPIC", "NAME"
_CONCEPTS_PER_CHUNK = 6


def join_parses(text: str, spans: Sequence[Span], parses: Sequence[Parse]) -> Parse:
    """The parses of a text's paragraphs, at `spans`, as one."""
    sentences: list[Span] = []
    mentions: list[Mention] = []
    relations: list[Relation] = []
    for (offset, _), parse in zip(spans, parses, strict=True):
        trimmed = (trim(text, offset + start, offset + end) for start, end in parse.sentences)
        sentences += [(start, end) for start, end in trimmed if start < end]
        for head, predicate, tail in parse.relations:
            head, tail = (end if end == TOPIC else end + len(mentions) for end in (head, tail))
            relations.append(Relation(head, predicate, tail))
        mentions += [Mention(offset + start, name, label) for start, name, label in parse.mentions]
    return Parse(sentences, mentions, relations)


def text_columns(document: Document, chunks: Sequence[Chunk], parse: Parse, topics: bool) -> dict[str, Any]:
    """The columns of `schema.SCHEMA` from `chunks` to `links`."""
    text = document.text
    sentences = [(number, *span) for number, chunk in enumerate(chunks) for span in chunk.sentences]
    names = topic_names(document.title, text) if topics else []
    names += [(alias, Role.ALIAS) for alias in document.aliases]
    starts = [chunk.start for chunk in chunks]
    links = (
        (chunk, link.target)
        for link in document.outlinks
        for chunk in (range(len(chunks)) if link.offset is None else [_at(starts, link.offset)])
    )
    return {
        "chunks": [(chunk.start, chunk.end, chunk.section.page, chunk.section.heading) for chunk in chunks],
        "sentences": sentences,
        "words": [
            (number, *word_keys(word))
            for number, (_, start, end) in enumerate(sentences)
            for word in split_words(text[start:end])
        ],
        "context": [
            (number, term)
            for number, chunk in enumerate(chunks)
            for term in terms(
                chunk.context if number else f"{document.title} {chunk.context[len(document.title) :]}"
            )
        ],
        **_entity_columns(document, names, sentences, parse),
        "links": list(dict.fromkeys(links)),
    }


def _at(starts: Sequence[int], offset: int) -> int:
    """Which of the spans that begin at `starts` holds `offset`."""
    return max(bisect_right(starts, offset) - 1, 0)


def _entity_columns(
    document: Document,
    names: Sequence[tuple[str, Role]],
    sentences: Sequence[tuple[int, int, int]],
    parse: Parse,
) -> dict[str, Any]:
    entities: dict[int, tuple[int, str, str]] = {}

    def entity(key: int, name: str, label: str) -> int:
        return entities.setdefault(key, (len(entities), name, label))[0]

    topics: dict[int, int] = {}
    for name, role in sorted(names, key=lambda topic: -topic[1]):
        if key := name_key(name):
            topics.setdefault(entity(key, name, TOPIC_LABEL), role)

    starts = [start for _, start, _ in sentences]
    located = [(_at(starts, m.start), name_key(m.name)) for m in parse.mentions]
    # Most noun phrases name nothing worth a node: each chunk keeps its most frequent, then its first.
    concepts: dict[int, Counter[int]] = defaultdict(Counter)
    for (sentence, key), mention in zip(located, parse.mentions, strict=True):
        if mention.label == CONCEPT:
            concepts[sentences[sentence][0]][key] += 1
    kept = {
        (chunk, key) for chunk, own in concepts.items() for key, _ in own.most_common(_CONCEPTS_PER_CHUNK)
    }

    resolved = {TOPIC: 0} if topics else {}
    mentions = []
    for number, ((sentence, key), mention) in enumerate(zip(located, parse.mentions, strict=True)):
        if key and (mention.label != CONCEPT or (sentences[sentence][0], key) in kept):
            resolved[number] = entity(key, mention.name, mention.label)
            mentions.append((sentence, resolved[number]))
    relations = [
        (resolved[head], predicate, resolved[tail])
        for head, predicate, tail in parse.relations
        if head in resolved and tail in resolved
    ]

    # The ends of a stated triple are mentioned in the first sentence that spells them, or else in the first.
    for head, predicate, tail in document.triples:
        ends = []
        for name in (head, tail):
            key = name_key(name)
            ends.append(entity(key, name, STATED_LABEL))
            if entities[key][2] == CONCEPT:
                entities[key] = (ends[-1], name, STATED_LABEL)
            spelled = re.search(re.escape(name), document.text, re.IGNORECASE)
            mentions.append((_at(starts, spelled.start() if spelled else 0), ends[-1]))
        relations.append((ends[0], predicate, ends[1]))
    return {
        "entities": [(key, name, label) for key, (_, name, label) in entities.items()],
        "topics": list(topics.items()),
        "mentions": list(dict.fromkeys(mentions)),
        "relations": [(head, predicate, tail) for head, predicate, tail in relations if head != tail],
    }

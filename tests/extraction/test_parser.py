"""Entities and relations from the real spaCy pipeline, and topics."""

import pytest

from mg2rag_pyg.extraction.backends.parser import SpacyParser
from mg2rag_pyg.extraction.roles import CONCEPT, TOPIC
from mg2rag_pyg.extraction.schema import Role
from mg2rag_pyg.extraction.topics import topic_names


def triples(nlp, text, extended):
    (parse,) = SpacyParser(nlp, extended).parse([text])
    names = {TOPIC: "TOPIC", **{number: mention.name for number, mention in enumerate(parse.mentions)}}
    return {(names[head], predicate, names[tail]) for head, predicate, tail in parse.relations}


@pytest.mark.parametrize("extended", [False, True])
@pytest.mark.parametrize(
    ("text", "triple"),
    [
        ("Microsoft acquired Nokia.", ("Microsoft", "acquire", "Nokia")),
        ("Microsoft did not acquire Nokia.", ("Microsoft", "not acquire", "Nokia")),
        ("Marie Curie worked in Paris.", ("Marie Curie", "work in", "Paris")),
        ("In Paris, Marie Curie worked hard.", ("Marie Curie", "work in", "Paris")),
        ("Microsoft was founded by Bill Gates.", ("Bill Gates", "found", "Microsoft")),
        ("They admire France's Emmanuel Macron.", ("France", "has", "Emmanuel Macron")),
        ("We visited Austin, Texas.", ("Austin", "located in", "Texas")),
        ("Angela Merkel of Germany spoke.", ("Angela Merkel", "of", "Germany")),
    ],
)
def test_the_papers_rules(nlp, text, triple, extended):
    assert triple in triples(nlp, text, extended)


@pytest.mark.parametrize(
    ("text", "triple"),
    [
        ("Marie Curie was born in Warsaw.", ("Marie Curie", "bear in", "Warsaw")),
        ("Microsoft was founded by Bill Gates and Paul Allen.", ("Paul Allen", "found", "Microsoft")),
        ("Bill Gates and Paul Allen founded Microsoft.", ("Paul Allen", "found", "Microsoft")),
        ("She moved to Paris.", ("TOPIC", "move to", "Paris")),
        (
            "Mary Shelley was the daughter of William Godwin.",
            ("Mary Shelley", "daughter of", "William Godwin"),
        ),
        ("The hungry owls eat small insects.", ("hungry owl", "eat", "small insect")),
    ],
)
def test_what_the_papers_rules_miss(nlp, text, triple):
    assert triple in triples(nlp, text, True)
    assert triple not in triples(nlp, text, False)


def test_concepts_are_entities_and_amounts_are_not(nlp):
    text = "In 1998, Bill Gates sold three red bicycles\nfor $40."
    extended, paper = (SpacyParser(nlp, flag).parse([text])[0].mentions for flag in (True, False))
    assert {(m.name, m.label) for m in extended} == {("Bill Gates", "PERSON"), ("red bicycle", CONCEPT)}
    assert {m.label for m in paper} == {"DATE", "PERSON", "MONEY"}
    assert all(text[m.start :].startswith(m.name) for m in (*extended, *paper))


@pytest.mark.parametrize(
    ("title", "text", "names"),
    [
        ("Jaws (film)", "", [("Jaws", Role.TITLE)]),
        ("Lyon, France", "", [("Lyon, France", Role.TITLE), ("Lyon", Role.ALIAS)]),
        ("東京", "東京は首都です。", [("東京", Role.TITLE)]),
        (
            "",
            "Ada Byron King (1815) was a writer.",
            [("Ada Byron King", Role.LEAD), ("Ada King", Role.ALIAS)],
        ),
        (
            "",
            "Sam Clemens, known as Mark Twain, was a writer.",
            [("Sam Clemens", Role.LEAD), ("Mark Twain", Role.ALIAS)],
        ),
        ("", "In London, it was raining.", []),
        ("", "The weather is fine.", []),
    ],
)
def test_topics(title, text, names):
    assert topic_names(title, text) == names

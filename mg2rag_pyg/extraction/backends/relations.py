"""Grammar rules that relate two entity mentions in one sentence of a dependency parse.

The MG²-RAG rules: subject–verb–object; subject–verb–preposition–object; passive with "by"; possessive and
compound; apposition; noun–preposition–noun. The extended rules add other passives ("was born in"),
conjuncts, "is a", participles, relative clauses, and pronoun subjects, read as the document's topic.
"""

from collections.abc import Iterator, Sequence
from typing import Any

from ..roles import TOPIC, Relation

_PLACES = {"GPE", "LOC", "FAC"}
_PREPOSITIONS = {"in", "at", "on", "from", "of"}
_PRONOUNS = {"he", "she", "it", "they"}


def find_relations(spans: Sequence[Any], extended: bool) -> list[Relation]:
    """Relations between spaCy `spans`, found by walking up from each one's root as the relation's tail."""
    mention = {token.i: number for number, span in enumerate(spans) for token in span}
    found = []
    for tail, span in enumerate(spans):
        token = span.root
        while extended and token.dep_ == "conj" and token.head.pos_ in ("NOUN", "PROPN"):
            token = token.head
        for head, predicate, inverse in _governors(token, span.label_ in _PLACES, extended):
            for word in (head, *head.conjuncts) if extended and head.dep_.startswith("nsubj") else (head,):
                number = mention.get(word.i, TOPIC if extended and word.lower_ in _PRONOUNS else None)
                if number is not None and number != tail:
                    found.append(
                        Relation(tail, predicate, number) if inverse else Relation(number, predicate, tail)
                    )
    return list(dict.fromkeys(found))


def _governors(token: Any, place: bool, extended: bool) -> Iterator[tuple[Any, str, bool]]:
    """(other word, predicate, whether `token` is the relation's head rather than its tail)."""
    role, parent = token.dep_, token.head
    if role in ("poss", "compound"):
        yield parent, "has" if role == "poss" else "modifies", True
    elif role == "appos":
        yield parent, "located in" if place else "is", False
    elif role == "dobj" or (extended and role in ("attr", "oprd", "dative")):
        for subject in _subjects(parent, extended, passive=False):
            yield subject, _predicate(parent), False
    elif role == "pobj":
        word, agent = parent.head, parent.dep_ == "agent"
        if word.pos_ in ("VERB", "AUX"):
            for subject in _subjects(word, extended, passive=agent):
                yield subject, _predicate(word) if agent else f"{_predicate(word)} {parent.lower_}", agent
        elif parent.lower_ in _PREPOSITIONS or extended:
            yield word, parent.lower_, False
            if extended and word.dep_ == "attr":  # "Ada was the daughter of Byron"
                for subject in _subjects(word.head, extended, passive=False):
                    yield subject, f"{word.lower_} {parent.lower_}", False


def _subjects(verb: Any, extended: bool, passive: bool) -> list[Any]:
    roles = ("nsubj", "nsubjpass") if extended else ("nsubjpass" if passive else "nsubj",)
    subjects = [child for child in verb.children if child.dep_ in roles]
    if not extended:
        return subjects
    if verb.dep_ in ("acl", "relcl") and all(subject.tag_ in ("WP", "WDT") for subject in subjects):
        noun = verb.head  # "Jaws is a film directed by Spielberg" tells of Jaws too
        return [noun, *(_subjects(noun.head, extended, False) if noun.dep_ == "attr" else ())]
    while not subjects and verb.dep_ in ("conj", "xcomp", "advcl"):
        verb = verb.head
        subjects = [child for child in verb.children if child.dep_ in roles]
    return subjects


def _predicate(verb: Any) -> str:
    lemma = verb.lemma_.lower() or verb.lower_
    return f"not {lemma}" if any(child.dep_ == "neg" for child in verb.children) else lemma

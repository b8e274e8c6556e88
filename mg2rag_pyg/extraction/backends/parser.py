"""Sentences, entity mentions and relations from a spaCy pipeline."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

from ..roles import CONCEPT, Mention, Parse, Parser
from .relations import find_relations

_COUNTS = {"CARDINAL", "ORDINAL"}
_AMOUNTS = {*_COUNTS, "DATE", "TIME", "PERCENT", "MONEY", "QUANTITY"}
_VAGUE = {"kind", "type", "sort", "form", "number", "variety", "example", "thing", "way", "time", "species"}


class SpacyParser(Parser):
    """With `extended` off, entities and relations are those of the MG²-RAG authors."""

    def __init__(self, nlp: Any, extended: bool = True) -> None:
        from spacy.pipeline import Sentencizer

        self.nlp, self.extended, self.sentencizer = nlp, extended, Sentencizer()
        self.name, self.revision = f"{nlp.meta['lang']}_{nlp.meta['name']}", nlp.meta["version"]

    def parse(self, texts: Sequence[str]) -> list[Parse]:
        # A line break inside a paragraph is a space; as a token of its own it derails the parser.
        flat = [text.replace("\n", " ").replace("\r", " ").replace("\t", " ") for text in texts]
        return [self._read(doc) for doc in self.nlp.pipe(flat, batch_size=32)]

    def _read(self, doc: Any) -> Parse:
        if not doc.has_annotation("SENT_START"):
            self.sentencizer(doc)
        spans = [span for span in doc.ents if span.label_ not in (_AMOUNTS if self.extended else _COUNTS)]
        mentions = [Mention(span.start_char, self._name(span), span.label_) for span in spans]
        parsed = doc.has_annotation("DEP")
        if self.extended:
            for span in _unlabelled_names(doc):
                spans.append(span)
                mentions.append(Mention(span.start_char, self._name(span), "NAME"))
        if self.extended and parsed and doc.noun_chunks_iterator:
            named = {token.i for span in (*spans, *doc.ents) for token in span}
            for span in filter(None, (_concept(phrase, named) for phrase in doc.noun_chunks)):
                spans.append(span)
                name = span[:-1].text_with_ws + (span[-1].lemma_ or span[-1].text)
                mentions.append(Mention(span.start_char, name.lower(), CONCEPT))
        relations = find_relations(spans, self.extended) if parsed else []
        return Parse(
            [(sentence.start_char, sentence.end_char) for sentence in doc.sents], mentions, relations
        )

    @staticmethod
    def _name(span: Any) -> str:
        if len(span) > 1 and span[-1].tag_ == "POS":
            span = span[:-1]
        return " ".join(span.text.split()).removeprefix("the ").strip("\"'“”‘’(,;:- ")


def _unlabelled_names(doc: Any) -> Iterator[Any]:
    """Runs of capitalised proper nouns that the recogniser passed over."""
    for proper, run in groupby(doc, lambda t: t.pos_ == "PROPN" and not t.ent_type_ and t.text[0].isupper()):
        tokens = list(run)
        if proper and (len(tokens) > 1 or (len(tokens[0]) > 2 and not tokens[0].is_sent_start)):
            yield doc[tokens[0].i : tokens[-1].i + 1]


def _concept(phrase: Any, named: set[int]) -> Any:
    """A noun phrase's head with the words that say what kind it is, unless it is part of a name."""
    head = phrase.root
    plain = head.is_alpha and len(head) > 2 and not head.is_stop and head.lemma_ not in _VAGUE
    if head.pos_ not in ("NOUN", "PROPN") or head.i in named or not plain:
        return None
    start = head.i
    while start > phrase.start and head.i - start < 4:
        word = head.doc[start - 1]
        kind = word.dep_ in ("compound", "amod", "npadvmod", "nmod") and word.is_alpha and not word.is_stop
        if word.i in named or not (kind or word.text == "-"):
            break
        start -= 1
    return head.doc[start + (head.doc[start].text == "-") : head.i + 1]

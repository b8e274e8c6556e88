import re

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from mg2rag_pyg.documents import Document, Figure, Section
from mg2rag_pyg.documents.chunking import paragraphs, split_chunks, trim


def count(texts):
    return [len("".join(text.split())) for text in texts]


def chunks_of(document, limit=40, target=20):
    sentences = [
        trim(document.text, start + found.start(), start + found.end())
        for start, end in paragraphs(document)
        for found in re.finditer(r"\S[^.]*\.?", document.text[start:end])
    ]
    return split_chunks(document, sentences, count, limit, target)


def check(document, limit=40, target=20):
    chunks = chunks_of(document, limit, target)
    texts = [document.text[chunk.start : chunk.end] for chunk in chunks]
    assert "".join("".join(texts).split()) == "".join(document.text.split())
    assert (
        max(count([f"{chunk.context}. {text}" for chunk, text in zip(chunks, texts, strict=True)])) <= limit
    )
    assert not any(c.start < section.start < c.end for c in chunks for section in document.sections)
    return texts


@seed(0)
@settings(max_examples=150, deadline=None, database=None)
@given(
    st.lists(st.sampled_from(["a", "word ", ". ", "\n", "\n\n", "日本語", "。", "x" * 70, "\u3000", "😀"])),
    st.lists(st.floats(0, 1), max_size=3),
    st.sampled_from(["", "Title"]),
)
def test_no_text_is_dropped_and_no_chunk_is_too_long(parts, cuts, title):
    text = "".join(parts)
    check(Document("a", text, title, sections=[Section(int(cut * len(text)), "Part") for cut in cuts]))


@pytest.mark.parametrize("unit", ["x", "東京は首都です。", "One short sentence. "])
def test_over_a_million_characters(unit):
    document = Document("a", unit * (1_100_000 // len(unit)))
    assert max(end - start for start, end in paragraphs(document)) <= 10_000
    texts = check(document, 500, 200)
    assert all(text.endswith(unit.strip()[-1]) for text in texts)


def test_a_passage_that_fits_is_whole_and_a_longer_one_is_cut_evenly():
    assert len(check(Document("a", "Nine long. " * 4))) == 1
    assert check(Document("a", "Nine long. " * 6)) == ["Nine long. Nine long."] * 3


def test_a_page_with_only_a_picture_has_a_chunk():
    sections = [Section(0, page=1), Section(5, page=2), Section(6, page=3)]
    document = Document("a", "Text.\n\n", images=[Figure(b"scan", 6)], sections=sections)
    assert [(c.section.page, c.start, c.end) for c in chunks_of(document)] == [(1, 0, 5), (3, 6, 6)]

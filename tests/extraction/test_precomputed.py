import numpy as np
import pytest
import torch
from corpus import build, reopen

from mg2rag_pyg import Document, MG2RAGError
from mg2rag_pyg.documents import Section
from mg2rag_pyg.extraction import Precomputed

DOCUMENTS = [
    Document("a", " The same text.\r\n\r\nTwo paragraphs. ", "One title"),
    Document("b", " The same text.\r\n\r\nTwo paragraphs. ", "Another"),
    Document("c", "A long one stays whole. " * 500),
    Document("d", title="Only a title"),
    Document("e", "Under a heading.", "Title", sections=[Section(0, "Heading")]),
]
VECTORS = np.eye(5)


@pytest.fixture
def folder(tmp_path):
    build(DOCUMENTS, tmp_path, text=Precomputed("mine", DOCUMENTS, 3 * VECTORS))
    return tmp_path


@pytest.mark.parametrize("queries", [{" Which? ": VECTORS[1].tolist()}, lambda texts: VECTORS[[1]]])
def test_each_document_keeps_its_vector(folder, queries):
    index = reopen(folder, text=Precomputed("mine", queries=queries))
    assert torch.equal(index.graph["chunk"].x, torch.eye(5))
    assert [index.search("Which?", 1, retriever=r)[0].document_id for r in ("dense", "mg2rag")] == ["b", "b"]


def test_what_has_no_fitting_vector_is_named(folder):
    index = reopen(folder, text=Precomputed("mine", queries={"Wide?": np.ones(6)}))
    wider = [Document("f", "Wider.")]
    for call, message in [
        (lambda: index.search("Unknown?"), "no vector for the query 'Unknown"),
        (lambda: index.search("Wide?"), r"\[batch, 5\], not \[1, 6\]"),
        (lambda: index.add(Document("new", "Novel.")), "no vector for the document 'Novel"),
        (lambda: build(wider, folder, text=Precomputed("mine", wider, np.ones((1, 6)))), "width 6, but"),
        (lambda: Precomputed("mine", DOCUMENTS, VECTORS[:2]), "5 finite vectors"),
        (lambda: Precomputed("mine", [Document("x", "One. Two.", sections=[Section(5)])], [[1]]), "sections"),
    ]:
        with pytest.raises(MG2RAGError, match=message):
            call()
    assert len(build(wider, folder, text=Precomputed("mine", wider, np.ones((1, 5))))) == 6


def test_equal_texts_have_their_own_vectors():
    twins = [Document("a", "Same."), Document("b", "Same."), Document("c", "Sa me.")]
    encoder = Precomputed("mine", twins, np.eye(3))
    chunks, sentences = encoder.embed_chunks(["c", "a", "b"], ["Sa me.", "Same.", "Same."], [[(0, 5)]] * 3)
    assert chunks.argmax(1).tolist() == sentences.argmax(1).tolist() == [2, 0, 1]
    with pytest.raises(MG2RAGError, match="several vectors"):
        encoder.embed_chunks(["other"], ["Same."], [[]])


def test_an_index_keeps_the_vectors_of_equal_texts_apart(tmp_path):
    twins = [Document("a", "Same."), Document("b", "Same.")]
    index = build(twins, tmp_path, text=Precomputed("mine", twins, np.eye(2)))
    assert torch.equal(index.graph["chunk"].x.float().cpu(), torch.eye(2))

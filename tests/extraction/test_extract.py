"""Documents to rows."""

import io

import pytest
import torch
from corpus import DOCUMENTS, build
from fakes import FakeGrounder, fake_models, picture
from PIL import Image

from mg2rag_pyg import Document, Index, Query
from mg2rag_pyg.documents import Figure, Section
from mg2rag_pyg.documents.files import read_documents
from mg2rag_pyg.extraction import Detection
from mg2rag_pyg.extraction.backends.mean_pooling import mean_pool
from mg2rag_pyg.extraction.config import load_config
from mg2rag_pyg.extraction.extract import extract
from mg2rag_pyg.extraction.models import Models
from mg2rag_pyg.extraction.regions import cut_regions


def rows(documents, config=None, **models):
    chosen = Models(load_config(config or {}), torch.device("cpu"), **{**fake_models(), **models})
    return extract(documents, chosen).to_pylist()


def test_a_row_does_not_depend_on_its_neighbours():
    assert rows(DOCUMENTS) == [rows([document])[0] for document in DOCUMENTS]


def test_an_image_is_grounded_once_with_all_its_prompts():
    calls = []

    class Watched(FakeGrounder):
        def ground(self, images, prompts):
            calls.extend(prompts)
            return super().ground(images, prompts)

    row, _ = rows([DOCUMENTS[2]] * 2, grounding=Watched())
    assert calls == [("Flag", "red", "blue", "London")]
    boxes = {row["entities"][g["entity"]]["name"]: row["regions"][g["region"]] for g in row["groundings"]}
    assert {name: (box["left"], box["right"]) for name, box in boxes.items()} == {
        "red": (0, 0.5),
        "blue": (0.5, 1),
    }


def test_regions_are_clipped_masked_merged_and_not_tiny():
    mask = Image.new("L", (4, 4))
    mask.paste(255, (0, 0, 4, 2))
    detections = [
        Detection(0, (-0.2, 0, 0.5, 1.3), 0.9, mask),
        Detection(1, (0, 0, 0.45, 1), 0.6),
        Detection(2, (0.9, 0, 1, 1), 0.8),
    ]
    (region,) = cut_regions(picture("red", "blue"), detections, 3)
    assert (region.box, region.confidence, region.crop.size) == ((0, 0, 0.5, 1), {0: 0.9, 1: 0.6}, (32, 48))
    assert (region.crop.getpixel((5, 2)), region.crop.getpixel((5, 45))) == ((255, 0, 0), (0, 0, 0))


def test_the_papers_rules_have_no_topics():
    assert [bool(rows(DOCUMENTS, {"parser": {"rules": r}})[0]["topics"]) for r in ("extended", "paper")] == [
        True,
        False,
    ]


def test_a_figure_stays_in_its_section():
    figures = [Figure(picture("red"), 4), Figure(picture("blue"))]
    (row,) = rows([Document("a", "One.\n\nTwo.", images=figures, sections=[Section(0), Section(4)])])
    assert [(p["image"], p["chunk"]) for p in row["placements"]] == [(0, 1), (1, 0), (1, 1)]


def test_each_scanned_page_is_found_by_its_picture(tmp_path):
    first, *others = (picture(colour, size=(300, 400)) for colour in ("red", "green", "blue"))
    for page in (first, *others):
        page.paste("black", (20, 20, 60, 60))  # a page of one colour is blank
    first.save(data := io.BytesIO(), "PDF", save_all=True, append_images=others)
    (tmp_path / "scan.pdf").write_bytes(data.getvalue())
    index = build(read_documents(tmp_path / "scan.pdf"), tmp_path / "index")
    for page, colour in enumerate(("red", "green", "blue"), 1):
        hit = index.search(Query(image=picture(colour)), retriever="paper")[0]
        assert (hit.position.page, len(hit.images)) == (page, 1)


@pytest.mark.parametrize(
    "document",
    [
        Document("empty"),
        Document("blank", " \n\n\t"),
        Document("marks", "... ?! \0"),
        Document("half", "Half an emoji \ud83d here.", "\ud83d"),
        Document("names", "Пушкин жил в Москве. 東京は首都です。", "東京"),
        Document("photo", images=[picture("red", size=(1, 1))]),
    ],
    ids=lambda document: document.id,
)
def test_odd_documents_index_and_search(tmp_path, nlp, document):
    for number, models in enumerate(({}, {"parser": nlp})):
        index = build([document], tmp_path / str(number), **models)
        for retriever in ("mg2rag", "paper", "dense", "hybrid"):
            (hit,) = index.search("東京 \ud83d", retriever=retriever)
            assert hit.document_id == document.id and abs(hit.score) < float("inf")


def test_the_default_models_embed_and_ground(tmp_path, default_models):
    from skimage.data import chelsea, coffee

    documents = [
        Document("cat", "A tabby cat rests indoors.", "Cat", [Image.fromarray(chelsea())]),
        Document("cup", "A cup of coffee stands on a saucer.", "Cup", [Image.fromarray(coffee())]),
    ]
    index = Index.build(documents, tmp_path, progress=False)
    assert index.search(Query(image=Image.fromarray(chelsea()[:, ::-1])))[0].document_id == "cat"
    hit = index.search("a hot drink")[0]
    assert hit.document_id == "cup"
    assert "Cup" in {region.entity for region in hit.images[0].regions}


def test_the_default_text_encoder_reads_every_token(real_models, monkeypatch):
    encoder, lengths = real_models.text, []

    def watched(model, texts):
        lengths.extend(len(text.tokens) for text in texts)
        return mean_pool(model, texts)

    monkeypatch.setattr("mg2rag_pyg.extraction.backends.text.mean_pool", watched)
    (row,) = rows([Document("a", "日本" * 300 + "東京" * 100, "A title")], text=encoder)
    assert len(row["chunks"]) > 1 and max(lengths) <= 512 and sum(lengths) > 800

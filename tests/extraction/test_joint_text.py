"""What is embedded in the joint space, and what is not."""

import pytest
import torch
from corpus import build, rankings
from fakes import COLOURS, FakeJoint, WindowedJoint, picture

from mg2rag_pyg import Document, Query
from mg2rag_pyg.documents import Figure, Section
from mg2rag_pyg.errors import ModelError
from mg2rag_pyg.extraction.backends.windows import outside_masks, window_boxes

FILLER = " ".join(f"Sentence {number} is about Place{number}." for number in range(60))


def texts(joint):
    return [seen for seen in joint.seen if isinstance(seen, str)]


def test_one_logo_costs_each_other_document_one_text_and_a_photo_still_finds_it(tmp_path):
    documents = [Document(colour, f"all {colour} {colour}. {FILLER}", colour) for colour in COLOURS]
    joint = FakeJoint()
    logo = Document("logo", images=[picture("red")])
    index = build([*documents, logo], tmp_path, joint=joint)
    assert index.info()["counts"]["chunks"] > 3 * len(documents)
    assert len(texts(joint)) == len(documents) + 1
    assert index.search(Query(image=picture("green")))[0].document_id == "green"


def test_a_photo_finds_the_text_under_a_later_heading(tmp_path):
    text = "Plain words.\n\nThe blue valve."
    manual = Document("manual", text, sections=[Section(0, "Start"), Section(14, "Valves")])
    index = build([manual, Document("logo", images=[picture("red")])], tmp_path)
    assert index.search(Query(image=picture("blue")))[0].text == "The blue valve."


def test_a_name_is_embedded_once_an_index(tmp_path, monkeypatch):
    monkeypatch.setattr("mg2rag_pyg.storage.update.window_size", lambda *_: 1)  # a window a document
    documents = [Document(c, f"Kew has {c} flowers.", images=[picture(c)]) for c in COLOURS]
    joint = FakeJoint()
    index = build(documents[:3], tmp_path / "index", joint=joint)
    index.add(documents[3:], progress=False)
    assert texts(joint).count("a photo of a Kew.") == 1
    assert rankings(index) == rankings(build(documents, tmp_path / "fresh"))


def test_every_level_can_be_asked_for_and_an_index_keeps_its_choice(tmp_path):
    documents = [Document("a", FILLER, "A", [picture("red")])]
    assert "sentence_joint" not in build(documents, tmp_path / "near").graph
    build(documents, tmp_path / "all", config={"photo_text": "all"})
    graph = build([Document("b", "Bath lies west.")], tmp_path / "all", config={}).graph
    assert len(graph.sentence_joint) == len(graph.sentence_chunk)
    assert len(graph.name_entity.unique()) == graph["multimodal"].num_nodes
    with pytest.raises(ModelError, match="photo_text"):
        build(documents, tmp_path / "all", config={"photo_text": "near"})


def test_a_name_is_grounded_in_the_window_that_shows_it(tmp_path):
    documents = [Document("a", "a blue door, and no green one.", images=[picture("red", "blue")])]
    index = build(documents, tmp_path / "on", joint=WindowedJoint(), grounding=None)
    (region,) = index.search("door")[0].images[0].regions
    assert (region.entity, region.box[0], index.info()["counts"]["regions"]) == ("blue", 0.5, 4)
    index = build(
        documents, tmp_path / "off", config={"windows": False}, joint=WindowedJoint(), grounding=None
    )
    assert index.info()["counts"]["regions"] == 0


def test_a_whole_page_belongs_to_all_its_chunks(tmp_path):
    text = f"{FILLER}\n\nUnder a heading.\n\nThe next page."
    sections = [Section(0, page=1), Section(len(FILLER) + 2, "H", 1), Section(text.index("The next"), page=2)]
    figures = [Figure(picture("red"), 0, "page 1"), Figure(picture("blue"), 0, "a chart")]
    graph = build([Document("a", text, images=figures, sections=sections)], tmp_path).graph
    chunk, image = graph["chunk", "contextual", "image"].edge_index
    assert chunk[image == 0].tolist() == list(range(graph["chunk"].num_nodes - 1))
    assert chunk[image == 1].tolist() == [0]


@pytest.mark.parametrize("grid", [1, 2, 14, 27])
def test_windows_are_whole_patches_that_cover_the_image(grid):
    boxes = window_boxes(grid)
    inside = ~outside_masks([(0, 0, 1, 1), *boxes], grid)
    areas = [round((right - left) * (bottom - top) * grid**2) for left, top, right, bottom in boxes]
    assert inside.sum(1).tolist() == [grid**2, *areas]
    assert inside[1:].any(0).all() if grid > 1 else not boxes


def test_siglips_windows_see_their_own_part(real_models):
    from PIL import Image
    from skimage.data import chelsea, coffee

    joint, both = real_models.joint, Image.new("RGB", (600, 600), "white")
    both.paste(Image.fromarray(chelsea()).resize((300, 300)), (300, 0))
    both.paste(Image.fromarray(coffee()).resize((300, 300)), (0, 300))
    (views,) = joint.embed_windows([both])
    assert torch.cosine_similarity(views[0], joint.embed_images([both])[0], dim=0) > 0.999
    centre = torch.tensor(joint.windows).view(-1, 2, 2).mean(1)
    upper_right, lower_left = (
        (centre * sign > 0.5 * sign).all(1) for sign in torch.tensor([[1, -1], [-1, 1]])
    )
    cat, cup = joint.embed(["a cat", "a cup of coffee"]) @ views[1:].T
    assert cat[upper_right].mean() > cat[lower_left].mean() + 0.03
    assert cup[lower_left].mean() > cup[upper_right].mean() + 0.03

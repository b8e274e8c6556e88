"""Questions that find pictures, and photos that chains cover."""

import numpy as np
import pytest
import torch
from corpus import build
from fakes import COLOURS, WindowedJoint, picture, word_vector

from mg2rag_pyg import Document, Query
from mg2rag_pyg.documents import Figure, Section
from mg2rag_pyg.errors import InputError
from mg2rag_pyg.retrieval.mg2rag.balance import term_weights, words_weight
from mg2rag_pyg.retrieval.mg2rag.likeness import photo_direction
from mg2rag_pyg.retrieval.mg2rag.pictures import depicted, described_pictures

NOTES = [Document(f"note {n}", f"the bird number{n} sings word{n}.") for n in range(30)]


def ids(hits):
    return [hit.document_id for hit in hits]


def with_spot(ground, colour, share):
    """`colour` fills this share of the lower right quarter's width."""
    image = picture(ground)
    image.paste(COLOURS[colour], (64 - int(32 * share), 24, 64, 48))
    return image


def test_a_photo_leads_one_hop_on(tmp_path):
    people = dict(zip(COLOURS, ["Vera Quill", "Omar Reed", "Ida Marsh", "Tom Birch"], strict=True))
    documents = [
        document
        for number, (colour, name) in enumerate(people.items())
        for document in (
            Document(colour, f"it was directed by {name}.", f"Film{number}", [picture(colour)]),
            Document(name, f"{name} was born in town{number}.", name),
        )
    ]
    index = build([*documents, *NOTES], tmp_path, grounding=None)
    for colour, name in people.items():
        hits = index.search(Query("Where was its director born?", picture(colour)), 2)
        assert ids(hits) == [colour, name]
        assert hits[1].chain[0].kind == "image" and name in [step.label for step in hits[1].chain[:-1]]


def test_words_count_by_what_they_tell_apart(tmp_path):
    facts = [
        Document(f"{colour} {use}", f"a {colour} bird {use}.")
        for colour in COLOURS
        for use in ("swims", "digs")
    ]
    decoy = Document("decoy", "the bird shown in this photo is an image of an object.")
    index = build([*facts, decoy, *NOTES], tmp_path, config={"photo_search": "always"})
    idle, telling = (
        Query(text, picture("blue")) for text in ("Which bird is shown in this photo?", "Which one digs?")
    )
    space = index.retriever().space
    low, high = words_weight(space, space.link(index.encode([idle, telling])))[:, 0]
    assert low < 0.1 and high > 0.6
    assert set(ids(index.search(idle, 2))) == {"blue swims", "blue digs"}
    assert ids(index.search(telling, 1)) == ["blue digs"]


def test_beside_a_photo_a_lone_term_counts_by_how_few_chunks_hold_it(tmp_path):
    documents = [*NOTES, Document("digger", "the bird digs.")]
    index = build(documents, tmp_path, config={"photo_search": "always"})
    space = index.retriever().space
    batch = space.link(index.encode([Query(text, picture("blue")) for text in ("bird", "digs", "")]))
    common, rare, none = term_weights(space, batch).sum(1)
    assert rare > 4 * common > 0 == none


def test_words_that_name_the_kind_of_a_photo_describe_no_picture(tmp_path):
    documents = [Document(c, f"a {c} one.", images=[with_spot("blue", c, 0.5)]) for c in COLOURS]
    index = build([*documents, *NOTES], tmp_path, grounding=None)
    space = index.retriever().space
    alone, beside = (
        described_pictures(space, space.link(index.encode([query])), True)[1]
        for query in (Query("blue"), Query("blue", picture("blue")))
    )
    assert alone > 0.5 and beside < 0.05


def test_a_small_object_is_found_by_its_region_and_the_hit_gives_the_box(tmp_path):
    spread = picture("green")
    for x in range(0, 64, 3):  # more yellow than the other has, but nowhere much
        spread.paste(COLOURS["yellow"], (x, 0, x + 1, 48))
    documents = [
        Document("spot", images=[with_spot("green", "yellow", 1)]),
        Document("spread", images=[spread]),
        *(Document(colour, images=[picture(colour)]) for colour in ("red", "green", "blue")),
    ]
    index = build(documents, tmp_path, joint=WindowedJoint(), grounding=None)
    for query in (Query("yellow"), Query(image=picture("yellow"))):
        hit = index.search(query)[0]
        assert (hit.document_id, hit.images[0].box) == ("spot", (0.5, 0.5, 1, 1))
        assert ids(index.search(query, 1, retriever="no-fusion")) == ["spread"]
    assert index.search(Query(image=picture("red")))[0].images[0].box == (0, 0, 1, 1)
    assert all(hit.images[0].box is None for hit in index.search("unrelated words"))


class CropsLookAlike(WindowedJoint):
    """Small images resemble each other more than anything that they show."""

    windows = ()

    def encode_images(self, images):
        small = np.array([[image.width < 20] for image in images])
        return super().encode_images(images) + 1.5 * small * word_vector("blur", self.width)


def test_a_crop_reaches_pictures_through_the_names_that_it_resembles(tmp_path):
    crop = picture("blue", size=(12, 12))
    documents = [
        *(Document(f"named {c}", f"some {c} paint.", images=[picture(c)]) for c in COLOURS),
        Document("unnamed", images=[picture("blue", "green")]),
        Document("other crop", images=[picture("red", size=(12, 12))]),
    ]
    index = build(documents, tmp_path, joint=CropsLookAlike(width=512), grounding=None)
    space = index.retriever().space
    batch = space.link(index.encode([Query(image=crop)]))
    through_names, direct = (
        dict(zip(index.ids, index.graph["image"].x @ photo_direction(space, batch, regions)[0], strict=True))
        for regions in (True, False)
    )
    assert max(direct, key=direct.get) == "other crop"
    assert through_names["named blue"] > through_names["unnamed"] > through_names["other crop"]
    assert ids(index.search(Query(image=crop), 1)) == ["named blue"]


def test_any_of_a_chunks_many_pictures_finds_it(tmp_path):
    album = [picture("red", size=(40 + n, 30)) for n in range(12)] + [picture("blue")]
    documents = [Document("album", images=album), Document("half", images=[picture("blue", "green")])]
    hit = build([*documents, *NOTES], tmp_path).search(Query(image=picture("blue")))[0]
    assert (hit.document_id, hit.images[0].name) == ("album", "image 13")


def test_the_image_baseline_and_the_photo_hybrid(tmp_path):
    documents = [Document(c, f"item{n}", images=[picture(c)]) for n, c in enumerate(COLOURS)]
    index = build([*documents, *NOTES], tmp_path / "index")
    for colour in COLOURS:
        for query in (Query(colour), Query(image=picture(colour))):
            found = ids(index.search(query, retriever="image"))
            assert found[0] == colour and set(found) == set(COLOURS)
    assert set(ids(index.search(Query(image=picture("red")), 4, retriever="hybrid"))) == set(COLOURS)
    with pytest.raises(InputError, match="needs an index with images"):
        build(NOTES, tmp_path / "text").search("red", retriever="image")


def test_a_filter_hides_the_names_that_only_barred_documents_embedded(tmp_path):
    documents = [
        Document("barred", "a blue door.", images=[picture("blue")]),
        Document("open", "Kew and Bath have a blue gate.", images=[picture("red")]),
    ]
    index = build(documents, tmp_path)
    space = index.retriever().space
    only_open = space.restricted(index.graph["chunk"].document == 1)
    blue = index.graph["multimodal"].name.index("blue")
    assert space.entity_name[blue] >= 0 and only_open.entity_name[blue] == -1
    assert only_open.allowed_rows("names").sum() == 2


def test_a_photo_of_the_subject_does_not_bury_the_text_that_answers(tmp_path):
    photos = [Document(colour, images=[picture(colour)]) for colour in COLOURS]
    answer = Document("answer", "yellow paint dries slowly.")
    index = build([*photos, answer, *NOTES], tmp_path, joint=WindowedJoint(width=512), grounding=None)
    assert ids(index.search("does yellow paint dry slowly?", 2)) == ["answer", "yellow"]


def test_the_picture_of_a_whole_page_counts_for_less_than_a_photo(tmp_path):
    documents = [
        Document(
            name, images=[Figure(picture("blue", size=(64, height)), 0, name)], sections=[Section(0, page=1)]
        )
        for name, height in (("page 1", 48), ("photo", 50))
    ]
    score = {hit.document_id: hit.score for hit in build([*documents, *NOTES], tmp_path).search("blue", 40)}
    assert score["photo"] > score["page 1"] + 5


def test_a_picture_of_a_whole_document_leaves_its_passages_in_order(tmp_path):
    text = " ".join(f"blue word{n} other{n} more{n}." for n in range(15))
    sections = [Section(0), Section(len(text) + 2)]
    document = Document("a", f"{text}\n\nshort.", images=[picture("blue")], sections=sections)
    index = build([document, *NOTES], tmp_path)
    space = index.retriever().space
    long, short = depicted(space, space.link(index.encode(["blue"])), torch.tensor([[0, 1]]), True)[0]
    assert long == short > 0

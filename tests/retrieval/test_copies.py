import pytest
from corpus import RETRIEVERS, build
from fakes import picture

from mg2rag_pyg import Document
from mg2rag_pyg.display import format_results

RULE = "Life jackets must be worn on the pontoon at all times."
QUESTION = "When must life jackets be worn?"


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    copies = [Document(f"copy{n:03}", RULE, f"Notice {n}", metadata={"odd": n % 2}) for n in range(100)]
    others = [
        Document("respaced", RULE.replace(" on", "\n  on"), metadata={"odd": 0}),
        Document("child", "Children's life jackets are kept in the shed.", metadata={"odd": 1}),
        Document("never", RULE.replace("at all times", "at no times"), metadata={"odd": 1}),
    ]
    return build([*copies, *others], tmp_path_factory.mktemp("copies"))


@pytest.mark.parametrize("retriever", [name for name in RETRIEVERS if name != "paper"])
def test_copies_are_one_hit_that_lists_the_others(index, retriever):
    hits = index.search(QUESTION, 3, retriever=retriever)
    [rule] = [hit for hit in hits if hit.copies]
    assert {hit.document_id for hit in hits} == {rule.document_id, "child", "never"}
    places = {rule.document_id, *(copy.document_id for copy in rule.copies)}
    assert len(rule.copies) == 100 and places == set(index.ids) - {"child", "never"}
    assert "and 97 more" in format_results(hits)


def test_a_filter_hides_barred_copies(index):
    [rule] = [hit for hit in index.search(QUESTION, 3, where={"odd": 1}) if hit.copies]
    assert {rule.document_id, *(copy.document_id for copy in rule.copies)} == {
        f"copy{n:03}" for n in range(1, 100, 2)
    }


@pytest.mark.parametrize("options", [{"fold": False}, {"group": True}])
def test_each_copy_can_be_had(index, options):
    hits = index.search(QUESTION, 200, **options)
    assert len(hits) == len(index) and not any(hit.copies for hit in hits)


def test_short_texts_under_other_titles_and_other_pictures_are_no_copies(tmp_path):
    documents = [
        *(Document(name, "In stock.", name) for name in ("Mug", "Jug")),
        *(Document(colour, RULE, images=[picture(colour)]) for colour in ("red", "blue")),
        Document("twin", RULE, images=[picture("red")]),
    ]
    hits = build(documents, tmp_path).search("stock", 10)
    assert {hit.document_id: [copy.document_id for copy in hit.copies] for hit in hits} == {
        "Mug": [],
        "Jug": [],
        "blue": [],
        "red": ["twin"],
    }

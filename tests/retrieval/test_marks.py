import numpy as np
from corpus import build
from fakes import FakeText, word_vector

from mg2rag_pyg import Document

FILLER = [Document(f"f{i}", f"Word{i} is about thing{i}.", f"Word{i}") for i in range(30)]


def marks(results):
    return {hit.document_id: hit.text[slice(*hit.sentence)] for hit in results}


class Narrow(FakeText):
    """Like a real model, it gives all texts much in common, and a general sentence little else."""

    def encode(self, texts, query=False):
        common, food = (word_vector(word, self.width) for word in ("common", "food"))
        vectors = []
        for text, own in zip(texts, super().encode(texts), strict=True):
            on_food = "eat" in text or "diet" in text
            specific = 0.1 if "small" in text else 1
            parts = common, food, own
            vectors.append(
                np.dot([3, 0.5 * on_food, specific], [part / np.linalg.norm(part) for part in parts])
            )
        return np.stack(vectors)


def test_the_diet_is_marked_and_not_the_description(tmp_path):
    bird = Document("bird", "It is a small brown songster. Its diet is seeds and moths.")
    results = build([bird, *FILLER], tmp_path, text=Narrow()).search("What does it eat?", ids=["bird"])
    assert marks(results) == {"bird": "Its diet is seeds and moths."}


def test_a_first_hop_marks_its_link_and_a_second_what_is_left_to_answer(tmp_path):
    film = "Blue Harbour is a storm film. Its director was Mira Kovac."
    mira = "She is a storm film director. She was born in Zagreb."
    documents = [Document("film", film, "Blue Harbour"), Document("mira", mira, "Mira Kovac"), *FILLER]
    results = build(documents, tmp_path).search(
        "Where was the director of the storm film Blue Harbour born?", 2
    )
    assert marks(results) == {"film": "Its director was Mira Kovac.", "mira": "She was born in Zagreb."}


def test_a_fragment_is_marked_only_if_it_is_all_there_is(tmp_path):
    documents = [Document("long", "Figs. Figs ripen late in the north."), Document("short", "Figs."), *FILLER]
    results = build(documents, tmp_path).search("figs", 2)
    assert marks(results) == {"long": "Figs ripen late in the north.", "short": "Figs."}

import datetime
import json
from pathlib import Path

import numpy as np
import pytest

from mg2rag_pyg.documents import Document, Figure, Query, Section, limits
from mg2rag_pyg.errors import InputError


def test_loose_values_are_normalised():
    document = Document(np.int64(7), None, None, "a.jpg", {"n": np.int32(3), 4: (np.float32(0.5), np.nan)})
    assert document == Document("7", "", "", ["a.jpg"], {"n": 3, "4": [0.5, None]})
    assert Document("a", images=Path("a.jpg")).figures == [Figure(Path("a.jpg"))]


def test_lone_surrogates_are_replaced_one_for_one():
    bad = "a\ud83db"
    document = Document(bad, bad, bad, [Figure("x", 2, bad)], {bad: [bad]}, [Section(2, bad)], bad)
    good = "a\ufffdb"
    assert document == Document(
        good, good, good, [Figure("x", 2, good)], {good: [good]}, [Section(2, good)], good
    )
    assert Query(bad, id=bad) == Query(good, id=good)
    json.dumps(document.metadata, ensure_ascii=False).encode()


def test_offsets_follow_the_cleaned_text():
    text = "Zoe\u0308\r\n\r\nKo\u0308ln\r\n\r\nBonn"
    sections = [Section(text.index("Bonn")), Section(text.index("Ko"))]
    document = Document("a", text, images=[Figure("x", text.index("Bonn")), Figure("y")], sections=sections)
    assert document.text == "Zoë\n\nKöln\n\nBonn"
    assert [section.start for section in document.sections] == [5, 11]
    assert [figure.offset for figure in document.figures] == [11, None]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"id": " "}, "id is empty"),
        ({"id": True}, "id must be a string or an integer, not bool"),
        ({"id": 1.5}, "not float 1.5"),
        ({"text": b"x"}, "document 'a': text must be a string, not bytes"),
        ({"images": [3]}, "images must be .* not int"),
        ({"metadata": [1]}, "metadata must be a mapping"),
        ({"metadata": {"tags": {1}}}, r"metadata\['tags'\] must be .* not set"),
        ({"sections": [Section(9)]}, "offset 9 is outside"),
        ({"images": [Figure("x", -1)]}, "offset -1 is outside"),
    ],
)
def test_bad_fields_are_named(fields, message):
    with pytest.raises(InputError, match=message):
        Document(**{"id": "a", "text": "abc", **fields})


def test_metadata_may_hold_what_pandas_gives():
    metadata = {"on": datetime.date(2020, 1, 2), "open": np.True_, "sizes": np.arange(2)}
    assert json.dumps(Document("a", metadata=metadata).metadata) == json.dumps(
        {"on": "2020-01-02", "open": True, "sizes": [0, 1]}
    )


def test_circular_metadata_is_refused():
    metadata = {}
    metadata["self"] = metadata
    with pytest.raises(InputError, match="nesting"):
        Document("a", metadata=metadata)


def test_a_query_needs_a_text_or_an_image():
    assert Query(None, "a.jpg", 3) == Query("", "a.jpg", "3")
    assert Query("Who\xa0is it?\n").text == "Who is it?"
    with pytest.raises(InputError, match="empty"):
        Query(" \n\xa0")
    with pytest.raises(InputError, match="over the limit"):
        Query("a" * (limits.MAX_QUERY_CHARS + 1))

import pytest

from mg2rag_pyg.documents.words import name_key, split_words, terms


def test_words_in_any_script():
    assert split_words("Ｆull-width, Москва 東京 हिन्दी") == ["Full", "width", "Москва", "東", "京", "हिन्दी"]


@pytest.mark.parametrize(
    ("one", "other"),
    [("The Beatles", "beatles"), ("Zoë", "ZOE"), ("Straße", "STRASSE"), ("Москва", "МОСКВА")],
)
def test_spellings_of_one_name(one, other):
    assert name_key(one) == name_key(other) != 0


def test_different_names_and_no_names():
    assert len({name_key(name) for name in ("東京", "京東", "мой", "мои", "Ada King", "King Ada", "")}) == 7
    assert name_key("it") == name_key("the") == name_key("...") == 0


def test_terms_are_stems_without_stop_words():
    assert terms("The birds were singing") == terms("bird sings")
    assert len(terms("bird sings")) == 2

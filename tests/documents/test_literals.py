import random
from datetime import date, timedelta

import pytest

from mg2rag_pyg.documents.literals import literal_terms, question_terms
from mg2rag_pyg.documents.words import terms


def share(question, text):
    """How much of the question's terms the text is found under."""
    held = {*terms(text), *(term for _, term in literal_terms(text))}
    certain, guesses = question_terms(question)
    wanted = {*certain, *held.intersection(guesses)}
    return len(wanted & held) / len(wanted)


@pytest.mark.parametrize(
    ("spellings", "others"),
    [
        (["HRB-2208", "HRB2208", "HRB 2208", "hrb_2208", "HRB–2208"], ["HRB-2280", "HRB-1044 and AB-2208"]),
        (["1,200", "1200", "1'200", "twelve hundred", "one thousand two hundred"], ["2,100", "200 for 1"]),
        (["1,200.50", "1.200,50", "1200.50"], ["1,250.20", "50.1200"]),
        (["1,200,000", "1.200.000", "1200000"], ["2,100,000", "1,200"]),
        (["2.10", "v2.10"], ["10.2", "2.1"]),
        (["2:30 pm", "2.30PM"], ["2:30 am", "30.2"]),
        (["twenty-first", "21st"], ["12th", "first of twenty"]),
        (["555-0134", "555 0134"], ["0134-555"]),
        (["C++"], ["C", "C#"]),
    ],
)
def test_a_value_matches_its_spellings_and_not_its_permutations(spellings, others):
    for question in spellings:
        worst = min(share(question, f"It is {text}.") for text in spellings)
        assert worst > max(share(question, f"It is {text}.") for text in others), question


@pytest.mark.parametrize(
    ("question", "text"),
    [
        ("1200000", "$1.2m"),
        ("12,000", "12k"),
        ("14:30", "2:30 p.m."),
        ("5550134", "555-0134"),
        ("2208", "HRB2208"),
    ],
)
def test_a_short_form_is_found_by_its_value(question, text):
    assert share(question, text) == 1


def test_dates_in_any_spelling():
    rng = random.Random(0)
    layouts = [
        "{:%Y-%m-%d}",
        "{:%Y/%m/%d}",
        "{:%d.%m.%Y}",
        "{:%d-%b-%Y}",
        "{0.day} {0:%B %Y}",
        "{0:%b} {0.day}, {0.year}",
    ]
    for _ in range(200):
        day = date(1990, 1, 1) + timedelta(rng.randrange(20_000))
        question, text = (layout.format(day) for layout in rng.sample(layouts, 2))
        assert share(question, f"Signed on {text}.") == share(question, f"{day:%m/%d/%Y}") == 1
        if day.month != day.day <= 12:
            assert share(question, f"{day:%Y-%d-%m}") < 0.5


def test_a_date_that_may_be_read_two_ways_prefers_its_own_order():
    assert share("03/04/2031", "3/4/2031") > share("03/04/2031", "04/03/2031")


def test_plain_words_have_the_terms_of_their_words():
    text = "Which one of the birds may sing in March?"
    assert question_terms(text) == (terms(text), [])
    assert not list(literal_terms(text))


def test_any_text_is_read():
    rng = random.Random(0)
    pieces = [
        *"0123456789٣３-./,: ",
        "May",
        "ſept",
        "fİve",
        "K",
        "bn",
        "HRB",
        "million",
        "third",
        "9" * 5000,
        "pm",
    ]
    for _ in range(2000):
        text = "".join(rng.choices(pieces, k=6))
        assert all(0 <= offset < len(text) and term for offset, term in literal_terms(text))
        assert all(question_terms(text)[0])

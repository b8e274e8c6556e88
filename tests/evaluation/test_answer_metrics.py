import pytest

from mg2rag_pyg.documents import Query
from mg2rag_pyg.evaluation.answer_metrics import (
    chosen,
    evqa_match,
    exact_match,
    f1,
    in_range,
    score,
    summarize,
)
from mg2rag_pyg.evaluation.dataset import Question


@pytest.mark.parametrize(
    ("reply", "em", "overlap"),
    [("The Port of Spain.", 1, 1), ("Spain", 0, 0.5), ("Spain Spain", 0, 0.4), ("POS", 1, 1), ("…", 0, 0)],
)
def test_exact_match_and_f1(reply, em, overlap):
    answers = ["Port of Spain", "pos"]
    assert (exact_match(reply, answers), f1(reply, answers)) == (em, pytest.approx(overlap))


@pytest.mark.parametrize(
    ("reply", "low", "high", "right"),
    [
        ("about 1,200 m", 1100, 1300, 1),
        ("7", 6.5, 7, 1),
        ("7.1", 6.5, 7, 0),
        ("-5 °C", -6, -4, 1),
        ("12-15 days", 10, 20, 1),
        ("10 to 30", 10, 20, 1),
        ("10-31", 10, 20, 0),
        ("15, not 3", 10, 20, 1),
        (".5", 0.4, 0.6, 1),
        ("5", 5, 5, 1),
        ("6", 5, 5, 0),
        ("unknown", -1, 1, 0),
    ],
)
def test_infoseek_numbers(reply, low, high, right):
    assert in_range(reply, low, high) == right


@pytest.mark.parametrize(
    ("reply", "multi", "right"),
    [("Two.", False, 1), ("seeds", False, 0), ("seeds and fruit", True, 1), ("seeds, fish", True, 0)],
)
def test_evqa(reply, multi, right):
    assert evqa_match(reply, ["2", "seeds&&fruit&&insects"], multi) == right


@pytest.mark.parametrize(
    ("reply", "gold"),
    [
        ("The answer is: oak", "oak"),
        ("‘King’s oak’", "king's oak"),
        ("None", "0"),
        ("True.", "yes"),
        ("no", "false"),
    ],
)
def test_evqa_normalizes_as_its_script_does(reply, gold):
    assert evqa_match(reply, [gold], False) == 1


@pytest.mark.parametrize(
    ("reply", "row"),
    [
        ("B", 1),
        ("b.", 1),
        ("Answer: (C)", 2),
        ("The answer is **B**.", 1),
        ("A. informative", 0),
        ("A bird", 2),
        ("It is not informative.", 1),
        ("Informative", 0),
        ("informative, or a bird", None),
        ("D", None),
    ],
)
def test_choices(reply, row):
    choices = ["informative", "not_informative", "a bird"]
    assert chosen(reply, choices) == (None if row is None else choices[row])


def test_infoseek_takes_the_harmonic_mean_of_its_splits():
    number = Question(Query("?"), {}, ("1-3",), extra={"data_split": "val_unseen_question", "range": [1, 3]})
    name = Question(Query("?"), {}, ("Oman",), extra={"data_split": "val_unseen_entity"})
    scored = [
        (q, score(reply, q, "infoseek")) for q, reply in [(number, "2"), (name, "oman"), (name, "Peru")]
    ]
    assert summarize(scored, "infoseek") == pytest.approx({"em": 1 / 3, "f1": 1 / 3, "accuracy": 2 / 3})

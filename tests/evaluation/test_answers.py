import json
import threading
from dataclasses import replace

import pytest
from fakes import picture
from sample_hits import film_index

from mg2rag_pyg.documents import Query
from mg2rag_pyg.errors import InputError, ModelError
from mg2rag_pyg.evaluation.answers import score_answers
from mg2rag_pyg.evaluation.dataset import Dataset, Question
from mg2rag_pyg.generation import Generator
from mg2rag_pyg.generation.generator import Truncated

BORN = Question(Query("Where was Mira Kovac born?", id="born"), {}, ("Zagreb",))
RIVER = Question(Query("Which river has Zagreb on it?", id="river"), {}, ("the Sava",))
UNANSWERED = Question(Query("Who else?", id="else"), {})
RIGHT = {"em": 1.0, "f1": 1.0, "answered": 2, "failed": 0}


class Reader(Generator):
    """Right if the prompt holds the answer. Raises `fault` on the river's question with passages."""

    def __init__(self, fault=None, name="reader"):
        self.fault, self.name, self.prompts = fault, name, []

    def generate(self, prompt, images):
        self.prompts.append(prompt)
        right = "Sava" if "river" in prompt else "Zagreb"
        if self.fault and right == "Sava" and right in prompt:
            raise self.fault
        return right if right in prompt else "unknown"


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    return film_index(tmp_path_factory.mktemp("answers"))


@pytest.fixture
def run(index, tmp_path):
    def run(model, questions=(BORN, RIVER, UNANSWERED), scoring="squad", **options):
        dataset = Dataset("films", questions, list, scoring)
        return score_answers(index, dataset, {"graph": "mg2rag"}, model, tmp_path, **options)

    return run


def test_retrieval_is_scored_beside_no_retrieval(run):
    assert run(Reader()) == {"graph": RIGHT, "no-retrieval": RIGHT | {"em": 0, "f1": 0}}


def test_a_question_with_no_passage_is_wrong_and_costs_no_call(index, tmp_path):
    dataset, model = Dataset("films", [BORN], list), Reader()
    table = score_answers(index, dataset, {"none": lambda query, k: []}, model, tmp_path)
    assert table["none"] == {"em": 0, "f1": 0, "answered": 1, "failed": 0}
    assert len(model.prompts) == 1  # for no-retrieval


def test_a_kept_reply_keeps_its_reasoning_and_that_it_was_cut(run, tmp_path):
    class Cut(Reader):
        def generate(self, prompt, images):
            return Truncated("Hm.</think>Zag")

    for model in Cut(), Reader():
        run(model, [BORN])
        record = json.loads((tmp_path / "answers.jsonl").read_text().splitlines()[0])
        assert (record["answer"], record["reply"], record["truncated"]) == ("Zag", "Hm.</think>Zag", True)


def test_a_failed_call_is_not_wrong_and_is_retried(run, tmp_path):
    assert run(Reader(ModelError("busy")))["graph"] == RIGHT | {"answered": 1, "failed": 1}
    records = map(json.loads, (tmp_path / "answers.jsonl").read_text().splitlines())
    assert [(r["id"], r["error"]) for r in records if "error" in r] == [("river", "busy")]
    assert run(model := Reader())["graph"] == RIGHT
    assert len(model.prompts) == 1


def test_an_interrupted_run_resumes(run):
    with pytest.raises(KeyboardInterrupt):
        run(Reader(KeyboardInterrupt()))
    assert run(model := Reader())["graph"] == RIGHT
    assert len(model.prompts) == 1


def test_a_reply_is_reused_only_for_the_same_model_prompt_and_image(run):
    def calls(name="reader", colour="red", **options):
        question = replace(BORN, query=replace(BORN.query, image=picture(colour)))
        run(model := Reader(name=name), [question], **options)
        return len(model.prompts)

    assert [calls(), calls(), calls("other"), calls(colour="blue"), calls(k=1)] == [2, 0, 2, 2, 1]
    assert [calls(name=""), calls(name="")] == [2, 2]


def test_calls_overlap(run):
    class Together(Reader):
        concurrency, barrier = 4, threading.Barrier(4, timeout=60)

        def generate(self, prompt, images):
            self.barrier.wait()
            return super().generate(prompt, images)

    assert run(Together())["graph"] == RIGHT


def test_choices_are_lettered_under_the_instruction(run):
    def model(prompt, images):
        return "B." if "Zagreb floods\nIs it news?\nChoices:\nA. no\nB. yes\n" in prompt else "A"

    extra = {"choices": ["no", "yes"], "instruction": "Is it news?"}
    tweet = Question(Query("Zagreb floods", id="t"), {}, ("yes",), extra=extra)
    assert run(model, [tweet], "choice")["graph"] == {"accuracy": 1, "answered": 1, "failed": 0}


def test_a_run_that_can_score_nothing_stops(run):
    with pytest.raises(ModelError, match=r"first 10 calls.*ZeroDivisionError"):
        run(lambda *_: 1 / 0, [replace(BORN, query=Query("Where?", id=str(n))) for n in range(30)])
    with pytest.raises(InputError, match="no question"):
        run(Reader(), [UNANSWERED])

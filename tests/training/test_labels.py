"""Training from answers alone, from pages, and from no labels at all."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from fakes import COLOURS, WindowedJoint, fake_models, picture
from toy_training import films, mixed_index, write_benchmark

from mg2rag_pyg import Document, Index, Query
from mg2rag_pyg.errors import InputError
from mg2rag_pyg.evaluation import Dataset, evaluate, load_dataset
from mg2rag_pyg.evaluation.dataset import NoCorpus, Passage, Question
from mg2rag_pyg.training import QuestionData, train
from mg2rag_pyg.training.self_made import make_questions

pytestmark = pytest.mark.filterwarnings("ignore:::lightning")


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    return mixed_index(tmp_path_factory.mktemp("mixed"))


def test_answers_alone_credit_the_whole_chain(toy, tmp_path):
    write_benchmark(tmp_path / "films", films())
    shutil.rmtree(tmp_path / "films" / "qrels")
    with pytest.raises(InputError, match="no query of the split 'test'"):
        load_dataset(tmp_path / "films", "test")
    settings = toy | {"data": tmp_path, "datasets": ["films"], "generator": None, "out": tmp_path / "out"}
    data = QuestionData(settings, **fake_models())
    index, query = data.corpora[0].index, data.training[0].query
    name = data.corpora[0].questions[0].answers[0].removesuffix("ville")
    slots = {index.ids[document]: slot for slot, document in enumerate(query.document[0].tolist())}
    film, person = slots[f"film-{name}"], slots[f"person-{name}"]
    assert query.golds == 0 and query.chain[0, person, film]
    assert query.log_likelihood[0, person] == 0 > query.log_likelihood[0, slots[f"review-{name}"]]

    figures = train(settings | {"epochs": 6}, data).training["best"]["figures"]
    untrained = train(settings | {"epochs": 1, "lr": 1e-30, "out": tmp_path / "untrained"}, data)
    assert figures["qa"] < untrained.training["best"]["figures"]["qa"]
    gold = load_dataset(Path(toy["data"], "films"), "train")
    assert evaluate(index, gold, {"trained": tmp_path / "out"}).metrics["trained"]["recall@2"].mean == 1


def test_a_marked_passage_is_gold_and_the_rest_of_its_document_is_not(index, toy):
    text = index.document("Baric").text
    start = text.index("in year 11")
    question = Question(
        Query("The flag of Baric in year 11", id="0"),
        {"Baric": 1},
        passages=(Passage("Baric", start, start + 9),),
    )
    questions = [replace(question, query=replace(question.query, id=str(number))) for number in range(2)]

    def documents():
        raise NoCorpus

    query = (
        QuestionData.of(index, Dataset("flags", questions, documents), cache=toy["cache"]).training[0].query
    )
    own = query.document == index.ids.index("Baric")
    assert own.sum() > 1 and query.golds == 1
    [chunk] = query.chunk[query.gold >= 0].tolist()
    assert "in year 11" in index.graph["chunk"].text[chunk]


@pytest.mark.parametrize("seed", range(3))
def test_self_made_questions_hide_their_bridge(index, seed):
    questions = make_questions(index, 150, seed)
    assert questions == make_questions(index, 150, seed)
    hops = [q for q in questions if q.query.text.endswith(f"of the one of {min(q.gold)[5:]}a?")]
    assert hops and all(
        q.gold.keys() == {min(q.gold), f"person-{min(q.gold)[5:]}"} for q in hops if len(q.gold) == 2
    )
    assert not any(f"{min(q.gold)[5:]}son" in q.query.text for q in hops)
    crops = [q for q in questions if q.query.image is not None]
    assert crops and all("-" not in id for q in crops for id in q.gold)


def test_an_index_alone_is_enough_to_train_on(index, toy, tmp_path):
    trained = train(
        {"index": index.path, "questions": 60, "epochs": 2, "cache": toy["cache"], "out": tmp_path},
        **fake_models(),
    )
    assert {"anchor", "contrastive"} <= trained.training["best"]["figures"].keys()
    assert str(index.path.parent) not in json.dumps(trained.training)
    found = index.search("Where was the director of the film Barica born?", retriever=trained)
    assert {"film-Baric", "person-Baric"} <= {hit.document_id for hit in found}


@pytest.mark.parametrize("texts", [["One document alone."], ["A", "B"]])
def test_an_index_that_is_too_small_is_refused(tmp_path, texts):
    index = Index.build([Document(text, text) for text in texts], tmp_path, progress=False, **fake_models())
    with pytest.raises(InputError, match="too little text"):
        make_questions(index, 100)


def test_an_index_of_pictures_alone_gives_as_many_questions_as_are_asked_for(toy, tmp_path):
    pairs = [(left, right) for left in COLOURS for right in COLOURS if left != right]
    documents = [Document("-".join(pair), "", images=[picture(*pair)]) for pair in pairs]
    index = Index.build(documents, tmp_path, progress=False, **fake_models() | {"joint": WindowedJoint()})
    data = QuestionData.of(index, questions=20, cache=toy["cache"])
    assert len(data.labelled(data.training, "training")) == 18


def test_an_answer_is_found_in_text_without_spaces(toy, tmp_path):
    documents = [Document("him", "他生于上海。"), Document("her", "她在海上工作。")]
    index = Index.build(documents, tmp_path, progress=False, **fake_models())
    dataset = Dataset("born", [Question(Query("他生于哪里", id="q"), {}, ("上海",))], lambda: documents)
    query = QuestionData.of(index, dataset, cache=toy["cache"]).training[0].query
    slot = query.document[0].tolist().index(index.ids.index("him"))
    assert query.read.any() and query.log_likelihood[0, slot] == 0


def test_a_question_that_is_itself_a_document_is_not_its_own_negative(index, toy):
    question = Question(Query(index.document("review-Baric").text, id="review-Baric"), {"film-Baric": 1})

    def no_corpus():
        raise NoCorpus("none")

    query = (
        QuestionData.of(index, Dataset("twins", [question], no_corpus), cache=toy["cache"]).training[0].query
    )
    assert (query.gold >= 0).any() and index.ids.index("review-Baric") not in query.document

import base64
import gzip
import hashlib
import json

import pytest

from mg2rag_pyg import Query
from mg2rag_pyg.errors import InputError
from mg2rag_pyg.evaluation import Passage, load_dataset


def write(folder, files):
    """Text as it is; a list as JSONL, unless the name says JSON."""
    for name, content in files.items():
        if not isinstance(content, str):
            content = json.dumps(content) if name.endswith(".json") else "\n".join(map(json.dumps, content))
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes((gzip.compress if name.endswith(".gz") else bytes)(content.encode()))
    return folder


def corpus(dataset):
    return {document.id: document for document in dataset.documents()}


BEIR = {
    "corpus.jsonl": [{"_id": i, "title": f"T{i}", "text": f"text {i}"} for i in range(50)],
    "queries.jsonl": [
        {"_id": 1, "text": "one", "answers": ["x"], "type": "a", "passages": [[7, 0, 4]]},
        {"_id": "2", "text": "two", "image": "q/2.png"},
        {"_id": "3", "text": "of another split"},
    ],
    "qrels/test.tsv": "query-id\tcorpus-id\tscore\n1\t7\t2\n1\t8\t0\n2\t9\t1\n",
}


def test_beir(tmp_path):
    dataset = load_dataset(write(tmp_path, BEIR))
    first, second = dataset.questions
    assert (first.query, first.gold, first.answers) == (Query("one", id="1"), {"7": 2}, ("x",))
    assert (first.type, first.passages) == ("a", (Passage("7", 0, 4),))
    assert second.query.image == tmp_path / "q" / "2.png"
    assert corpus(dataset)["7"].title == "T7"
    assert load_dataset(**dataset.source).questions == dataset.questions


def test_query_fields_in_any_case_and_an_answer_of_zero(tmp_path):
    queries = [{"ID": 1, "Text": "How many?", "Answer": 0}, {"_id": 2, "text": "Why?"}]
    first, _ = load_dataset(write(tmp_path, BEIR | {"queries.jsonl": queries})).questions
    assert (first.query.text, first.answers) == ("How many?", ("0",))


@pytest.mark.parametrize(
    "qrels",
    [
        "1\t7\t2\n2\t9\t1",
        "\ufeffQuery_ID\tcorpus-id\tscore\r\n1\t7\t2.0\r\n\r\n2\t9\t1\r\n2\t9\t1\r\n",
        'score\tquery-id\tcorpus-id\n2\t"1"\t"7"\n1\t2\t9\n',
        "1 0 7 2\n1 0 8 -1\n2 0 9 1\n",
        "query-id corpus-id score\n1 7 2\n2 9 1\n",
        "\tquery-id\tcorpus-id\tscore\n2\t1\t7\t2\n1\t2\t9\t1\n",  # with pandas' index
        "Judgments\nQuery ID;Corpus ID;Score;Remarks\n1;7;2;sure\n2;9;1;\n",
    ],
)
def test_qrels_as_people_save_them(tmp_path, qrels):
    dataset = load_dataset(write(tmp_path, BEIR | {"qrels/test.tsv": qrels}))
    assert [question.gold for question in dataset.questions] == [{"7": 2}, {"9": 1}]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"qrels/test.tsv": "1\t7\t1\n1\t7\t2\n"}, "line 2: '7' has two different scores"),
        ({"qrels/test.tsv": "1\t7\t1\n2\t9\thigh\n"}, "line 2: the score must be a whole number"),
        ({"qrels/test.tsv": "1,7,1\n"}, "line 1: expected query-id"),
        ({"qrels/test.tsv": "1 0 7 1\n2 0 9\n"}, "line 2: expected query-id"),
        ({"qrels/test.tsv": "query-id\tscore\n1\t1\n"}, "found query-id, score"),
        ({"qrels/test.tsv": "query-id\tcorpus-id\tscore\n1\t\t1\n"}, "line 2: .* is empty"),
        ({"qrels/test.tsv": "99\t7\t1\n"}, "lacks, such as '99'"),
        ({"qrels/test.tsv": "query-id\tcorpus-id\tscore\n"}, "has no questions"),
        ({"queries.jsonl": [{"_id": "1"}]}, "line 1: the field 'text' is missing"),
        ({"queries.jsonl": [{"_id": "1", "text": "a", "passages": [[7, 5, 2]]}]}, "not a span"),
        (
            {"queries.jsonl": [{"_id": i, "text": t} for i, t in ("1a", "1b", "2c")]},
            "two different questions",
        ),
    ],
)
def test_bad_beir_files_are_named(tmp_path, files, message):
    with pytest.raises(InputError, match=message):
        load_dataset(write(tmp_path, BEIR | files))


def test_wrong_paths_splits_and_formats(tmp_path):
    with pytest.raises(InputError, match="no such file"):
        load_dataset(tmp_path / "absent")
    with pytest.raises(InputError, match="not a known benchmark"):
        load_dataset(tmp_path)
    with pytest.raises(InputError, match=r"no split 'dev'; it has: test$"):
        load_dataset(write(tmp_path, BEIR), "dev")
    with pytest.raises(InputError, match="unknown dataset format 'trec'"):
        load_dataset(tmp_path, format="trec")


def test_a_cut_is_seeded_nested_and_keeps_gold(tmp_path):
    def cut(size, **options):
        return set(corpus(load_dataset(tmp_path, kb_size=size, **options)))

    write(tmp_path, BEIR)
    small = cut(10)
    assert len(small) == 10
    assert {"7", "9"} < small < cut(30)
    assert cut(10, limit=1) == small != cut(10, seed=1)
    write(tmp_path, {"corpus.jsonl": BEIR["corpus.jsonl"][::-1]})
    assert cut(10) == small
    with pytest.raises(InputError, match="cannot keep the 2 gold"):
        cut(1)


def test_hipporag(tmp_path):
    context = [["Oslo", ["A city.", " It is cold."]], ["Rome", ["A city."]]]
    hotpot = {
        "_id": "h",
        "question": "Q",
        "answer": "A",
        "context": context,
        "supporting_facts": [["Oslo", 1]],
    }
    paragraphs = [
        {"title": "Oslo", "paragraph_text": t, "is_supporting": t == "Two."} for t in ("One.", "Two.")
    ]
    musique = {
        "id": "3hop1__1",
        "question": "Q",
        "answer": "A",
        "answer_aliases": ["B"],
        "paragraphs": paragraphs,
    }
    write(tmp_path, {"hotpotqa.json": [hotpot], "musique.json": [musique]})
    with pytest.raises(InputError, match="name one question file"):
        load_dataset(tmp_path)

    dataset = load_dataset(tmp_path / "musique.json")
    [question] = dataset.questions
    assert (question.type, question.answers) == ("3hop", ("A", "B"))
    assert [corpus(dataset)[id].text for id in question.gold] == ["Two."]

    for content in (dict(context), [{"title": title, "text": "".join(text)} for title, text in context]):
        dataset = load_dataset(write(tmp_path, {"hotpotqa_corpus.json": content}) / "hotpotqa.json")
        assert [corpus(dataset)[id].text for id in dataset.questions[0].gold] == ["A city. It is cold."]


def test_evqa(tmp_path):
    page = {
        "title": "Oak",
        "section_titles": ["Oak", "Empty", "Uses"],
        "section_texts": ["A tree.", "", "Barrels and ships."],
        "image_urls": ["https://example.org/oak.png"],
        "image_section_indices": [2],
    }
    picture = f"kb_images/{hashlib.sha256(b'https://example.org/oak.png').hexdigest()}.png"
    files = {
        "test.csv": "wikipedia_url,question,question_type,answer,dataset_name,dataset_image_ids,"
        "evidence_section_id\n"
        'u/oak,"What, then, is it for?",multi_answer,barrels&&ships|casks&&ships,inaturalist,5|6,2\n'
        "u/oak|u/elm,Who built it?,2_hop,Ann,landmarks,abcdef,2|0\n",
        "inaturalist/val_id2name.json": {"5": "val/oak/x.jpg"},
        "encyclopedic_kb_wiki.json": {"u/oak": page, "u/elm": page},
        picture: "",
    }
    dataset = load_dataset(write(tmp_path, files))
    first, second, hop = dataset.questions
    assert first.query.image == tmp_path / "inaturalist/val/oak/x.jpg" != second.query.image
    assert (first.answers, first.extra) == (("barrels&&ships", "casks&&ships"), {"multi_answer": True})
    assert (hop.query.image, list(hop.gold)) == (tmp_path / "landmarks/a/b/c/abcdef.jpg", ["u/oak", "u/elm"])
    oak = corpus(dataset)["u/oak"]
    assert [(s.heading, oak.text[s.start :][:6]) for s in oak.sections] == [
        ("Oak", "A tree"),
        ("Uses", "Barrel"),
    ]
    assert [oak.text[start:end] for _, start, end in first.passages] == ["Barrels and ships."]
    assert hop.passages == (*first.passages, Passage("u/elm", 0, 7))
    assert (oak.figures[0].image, oak.figures[0].offset) == (tmp_path / picture, oak.sections[1].start)

    write(tmp_path, {"encyclopedic_kb_wiki.json": json.dumps({"u/oak": page, "u/elm": page})[:-20]})
    stream = dataset.documents()
    assert next(stream).id == "u/oak"  # read before the parser meets the damage
    with pytest.raises(InputError, match=r"encyclopedic_kb_wiki\.json: not in this benchmark's format"):
        next(stream)


@pytest.mark.parametrize("wrap", [lambda range: [range], dict], ids=["in a list", "bare"])
def test_infoseek(tmp_path, wrap):
    answers = {"a": ["oak", "Quercus"], "b": ["9", "11"], "c": wrap({"wikidata": 5, "range": [4.5, 5.5]})}
    common = {"image_id": "oven_1", "question": "Q", "answer": ["10"], "data_split": "val_unseen_entity"}
    files = {
        "infoseek_val.jsonl": [
            {"data_id": id, "answer_eval": each, **common} for id, each in answers.items()
        ],
        "infoseek_val_withkb.jsonl": [{"data_id": id, "entity_id": "Q1"} for id in "ca"],
        "infoseek_val_qtype.jsonl": [{"data_id": "b", "question_type": "Numerical"}],
        "Wiki6M_ver_1_0.jsonl.gz": [
            {
                "wikidata_id": "Q1",
                "wikipedia_title": "Oak",
                "wikipedia_summary": "S",
                "wikipedia_image_url": "u",
            },
            {"wikidata_id": "Q2", "wikipedia_title": "Elm", "wikipedia_content": None},
        ],
        "images/00/oven_1.JPEG": "",
    }
    dataset = load_dataset(write(tmp_path, files), "val")
    assert [question.extra.get("range") for question in dataset.questions] == [None, [9, 11], [4.5, 5.5]]
    assert [question.gold for question in dataset.questions] == [{"Q1": 1}, {}, {"Q1": 1}]
    assert dataset.questions[0].query.image == tmp_path / "images/00/oven_1.JPEG"
    assert [(d.text, len(d.images)) for d in dataset.documents()] == [("S", 1), ("", 0)]


def test_scienceqa_keeps_test_answers_out(tmp_path):
    def problem(split, word):
        given = {"question": f"Is it {word}?", "hint": "Look.", "choices": ["no", "yes"], "answer": 1}
        return given | {"image": "image.png", "subject": "art", "solution": f"It is {word}.", "split": split}

    files = {
        "problems.json": {"1": problem("train", "red"), "2": problem("test", "blue")},
        "pid_splits.json": {"train": ["1"], "test": ["2"], "trainval": ["1"]},
    }
    dataset = load_dataset(write(tmp_path, files))
    [question], [document] = dataset.questions, dataset.documents()
    assert question.query == Query("Is it blue?\nLook.", tmp_path / "test/2/image.png", "2")
    assert (question.answers, question.extra["choices"]) == (("yes",), ["no", "yes"])
    assert "It is red." in document.text
    assert "blue" not in document.text
    with pytest.raises(InputError, match="training problems"):
        load_dataset(tmp_path, "trainval")


def test_crisismmd_keeps_test_tweets_out(tmp_path):
    header, name = (
        "tweet_id\timage_id\ttweet_text\timage\tlabel\n",
        "crisismmd_datasplit_all/task_informative",
    )
    files = {
        f"{name}_text_img_train.tsv": header + '1\t1_0\t"Fire" nearby\ta.jpg\tinformative\n'
        "2\t2_0\tLunch\tb.jpg\tnot_informative\n",
        f"{name}_text_img_test.tsv": header + "2\t2_1\tLunch\tc.jpg\tnot_informative\n",
        "annotations/fires_final_data.tsv": "tweet_id\timage_id\timage_info\ttweet_text\timage_path\n"
        "1\t1_0\tinformative\tFire\ta.jpg\n",
    }
    dataset = load_dataset(write(tmp_path, files))
    [question] = dataset.questions
    assert question.answers == ("not informative",)
    assert question.extra["choices"] == ["informative", "not informative"]
    assert [document.text for document in dataset.documents()] == ['"Fire" nearby\nLabel: informative']
    assert list(corpus(load_dataset(tmp_path, "fires"))) == ["2_0"]
    with pytest.raises(InputError, match="is the knowledge base"):
        load_dataset(tmp_path, "train")


def test_mmqa(tmp_path):
    rows = [[{"text": "1985"}, {"text": "Mask"}], [{"text": ""}, {"text": "Big"}]]
    table = {
        "table_name": "Films",
        "header": [{"column_name": n} for n in ("Year", "Title")],
        "table_rows": rows,
    }
    question = {"qid": "q", "question": "Q", "answers": [{"answer": "Mask"}, {"answer": 1985}]}
    files = {
        "MMQA_dev.jsonl.gz": [question | {"supporting_context": [{"doc_id": id} for id in "ttp"]}],
        "MMQA_texts.jsonl.gz": [{"id": "x", "title": "X", "text": "Words."}],
        "MMQA_tables.jsonl.gz": [{"id": "t", "title": "Ann", "table": table}],
        "MMQA_images.jsonl.gz": [{"id": "p", "title": "P", "path": "p.JPG"}],
    }
    dataset = load_dataset(write(tmp_path, files), "dev")
    assert (dataset.questions[0].gold, dataset.questions[0].answers) == ({"t": 1, "p": 1}, ("Mask, 1985",))
    assert corpus(dataset)["t"].text == "Films\n\nYear: 1985; Title: Mask\n\nTitle: Big"
    assert corpus(dataset)["p"].images == (tmp_path / "final_dataset_images/p.JPG",)


def test_webqa(tmp_path):
    def record(split, name, right):
        snippet = [{"title": "T", "fact": f"A {split} fact.", "snippet_id": name}]
        image = [{"image_id": 30000001, "title": "P", "caption": "C"}]
        facts = {"img_posFacts": image, "img_negFacts": [], "txt_posFacts": [], "txt_negFacts": []}
        facts["txt_posFacts" if right else "txt_negFacts"] = snippet
        return {"Q": '"Is "it" red?"', "A": ['"Yes."'], "split": split, "Qcate": "YesNo", **facts}

    records = {
        "a": record("val", "a_1", False),
        "b": record("val", "b_1", True),
        "c": record("train", "c", True),
    }
    first = "30000000\tAAAA\n"
    files = {
        "WebQA_train_val.json": records,
        "imgs.tsv": f"{first}30000001\t{base64.b64encode(b'picture').decode()}\n",
        "imgs.lineidx": f"0\n{len(first)}\n",
    }
    dataset = load_dataset(write(tmp_path, files), "val")
    assert [(q.query.text, q.answers) for q in dataset.questions] == [('Is "it" red?', ("Yes.",))] * 2
    assert list(corpus(dataset)) == list(dataset.questions[1].gold)
    assert corpus(dataset)["30000001"].images == (b"picture",)
    write(tmp_path, {"imgs.lineidx": "0\n0\n"})
    with pytest.raises(InputError, match="does not lead to image 30000001"):
        corpus(load_dataset(tmp_path, "val"))

import json
import pickle

import pytest
from fakes import FakeText, fake_models

from mg2rag_pyg import Index, cli
from mg2rag_pyg.documents.files import read_documents
from mg2rag_pyg.errors import InputError
from mg2rag_pyg.evaluation import evaluate, load_dataset
from mg2rag_pyg.evaluation.tables import latex


@pytest.fixture
def dataset(benchmark_folder):
    return load_dataset(benchmark_folder)


def ranked(report, label):
    return {hits.query.id: [hit.document_id for hit in hits] for hits in report.runs[label].results}


def test_every_kind_of_row_gives_the_same_ranking(benchmark_index, dataset, tmp_path):
    index = benchmark_index
    evaluate(index, dataset, ["hybrid"], out=tmp_path / "first")
    rows = {
        "name": "hybrid",
        "function": lambda query, k: index.search(query, k, retriever="hybrid", group=True),
        "file": tmp_path / "first/runs/hybrid.trec",
        "pair": (index, "hybrid"),
    }
    out = tmp_path / "out"
    report = evaluate(
        index,
        dataset,
        rows,
        out=out,
        generator=lambda prompt, images: "1900" if "Alder was founded" in prompt else "?",
    )
    for label in rows:
        assert ranked(report, label) == ranked(report, "name")
        assert report.difference(label, "name")["ndcg@10"].high == 0
        assert report.answers[label]["answered"] == 8
        assert f"<bdi>{label}</bdi>" in (out / "report.html").read_text()
    assert report.answers["file"]["em"] == report.answers["name"]["em"] > report.answers["no-retrieval"]["em"]
    assert report.runs["file"].results[0][0].title == "red bird"
    assert "passage@1" in report.metrics["pair"].keys() - report.metrics["file"].keys()
    assert "file: it ranks whole documents" in str(report)
    assert len((out / "per_query.jsonl").read_text().splitlines()) == 5 * 12


def test_a_retriever_object_is_searched_with_and_not_called(benchmark_index, dataset):
    report = evaluate(
        benchmark_index, dataset, {"name": "hybrid", "object": benchmark_index.retriever("hybrid")}
    )
    assert report.scores["object"] == report.scores["name"]


def test_a_function_gets_a_string_that_has_the_photo_and_id(benchmark_index, benchmark_folder, dataset):
    asked = []

    def mine(query, k):
        asked.append(query)
        return ["Holm"]

    report = evaluate(benchmark_index, dataset, mine, generator=lambda *_: "1900")
    assert list(report.runs) == ["dense", "mine"]
    assert len(asked) == 11  # once for each question that can be asked
    for query in asked[0], pickle.loads(pickle.dumps(asked[0])):
        assert (query, query.text, json.dumps(query)) == ("eats seeds?", "eats seeds?", '"eats seeds?"')
        assert (query.id, query.image) == ("photo", benchmark_folder / "red.png")
    assert {"eats seeds?": 1}[asked[0]] == 1


def test_faults_of_a_run_are_scored_fairly_and_reported(
    benchmark_index, benchmark_folder, tmp_path, fakes, capsys
):
    lines = ["Holm Q0 p7 4 1 x", "Holm Q0 ghost 1 9 x", "Holm Q0 Holm 2 5 x", "Holm Q0 Holm 3 4 x"]
    lines += ["", "Garth\t0\tAlder\t1\t2.0\tx", "Garth\t0\tGarth\t2\t2.0\tx", "other Q0 Holm 1 1 x"]
    (tmp_path / "theirs.txt").write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    command = ["eval", benchmark_folder, "--index", benchmark_index.path, "--out", tmp_path / "out"]
    assert cli.main(list(map(str, [*command, "--retriever", tmp_path / "theirs.txt"]))) == 0
    records = map(json.loads, (tmp_path / "out/per_query.jsonl").read_text().splitlines())
    rows = {row["id"]: row for row in records if row["retriever"] == "theirs.txt"}
    assert (rows["Holm"]["hits"], rows["Holm"]["mrr@10"]) == (["ghost", "Holm", "p7"], 0.5)
    assert (rows["Garth"]["hits"], rows["Alder"]["recall@10"]) == (["Garth", "Alder"], 0)
    printed = capsys.readouterr().out
    for note in (
        "wrong: 1 (first: ghost)",
        "once: 1 (first: Holm)",
        "score 0: 9",
        "trec_eval: 1 (first: Garth)",
    ):
        assert note in printed


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("Holm Q0 Holm 1 1 x\nHolm Holm\n", "line 2: expected `query Q0"),
        ("Holm Q0 Holm 1 nan x\n", "line 1: the score must be a number"),
        ("7 Q0 Holm 1 1 x\n", "ranks no question"),
        ("Holm Q0 holm.txt 1 1 x\n", "names no document of the index"),
        (lambda query, k: "Holm", "must return a list"),
        (lambda query, k: {"Holm", "Garth"}, "must return a list"),
        (lambda query, k: [("Holm", 0.5)], "must be a string or an integer"),
        (7, "a row is a retriever"),
    ],
)
def test_a_bad_row_is_named(benchmark_index, dataset, tmp_path, row, message):
    if isinstance(row, str):
        (tmp_path / "bad.trec").write_text(row)
        row = tmp_path / "bad.trec"
    with pytest.raises(InputError, match=message):
        evaluate(benchmark_index, dataset, [row])


def test_another_index_encodes_for_itself(benchmark_index, benchmark_folder, dataset, tmp_path):
    documents = [d for d in read_documents(benchmark_folder / "clean.jsonl") if d.id != "Holm"]
    models = fake_models() | {"text": FakeText("narrow", 32)}
    other = Index.build(documents, tmp_path / "narrow", progress=False, **models)
    report = evaluate(benchmark_index, dataset, [other, (other, "dense")])
    assert list(report.runs) == ["dense", "narrow", "dense on narrow"]
    own = other.search(dataset.questions[-1].query, retriever="dense", group=True)
    assert ranked(report, "dense on narrow")["Holm"] == [hit.document_id for hit in own]
    assert "narrow: documents that its index lacks: 1 (first: Holm)" in str(report)


def test_rows_are_tested_against_the_strongest_baseline(benchmark_index, dataset):
    gold = {question.query.id: list(question.gold) for question in dataset.questions}
    rows = {
        "oracle": lambda query, k: gold[query.id],
        "twin": lambda query, k: gold[query.id],
        "blind": lambda query, k: ["p0"],
    }
    report = evaluate(benchmark_index, dataset, rows, baselines=["oracle"])
    twin, blind = (report.metrics[label]["recall@2"] for label in ("twin", "blind"))
    assert report.strongest["recall@2"] == "oracle"
    assert twin.p < 0.05 < twin.p_strongest == 1
    assert blind.p_strongest == report.difference("blind", "oracle")["recall@2"].p < 0.05
    lines = {line.split()[1]: line for line in str(report).splitlines() if line.startswith("| ")}
    assert "▼" in lines["blind"] and "▼" not in lines["twin"] and "▲" not in lines["twin"]
    assert latex(report).isascii()
    assert len(repr(report)) < 3000

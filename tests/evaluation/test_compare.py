import csv
import json
from xml.etree import ElementTree

import numpy as np
import pytest
import pytrec_eval
from fakes import fake_models

from mg2rag_pyg import Document, Query, cli
from mg2rag_pyg.errors import InputError
from mg2rag_pyg.evaluation import Dataset, Question, evaluate, load_dataset
from mg2rag_pyg.evaluation.readers.beir import read_qrels
from mg2rag_pyg.evaluation.tables import latex, markdown


@pytest.fixture
def dataset(benchmark_folder):
    return load_dataset(benchmark_folder)


def test_one_command_builds_the_index_and_writes_everything(benchmark_folder, tmp_path, fakes, capsys):
    out = tmp_path / "out"
    command = ["eval", str(benchmark_folder), "--index", str(tmp_path / "new"), "--out", str(out)]
    assert cli.main([*command, "--retriever", "mg2rag", "--retriever", "bm25", "--retriever", "dense"]) == 0
    printed = capsys.readouterr().out
    assert "towns, split test: 12 questions" in printed
    assert "count as missed: 1 (first: void)" in printed

    results = json.loads((out / "results.json").read_text())
    assert list(results["metrics"]) == ["dense", "mg2rag", "bm25"]
    assert results["audit"] == {
        "absent_gold": ["void"],
        "missing_query_images": [str(benchmark_folder / name) for name in ("damaged.png", "gone.png")],
        "missing_document_images": [str(benchmark_folder / "gone.png")],
        "unasked": ["blank"],
        "corpus_checked": True,
    }
    config = results["config"]
    assert config["retrievers"]["mg2rag"]["method"] == "mg2rag"
    assert {"corpus_hash", "models"} <= config["index"].keys()
    assert results["by_type"]["bridge"]["dense"]["questions"] == 8

    judge = pytrec_eval.RelevanceEvaluator(
        read_qrels(benchmark_folder / "qrels/test.tsv"), {"recall.2", "ndcg_cut.10"}
    )
    for label, ours in results["metrics"].items():
        theirs = judge.evaluate(pytrec_eval.parse_run((out / f"runs/{label}.trec").read_text().splitlines()))
        for mine, name in (("recall@2", "recall_2"), ("ndcg@10", "ndcg_cut_10")):
            assert ours[mine]["mean"] == pytest.approx(sum(scores[name] for scores in theirs.values()) / 12)
            assert ours[mine]["low"] <= ours[mine]["mean"] <= ours[mine]["high"]
    assert len(ElementTree.parse(out / "recall.svg").findall("{*}polyline")) == 3

    assert cli.main(command) == 0  # now it opens the index, and replaces its own files
    assert sorted(path.name for path in (out / "runs").iterdir()) == ["dense.trec", "mg2rag.trec"]
    assert json.loads((out / "results.json").read_text())["metrics"]["mg2rag"] == results["metrics"]["mg2rag"]


def test_passages_are_scored_on_ungrouped_hits(benchmark_index, dataset):
    report = evaluate(benchmark_index, dataset, ["bm25"], ks=[1, 10])
    run = report.runs["dense"]
    assert [hit.document_id for hit in run.chunks[0]].count("red") > 1
    assert [hit.document_id for hit in run.results[0]].count("red") == 1
    passage = report.metrics["bm25"]["passage@10"]
    assert (passage.mean, passage.count) == (1, 1)


def test_differences_are_paired(benchmark_index, dataset):
    report = evaluate(benchmark_index, dataset, {"same": "dense", "graph": "mg2rag"})
    assert (report.metrics["dense"]["recall@2"].p, report.metrics["same"]["recall@2"].p) == (None, 1)
    same = report.difference("same", "dense")["recall@2"]
    assert (same.low, same.mean, same.high) == (0, 0, 0)
    gaps = [
        a["recall@2"] - b["recall@2"]
        for a, b in zip(report.scores["graph"], report.scores["dense"], strict=True)
    ]
    assert report.difference("graph", "dense")["recall@2"].mean == pytest.approx(np.mean(gaps))
    assert np.mean(gaps) > 0
    assert report.recall_curve("graph")[1] == pytest.approx(report.metrics["graph"]["recall@2"].mean)


def test_more_retrievers_encode_nothing_more(benchmark_index, dataset):
    seen = benchmark_index.models.text.seen
    counts = []
    for retrievers in (["dense"], ["mg2rag", "paper", "hybrid"]):
        seen.clear()
        evaluate(benchmark_index, dataset, retrievers)
        counts.append(len(seen))
    assert counts[0] == counts[1] > 0


def test_text_stays_text(benchmark_index, dataset, tmp_path):
    report = evaluate(benchmark_index, dataset, {"../<i>_&": "bm25"}, out=tmp_path / "out")
    with (tmp_path / "out/per_query.csv").open(encoding="utf-8-sig") as file:
        assert next(r for r in csv.DictReader(file) if r["id"] == "formula")["question"].startswith("'=HYPER")
    records = map(json.loads, (tmp_path / "out/per_query.jsonl").read_text().splitlines())
    assert next(r for r in records if r["id"] == "formula")["question"].startswith("=HYPER")
    assert r"| \<b>\|" in markdown(report)
    assert r"\_\&" in latex(report)
    assert "../<i>_&" in [text.text for text in ElementTree.parse(tmp_path / "out/recall.svg").iter()]
    assert len(list((tmp_path / "out/runs").iterdir())) == 2


@pytest.mark.parametrize("name", ["results.json", "report.md", "runs/dense.trec"])
def test_other_files_are_never_overwritten(benchmark_index, dataset, tmp_path, name):
    out = tmp_path / "out"
    (out / "runs").mkdir(parents=True)
    (out / name).write_text("[]")
    with pytest.raises(InputError, match="not from an earlier evaluation"):
        evaluate(benchmark_index, dataset, out=out)
    (out / name).rename(out / "answers.jsonl")
    for _ in range(2):
        evaluate(benchmark_index, dataset, out=out)
    assert (out / "answers.jsonl").read_text() == "[]"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda index: index.remove("Holm"), "1 not in the index, such as 'Holm'"),
        (lambda index: index.add(Document("new", "Text.")), "1 only in the index"),
        (lambda index: index.add(Document("Holm", "Other text.", "Holm")), "1 different"),
    ],
)
def test_an_index_of_another_corpus_is_refused(benchmark_index, dataset, change, message):
    change(benchmark_index)
    with pytest.raises(InputError, match=message):
        evaluate(benchmark_index, dataset)


def test_a_changed_image_is_another_corpus(benchmark_index, benchmark_folder, dataset):
    (benchmark_folder / "blue.png").write_bytes((benchmark_folder / "red.png").read_bytes())
    with pytest.raises(InputError, match="1 different, such as 'blue'"):
        evaluate(benchmark_index, dataset)


def test_questions_alone_search_an_existing_index(benchmark_index, benchmark_folder, dataset, tmp_path):
    (benchmark_folder / "corpus.jsonl").unlink()
    assert not evaluate(benchmark_index, dataset).audit.corpus_checked
    with pytest.raises(InputError, match=r"has no corpus\.jsonl"):
        evaluate(tmp_path / "new", dataset, **fake_models())
    (benchmark_folder / "qrels/test.tsv").write_text("Holm\tholm.txt\t1\n")
    with pytest.raises(InputError, match="no gold id is in the corpus"):
        evaluate(benchmark_index, load_dataset(benchmark_folder))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--retriever", "mg2rg"], "'mg2rg' is neither a file nor a preset"),
        (["--set", "dampng=0.5"], "unknown setting 'dampng'"),
        (["--set", "damping"], "NAME=VALUE"),
        (["--retriever", "bm25", "--set", "damping=0.5"], "none of the retrievers"),
        (["-k", "0"], "each k must be"),
        (["--limit", "0"], "at least 1"),
        (["--baseline", "mine"], "'mine' is not among the rows"),
        (["--wandb-name", "x"], "need a project"),
        (["--answers", "--budget", "-1"], "budget"),
        (["--model", "x"], "add --answers"),
    ],
)
def test_mistakes_are_refused_before_indexing(benchmark_folder, tmp_path, capsys, fakes, options, message):
    assert cli.main(["eval", str(benchmark_folder), "--index", str(tmp_path / "new"), *options]) == 1
    assert message in capsys.readouterr().err
    assert not (tmp_path / "new").exists()


def test_answers_are_scored_beside_no_retrieval(benchmark_index, dataset, tmp_path):
    def generator(prompt, images):
        return "1900" if "1900" in prompt else "unknown"

    for _ in range(2):
        report = evaluate(benchmark_index, dataset, generator=generator, out=tmp_path / "out")
    assert list(report.answers) == ["dense", "mg2rag", "no-retrieval"]
    assert (report.answers["mg2rag"]["f1"], report.answers["no-retrieval"]["f1"]) == (1 / 8, 0)
    assert "no-retrieval" in (tmp_path / "out/report.md").read_text()
    assert len((tmp_path / "out/answers.jsonl").read_text().splitlines()) == 3 * 8


def test_a_set_with_no_gold_still_gets_its_runs(benchmark_index, benchmark_folder, tmp_path):
    (benchmark_folder / "qrels/test.tsv").write_text("Holm\tHolm\t0\n")
    report = evaluate(benchmark_index, load_dataset(benchmark_folder), out=tmp_path / "out")
    assert report.metrics == {"dense": {}, "mg2rag": {}}
    assert "no gold document" in (tmp_path / "out/report.md").read_text()
    assert (tmp_path / "out/runs/mg2rag.trec").read_text().startswith("Holm Q0 ")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"retriever": "bm25"}, "unknown keyword 'retriever'"),
        ({"device": "cpu"}, "already open"),
        ({"answer_options": {"budjet": 5}}, "unknown option 'budjet'"),
    ],
)
def test_unknown_keywords_are_errors(benchmark_index, dataset, options, message):
    with pytest.raises(InputError, match=message):
        evaluate(benchmark_index, dataset, **options)


def test_a_question_is_not_its_own_hit_but_a_shared_id_is_nothing(tmp_path):
    texts = {
        "1": "Cats purr. " * 90,
        "2": "Cats purr when fed.",
        "3": "Dogs bark.",
        "4": "Dogs bark at night.",
    }
    documents = [Document(id, text) for id, text in texts.items()]
    questions = [
        Question(Query(texts["1"], id="1"), {"2": 1}),
        Question(Query("Who is out at night?", id="4"), {"3": 1}),
        Question(Query(texts["3"], id="3"), {"3": 1}),
    ]
    dataset = Dataset("pets", questions, lambda: iter(documents))
    rows = {"echo": lambda query, k: [query.id, "2"][:k]}
    report = evaluate(tmp_path / "index", dataset, rows, ks=[1], progress=False, **fake_models())
    for run in report.runs.values():
        assert [[hit.document_id for hit in hits] for hits in run.results] == [["2"], ["4"], ["3"]]
    assert "not their own hit: 1 (first: 1)" in str(report)

import json
import shutil
from importlib import import_module
from pathlib import Path

import pytest

from mg2rag_pyg.evaluation import evaluate, load_dataset
from mg2rag_pyg.evaluation.corpus import prepare

EVAL = Path(__file__).parents[2] / "eval"


@pytest.fixture
def script(monkeypatch):
    monkeypatch.syspath_prepend(EVAL)
    return import_module


def test_the_bird_questions_lay_out_in_disjoint_halves(script, tmp_path):
    questions = [json.loads(line) for line in (EVAL / "birds_questions.jsonl").read_text().splitlines()]
    photos = [{"_id": id, "image": f"images/{id}.jpg"} for id in {q["photo"] for q in questions}]
    (tmp_path / "queries.jsonl").write_text("\n".join(map(json.dumps, photos)))
    script("birds_questions").lay_out(tmp_path, tmp_path / "out")
    train, test = (load_dataset(tmp_path / "out", split).questions for split in ("train", "test"))
    assert (len(train), len(test)) == (141, 150)
    assert not {id for q in train for id in q.gold} & {id for q in test for id in q.gold}
    assert not {q.query.image for q in train} & {q.query.image for q in test}
    assert all({passage.document_id for passage in q.passages} == set(q.gold) for q in train + test)


@pytest.mark.parametrize(("stage", "name"), [("chains", "2wiki"), ("pictures", "things")])
def test_tuning_runs_on_the_sets_that_have_an_index(
    script, benchmark_folder, tmp_path, fakes, capsys, monkeypatch, stage, name
):
    tune = script("tune")
    monkeypatch.setitem(tune.STAGES, stage, tune.STAGES[stage][:1])
    data = shutil.copytree(benchmark_folder, tmp_path / "data" / name)
    labels = (data / "qrels/test.tsv").read_text().splitlines(keepends=True)
    sound = [label for label in labels if not label.startswith(("damaged", "blank", "formula"))]
    (data / "qrels/train.tsv").write_text("".join(sound))
    prepare(tmp_path / "indexes" / name, load_dataset(data, "train"))
    tune.main(["--data", str(data.parent), "--indexes", str(tmp_path / "indexes"), "--stage", stage])
    printed = capsys.readouterr()
    assert printed.out.startswith(f"{name}\nstart: ") and "birds-questions: no index" in printed.err


def test_the_results_page_is_measured(script, benchmark_folder, tmp_path, fakes, monkeypatch):
    results = script("results")
    (tmp_path / "configs/retrievers").mkdir(parents=True)
    (tmp_path / "configs/retrievers/no-fusion.yaml").write_text("grounding_edges: 0")
    monkeypatch.setattr(results, "bundled", tmp_path.joinpath)
    shutil.copy(benchmark_folder / "qrels/test.tsv", benchmark_folder / "qrels/full.tsv")
    for name in ("2wiki", "hotpotqa"):
        shutil.copytree(benchmark_folder, tmp_path / "data" / name)
    (tmp_path / "extra.yaml").write_text("damping: 0.2")
    command = [str(tmp_path / "data"), str(tmp_path / "indexes"), "--out", str(tmp_path / "page.md")]
    results.main([*command, "--checkpoint", str(tmp_path / "extra.yaml")])

    first, page = ((tmp_path / name).read_text() for name in ("page.md", "page-full.md"))
    measured = json.loads((tmp_path / "indexes/results/hotpotqa-untitled/results.json").read_text())
    figure = f"{100 * measured['metrics']['mg2rag']['recall@5']['mean']:.1f}"
    assert figure in line(page, "mg2rag").split("|")[4]
    assert figure in line(first, "hotpotqa-untitled").split("|")[7]
    assert "**Regions** (`no-fusion`) help on no set" in page
    assert "| extra " in page
    assert "| extra " not in page.split("## 2wiki `full`")[1].split("## The sets")[0]
    results.main([*command, "--only"])
    assert (tmp_path / "page-full.md").read_text() == page

    shutil.rmtree(tmp_path / "indexes/hotpotqa")
    results.main([*command, "--only", "--skip-unbuilt"])
    assert "| hotpotqa  " in first and "| hotpotqa  " not in (tmp_path / "page.md").read_text()


def line(page, label):
    return next(line for line in page.splitlines() if line.startswith(f"| {label} "))


def test_kept_vectors_are_not_encoded_again(script, benchmark_folder, benchmark_index, tmp_path):
    script("results_vectors").keep_vectors(benchmark_index, tmp_path / "vectors")
    dataset, models = load_dataset(benchmark_folder), benchmark_index.models
    first = evaluate(benchmark_index, dataset)
    seen = len(models.text.seen), len(models.joint.seen)
    assert evaluate(benchmark_index, dataset).scores == first.scores
    assert (len(models.text.seen), len(models.joint.seen)) == seen


def test_verdicts_follow_the_paired_test(script):
    gains = {"a": (0.02, 0.01), "b": (-0.03, 0.001), "c": (0.04, 0.2)}
    sets = {name: {"gains": {"no-fusion": {"mean": mean, "p": p}}} for name, (mean, p) in gains.items()}
    assert (
        script("results_pages")
        .verdict("no-fusion", sets)
        .endswith("help on a (+2.0); hurt on b (-3.0); make no detectable difference on c (+4.0).")
    )

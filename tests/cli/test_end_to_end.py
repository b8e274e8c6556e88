"""The command line with the real default models."""

import io
import json
import os
import pty
import shutil
import subprocess
import sys
from importlib.resources import files

import pytest

from mg2rag_pyg.cli import main

PHOTOS = files("skimage") / "data"


def run(capsys, *argv):
    status = main(list(map(str, argv)))
    return status, *capsys.readouterr()


def test_the_demo_finds_both_hops_and_the_photos(default_models, capsys):
    status, out, _ = run(capsys, "demo")
    _, hops, cat, motorcycle, rocket = out.split("\n== ")
    assert status == 0
    assert ". STS-93" in hops and ". Eileen Collins" in hops
    assert "1. Cat" in cat and "It eats meat" in cat
    assert "1. Motorcycle" in motorcycle and "motorcycle_left.png (Motorcycle" in motorcycle
    assert ". Falcon 9" in rocket and ". SpaceX" in rocket and "[entity] SpaceX" in rocket


def test_a_folder_of_notes_and_unnamed_photos(default_models, capsys, tmp_path):
    notes, index = tmp_path / "notes", tmp_path / "index"
    notes.mkdir()
    (notes / "tides.txt").write_text("Tides are caused by the pull of the Moon on the oceans.")
    (notes / "bread.md").write_text(
        "# Bread\n\nYeast makes dough rise.\n\n## Baking\n\nBake it for forty minutes."
    )
    for number, name in enumerate(["chelsea.png", "coffee.png", "motorcycle_left.png"]):
        shutil.copy(PHOTOS / name, notes / f"IMG_{number}.png")
    assert run(capsys, "index", notes, "--out", index)[:2] == (0, f"{index}: 5 documents (5 added)\n")

    def best(*query):
        return json.loads(run(capsys, "search", index, *query, "--json")[1])["hits"][0]

    assert best("How long should a loaf stay in the oven?")["position"]["heading"] == "Baking"
    assert best("What moves the sea twice a day?")["document_id"] == "notes/tides.txt"
    assert best("a tabby cat")["document_id"] == "notes/IMG_0.png"
    assert best("--image", PHOTOS / "motorcycle_right.png")["document_id"] == "notes/IMG_2.png"


@pytest.fixture
def small(fake_defaults, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    records = [
        {"_id": "long", "text": "Rivers flood plains. " * 60, "metadata": {"year": 2020}},
        {"_id": 7, "text": "Rivers freeze.", "metadata": {"year": 2021}},
    ]
    (tmp_path / "corpus.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    (tmp_path / "queries.jsonl").write_text('{"_id": "q", "text": "rivers flood"}\n')
    assert run(capsys, "index", "corpus.jsonl", "--out", "index")[0] == 0
    return tmp_path


def test_a_run_lists_each_document_once(small, capsys):
    assert run(capsys, "search", "index", "--queries", "queries.jsonl", "--run", "run", "-k", 2)[:2] == (
        0,
        "",
    )
    lines = [line.split() for line in (small / "run").read_text().splitlines()]
    assert [line[:4] for line in lines] == [["q", "Q0", "long", "1"], ["q", "Q0", "7", "2"]]


def test_filters_and_the_page(small, capsys):
    _, out, _ = run(
        capsys, "search", "index", "rivers", "--where", "year=2021", "--json", "--html", "why.html"
    )
    assert [hit["document_id"] for hit in json.loads(out)["hits"]] == ["7"]
    assert "Rivers freeze." in (small / "why.html").read_text()


@pytest.mark.parametrize(
    ("argv", "cause"),
    [
        (["index", "absent.jsonl", "--out", "index"], "absent.jsonl"),
        (["index", "bad.jsonl", "--out", "index"], "line 2"),
        (["index", "photo.jsonl", "--out", "index"], "broken.jpg"),
        (["index", "corpus.jsonl", "--out", "index", "--config", "typo.yaml"], "unknown setting 'txet'"),
        (["index", "corpus.jsonl", "--out", "index", "--config", "other.yaml"], "other/model"),
        (["search", "index", "rivers", "--retriever", "twice.yaml"], "'damping' is set twice"),
        (["index", "empty", "--out", "index", "--prune"], "nothing is pruned"),
        (["ask", "index", "rivers", "--model", "./absent"], "no such folder"),
        (["search", "absent", "rivers"], "no such index"),
        (["search", "index", ""], "empty"),
        (["search", "index"], "empty"),
        (["search", "index", "rivers", "--device", "tpu"], "tpu"),
        (["search", "index", "rivers", "--where", "year"], "NAME=VALUE"),
        (["search", "index", "rivers", "--where", "yaer=2020"], "try 'year'"),
        (["search", "index", "rivers", "--where", "year>soon"], "a number, or a date"),
        (["ask", "index", "rivers", "--id", "absent"], "no document has the id 'absent'"),
        (["search", "index", "--queries", "queries.jsonl", "--run", "queries.jsonl"], "not overwritten"),
        (["remove", "index", "7", "absent"], "'absent'"),
    ],
)
def test_bad_input_gets_one_line_and_changes_nothing(small, capsys, argv, cause):
    (small / "bad.jsonl").write_text('{"_id": "a", "text": "fine"}\n{"_id": \n')
    (small / "photo.jsonl").write_text('{"_id": "a", "text": "fine", "images": ["broken.jpg"]}\n')
    (small / "broken.jpg").write_bytes(b"not a photo")
    (small / "typo.yaml").write_text("txet: x")
    (small / "empty").mkdir()
    (small / "twice.yaml").write_text("damping: 0.5\ncandidates: 8\ndamping: 0.7\n")
    (small / "other.yaml").write_text("text: other/model")
    before = run(capsys, "info", "index")
    status, out, err = run(capsys, *argv)
    assert (status, out) == (1, "") and cause in err.splitlines()[-1] and "Traceback" not in err
    assert run(capsys, "info", "index") == before


def test_a_terminal_gets_a_prompt_that_survives_mistakes(small, capsys, monkeypatch):
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"freeze\n@absent.jpg\nflood\n\x04")
    with os.fdopen(terminal) as stdin:
        monkeypatch.setattr(sys, "stdin", stdin)
        status, out, err = run(capsys, "search", "index", "-k", 1)
    os.close(keyboard)
    assert status == 0 and out.index("Rivers freeze.") < out.index("Rivers flood") and "mg2rag: " in err


def test_hits_print_where_the_output_is_not_unicode(small, monkeypatch):
    monkeypatch.setattr(sys, "stdout", out := io.TextIOWrapper(io.BytesIO(), "ascii", write_through=True))
    (small / "río.txt").write_text("The Río Negro is dark.", "utf-8")
    assert main(["index", "río.txt", "--out", "index"]) == main(["search", "index", "dark"]) == 0
    assert rb"R\xedo Negro" in out.buffer.getvalue()


def test_the_command_that_built_an_index_for_eval_can_be_repeated(small, capsys):
    (small / "qrels").mkdir()
    (small / "qrels" / "test.tsv").write_text("q\tlong\t1\n")
    (small / "short.yaml").write_text("chunk_tokens: 20")
    command = ["eval", ".", "--index", "new", "--config"]
    assert run(capsys, *command, "short.yaml")[0] == run(capsys, *command, "short.yaml")[0] == 0
    status, _, err = run(capsys, *command, "default")
    assert status == 1 and "chunk_tokens: 20" in err


def test_help_imports_no_heavy_library():
    code = "import sys, mg2rag_pyg.cli as c\ntry: c.main(['--help'])\nfinally: print(*sys.modules)"
    out = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"torch", "numpy", "pydantic", "PIL"} & set(out.split())

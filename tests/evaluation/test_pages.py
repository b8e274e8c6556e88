import json
import os

import pytest
from fakes import fake_models
from reportlab.pdfgen.canvas import Canvas

from mg2rag_pyg import Document, Index, Query, cli
from mg2rag_pyg.documents import Section
from mg2rag_pyg.documents.files import FileDocuments, read_documents
from mg2rag_pyg.errors import InputError
from mg2rag_pyg.evaluation import Dataset, Page, Question, evaluate, load_dataset

PORT = [
    "The ferry leaves the quay at seven each morning with the mail.",
    "The lighthouse was rebuilt in granite after the winter storm.",
    "Mooring permits cost forty crowns and last for one whole year.",
]
DECOY = ["When was the lighthouse rebuilt? When was the lighthouse rebuilt again?"]


def write_pdf(path, pages):
    canvas = Canvas(str(path))
    for text in pages:
        canvas.drawString(72, 500, text)
        canvas.showPage()
    canvas.save()


def native(question, pages, sources="['Chart']", answer="x", format="Str"):
    asked = {"doc_id": "port.pdf", "question": question, "answer": answer, "answer_format": format}
    return asked | {"evidence_pages": pages, "evidence_sources": sources}


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "set"
    (folder / "documents").mkdir(parents=True)
    write_pdf(folder / "documents/port.pdf", PORT)
    write_pdf(folder / "documents/decoy.pdf", DECOY)
    test = [
        native("When was the lighthouse rebuilt?", "[2, 2]"),
        native("Mooring permits and the ferry?", "[1, 3]", "['Chart', 'Table']", "['a', 'b']", "List"),
        native("Who is the mayor?", "[]", "[]", "Not answerable"),
    ]
    (folder / "test.json").write_text(json.dumps(test))
    (folder / "train.json").write_text(json.dumps([native("The cover?", "[0]")]))
    return folder


@pytest.fixture
def index(folder, tmp_path):
    return Index.build(
        read_documents(folder / "documents"), tmp_path / "index", progress=False, **fake_models()
    )


def test_native_files(folder):
    one, two, none = load_dataset(folder).questions
    assert (one.pages, one.gold, one.type) == (
        (Page("documents/port.pdf", 2),),
        {"documents/port.pdf": 1},
        "Chart",
    )
    assert (two.answers, two.type, none.gold, none.pages) == (("a, b",), "Several sources", {}, ())
    assert load_dataset(folder, "train").questions[0].pages[0].number == 0
    with pytest.raises(InputError, match="it has: test, train"):
        load_dataset(folder, "dev")
    (folder / "test.json").rename(folder / "samples.json")
    assert len(load_dataset(folder).questions) == 3


def test_pages_are_scored_within_the_document_and_across_all(folder, tmp_path, fakes, capsys):
    command = ["eval", folder, "--index", tmp_path / "new", "--retriever", "bm25", "--out", tmp_path / "out"]
    assert cli.main(list(map(str, command))) == 0
    assert "Corpus page@3" in capsys.readouterr().out
    found = json.loads((tmp_path / "out/results.json").read_text())["metrics"]["bm25"]
    assert [found[m]["mean"] for m in ("page@1", "page@3", "corpus_page@1", "corpus_page@3")] == [
        0.75,
        1,
        0.25,
        1,
    ]
    assert found["page@1"]["count"] == 2


def test_a_page_of_many_chunks_takes_one_rank(tmp_path):
    first = "".join(f"Tides rise and tides fall at pier {n}. " for n in range(300))
    document = Document(
        "book",
        first + "The tides are listed here.",
        sections=[Section(0, page=1), Section(len(first), page=2)],
    )
    index = Index.build([document], tmp_path / "index", progress=False, **fake_models())
    question = Question(Query("Tides rise and fall", id="q"), {"book": 1}, pages=(Page("book", 2),))
    report = evaluate(index, Dataset("tides", [question], lambda: [document]), "bm25", ks=[1, 2])
    assert [report.metrics["bm25"][m].mean for m in ("page@1", "page@2")] == [0, 1]


def test_an_outside_row_names_pages(folder, index, tmp_path):
    rows = {
        "pages": lambda query, k: ["decoy.pdf#page=1", "port.pdf#page=2"],
        "files": lambda query, k: ["port.pdf"],
    }
    report = evaluate(index, load_dataset(folder), rows, out=tmp_path / "out")
    first = report.scores["pages"][0]
    assert (first["page@1"], first["corpus_page@1"], first["corpus_page@3"]) == (1, 0, 1)
    assert "granite" in report.runs["pages"].pages_within[0][0].text
    assert report.metrics["files"]["recall@1"].mean == 1 and "page@1" not in report.metrics["files"]


@pytest.mark.parametrize("cell", ["2;3", "2-3", '"[2, 3]"'])
def test_own_questions_alone_find_their_files_in_an_index(index, tmp_path, cell):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/queries.csv").write_text(
        f"Question,Document,Pages\nlighthouse permits,port.pdf,{cell}\n"
    )
    assert evaluate(index, load_dataset(tmp_path / "mine"), "bm25").metrics["bm25"]["page@1"].mean == 0.5


@pytest.mark.parametrize(
    ("record", "message"),
    [({"pages": [0]}, "count from 1"), ({"pages": "iv"}, "'iv' is not a page"), ({}, "needs `pages`")],
)
def test_bad_pages_are_named(tmp_path, record, message):
    (tmp_path / "queries.jsonl").write_text(json.dumps({"text": "Why?", "document": "a.pdf"} | record))
    with pytest.raises(InputError, match=f"line 1: .*{message}"):
        load_dataset(tmp_path)


def test_an_index_is_checked_without_reading_untouched_files(folder, index, monkeypatch):
    dataset, files = load_dataset(folder), folder / "documents"
    with monkeypatch.context() as patch:
        patch.setattr(FileDocuments, "__next__", lambda _: pytest.fail("a file was read"))
        assert evaluate(index, dataset).audit.corpus_checked
    os.utime(files / "port.pdf")
    (files / "damaged.pdf").write_text("not a PDF")
    evaluate(index, dataset)
    write_pdf(files / "port.pdf", PORT[::-1])
    (files / "decoy.pdf").rename(files / "new.pdf")
    with pytest.raises(InputError, match=r"not in the index.*new\.pdf.*only in.*decoy.*different.*port\.pdf"):
        evaluate(index, dataset)

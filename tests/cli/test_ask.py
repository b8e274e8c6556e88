import json
from functools import partial

import pytest
from fakes import fake_models, picture
from sample_hits import film_index

from mg2rag_pyg import Index, cli


@pytest.fixture
def ask(tmp_path, monkeypatch):
    index = film_index(tmp_path)
    monkeypatch.setattr(Index, "open", partial(Index.open, **fake_models()))
    return lambda *options: cli.main(
        ["ask", str(index.path), "Where was Mira Kovac born?", *map(str, options)]
    )


def test_it_prints_the_answer_and_writes_the_page(ask, tmp_path, capsys):
    assert ask("-k", 2, "--model", "google/flan-t5-small", "--html", tmp_path / "why.html") == 0
    reply, evidence = capsys.readouterr().out.split("\n\n", 1)
    assert reply == "Zagreb"
    assert "2 of 2 passages" in evidence
    assert "<mark>Mira Kovac was born in Zagreb.</mark>" in (tmp_path / "why.html").read_text("utf-8")


def test_json_with_the_default_model_and_a_photo(ask, tmp_path, capsys):
    picture("red").save(photo := tmp_path / "photo.png")
    assert ask("--image", photo, "--max-images", 1, "--max-tokens", 4, "--no-chains", "--json") == 0
    record = json.loads(capsys.readouterr().out)
    assert record["answer"] and record["images"] == [str(photo)]
    assert all(hit["text"] in record["prompt"] and not hit["chain"] for hit in record["passages"])


def test_a_server_option_without_a_server_is_refused(ask, capsys):
    assert ask("--timeout", 5) == 1
    assert "--server" in capsys.readouterr().err


def test_options_are_checked_before_the_index_is_opened(tmp_path, capsys):
    assert cli.main(["ask", str(tmp_path / "absent"), "Why?", "--budget", "-1"]) == 1
    assert "budget" in capsys.readouterr().err


def test_nothing_found_loads_no_model(tmp_path, monkeypatch, capsys):
    index = film_index(tmp_path)
    monkeypatch.setattr(Index, "open", lambda *_, **__: index)
    monkeypatch.setattr("mg2rag_pyg.generation.generator._load_local", lambda *_: pytest.fail("loaded"))
    page = tmp_path / "why.html"
    assert cli.main(["ask", str(index.path), "Qwerty?", "--retriever", "bm25", "--html", str(page)]) == 0
    assert capsys.readouterr().out.startswith("Nothing was found")
    assert "Nothing was found" in page.read_text("utf-8")

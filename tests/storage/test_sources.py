"""Files as the owners of documents. Each test runs through the command, an iterator and a list."""

import json
import pickle
import shutil
from dataclasses import asdict, replace
from itertools import islice
from pathlib import Path

import pytest
from corpus import build, contents

from mg2rag_pyg import Document, Index, cli
from mg2rag_pyg.documents import Link
from mg2rag_pyg.documents.files import read_documents
from mg2rag_pyg.errors import InputError
from mg2rag_pyg.storage.naming import Names


@pytest.fixture(autouse=True)
def _in_tmp_path(tmp_path, monkeypatch, fake_defaults):
    monkeypatch.chdir(tmp_path)


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)
    return name


def texts():
    rows = Index.open("index").searcher.snapshot.rows
    return dict(zip(rows["id"].to_pylist(), rows["text"].to_pylist(), strict=True))


def forget_origins():
    """As in format 1, which has none for records with ids."""
    manifest = Path("index/mg2rag.json")
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"origins": {}}))


@pytest.fixture(params=["command", "iterator", "list"])
def index(request, capsys):
    """Indexes sources, and returns each document's text by id."""

    def run(*sources, prefix_ids=False, **options):
        if request.param == "command":
            flags = [f"--{name}" for name in options] + ["--prefix-ids"] * prefix_ids
            if cli.main(["index", *sources, "--out", "index", *flags]):
                raise InputError(capsys.readouterr().err)
        else:
            documents = read_documents(sources, prefix_ids=prefix_ids, on_skip=print)
            Index.build(list(documents) if request.param == "list" else documents, "index", **options)
        return texts()

    run.way = request.param
    return run


def test_another_files_ids_are_taken_only_on_request(index):
    customers = index(write("shop/customers.csv", "id,text\n1,Ann\n2,Bob\n3,Cy"))
    products = write("shop/products.csv", "id,text\n1,Tea\n2,Jam")
    with pytest.raises(InputError, match=r"products\.csv would .*customers\.csv.*--replace.*--prefix-ids"):
        index(products)
    Path("shop/customers.csv").unlink()
    with pytest.raises(InputError, match="--replace"):
        index("shop")
    assert texts() == customers
    assert index(products, replace=True) == {"1": "Tea", "2": "Jam", "3": "Cy"}
    assert Index.open("index").add(Document("1", "Mine")).replaced == 1


def test_prefixed_ids_keep_both_files(index):
    write("shop/a.csv", "id,text\n1,Ann")
    write("shop/b.csv", "id,text\n1,Tea")
    with pytest.raises(InputError, match="--prefix-ids"):
        index("shop")
    index("shop/a.csv")
    assert index("shop", prefix_ids=True) == {"shop/a.csv#1": "Ann", "shop/b.csv#1": "Tea"}


def test_a_record_may_move_between_files_of_one_run(index):
    index(write("d/open.csv", "id,text\n1,Open\n2,Open"), write("d/done.csv", "id,text\n3,Done"))
    write("d/open.csv", "id,text\n2,Open")
    write("d/done.csv", "id,text\n3,Done\n1,Done")
    assert index("d") == {"1": "Done", "2": "Open", "3": "Done"}


@pytest.mark.parametrize("origins", ["recorded", "unknown"])
def test_a_table_is_the_truth_about_its_rows(index, origins):
    write("d/other.csv", "id,text\n9,Other")
    write("d/sub/stock.csv", "id,text\n1,Tea\n2,Jam")
    index("d")
    if origins == "unknown":
        forget_origins()
    assert index(write("d/sub/stock.csv", "id,text\n2,Plum jam")) == {"2": "Plum jam", "9": "Other"}


def test_an_inserted_row_alone_reaches_the_models(index, fake_defaults):
    rows = [f"Item{n} costs {n}." for n in range(20)]
    index(write("d/prices.csv", "\n".join(["text,shop", *(f"{row},x" for row in rows)])))
    fake_defaults["text"].seen.clear()
    rows = ["Honey costs 5.", *rows[:-3]]
    found = index(write("d/prices.csv", "\n".join(["text,shop", *(f"{row},x" for row in rows)])))
    assert sorted(found.values()) == sorted(rows)
    assert all("Honey" in seen for seen in fake_defaults["text"].seen)
    assert contents(Path("index")) == contents(Index.build(read_documents("d"), "fresh").path)


@pytest.mark.parametrize("order", [("d", "d/sub/a.md", "d/sub"), ("d/sub/t.csv", "d/sub", "d")])
def test_a_file_is_one_document_however_it_is_reached(index, order):
    write("d/sub/a.md", "Old.")
    write("d/sub/t.csv", "text\nRow")
    index(order[0])
    write("d/sub/a.md", "New.")
    assert sorted(index(order[1]).values()) == ["New.", "Row"]
    ids = list(texts())
    assert list(index(order[2])) == list(index(*order)) == list(index("d", prune=True)) == ids


def test_links_follow_the_names_in_the_index():
    names = Names({"d/sub/a.md": "/x/d/sub/a.md", "sub/c.md": "/x/d/sub/c.md"})
    links = [Link("sub/b.md", 1), Link("sub/c.md", 2)]
    read = Document("sub/a.md", "Text.", source="sub/a.md", origin="/x/d/sub/a.md", links=links)
    renamed = names.rename(read)
    assert (renamed.id, renamed.outlinks) == ("d/sub/a.md", [Link("d/sub/b.md", 1), Link("sub/c.md", 2)])


@pytest.mark.parametrize(("name", "text"), [("README.md", "{}"), ("rows.csv", "text\n{}")])
def test_a_file_replaces_a_namesake_only_if_that_has_moved(index, name, text):
    index(write(f"a/docs/{name}", text.format("First")))
    with pytest.raises(InputError, match=f"b/docs/{name} would replace .*a/docs/{name}"):
        index(write(f"b/docs/{name}", text.format("Second")), prune=True)
    Path("a").rename("moved")
    assert list(index(write(f"moved/docs/{name}", text.format("Moved"))).values()) == ["Moved"]
    assert list(index("b/docs", replace=True).values()) == ["Second"]


def test_namesake_tables_keep_their_own_rows(index):
    index(write("a/data/rows.csv", "id,text\n1,One\n2,Two"))
    index(write("b/data/rows.csv", "id,text\n3,Three\n4,Four"))
    assert list(index(write("a/data/rows.csv", "id,text\n1,One"))) == ["1", "3", "4"]
    assert list(index(write("b/data/rows.csv", "id,text\n4,Four"), prune=True)) == ["1", "4"]


def test_prune_touches_only_what_was_named_and_read(index, recwarn):
    for name in ("d/kept.txt", "d/gone.txt", "d/bad.txt", "d/.plan.txt", "nas/a.txt", "other/d/b.txt"):
        write(name, "Words.")
    index("d", "d/.plan.txt", "nas", "other/d")
    Index.open("index").add(Document("mine", "Words."))
    for name in ("d/gone.txt", "nas/a.txt", "other/d/b.txt"):
        Path(name).unlink()
    Path("d/bad.txt").write_bytes(b"\0")
    left = ["d/.plan.txt", "d/b.txt", "d/bad.txt", "d/kept.txt", "mine", "nas/a.txt"]
    assert list(index("d", "nas", prune=True)) == left
    with pytest.raises(InputError, match="nothing is pruned"):
        index("nas", prune=True)
    assert list(texts()) == left


@pytest.mark.parametrize("change", ["moved", "origins unknown"])
def test_prune_knows_a_folder_by_its_name(index, change):
    write("a/d/kept.txt", "Words.")
    write("a/d/gone.csv", "id,text\n1,Words")
    index("a/d")
    Path("a/d/gone.csv").unlink()
    Path("a").rename("b") if change == "moved" else forget_origins()
    assert list(index("b/d" if change == "moved" else "a/d", prune=True)) == ["d/kept.txt"]


@pytest.mark.parametrize(("name", "full", "empty"), [("a.md", "Secret.", "\n"), ("a.csv", "text\nX", "text")])
def test_an_emptied_file_loses_its_text(index, name, full, empty):
    write("d/other.txt", "Other.")
    for source in ("d",) if index.way == "list" else ("d", f"d/{name}"):
        write(f"d/{name}", full)
        assert len(index("d")) == 2
        write(f"d/{name}", empty)
        assert list(index(source)) == ["d/other.txt"]
    with pytest.raises(InputError, match="holds no"):
        index(f"d/{name}")


def test_part_of_a_file_removes_none_of_it():
    documents = list(read_documents(write("d/t.csv", "id,text\n1,One\n2,Two\n3,Three")))
    index = Index.build(documents[:2], "index")
    for part in (documents[2:], documents[0], islice(read_documents("d"), 1)):
        assert not index.add(part).removed
    assert not index.add(islice(read_documents("d"), 1), prune=True).removed
    index.add(replace(document, id=f"copy{document.id}") for document in documents)
    assert len(index) == 6
    assert pickle.loads(pickle.dumps(documents)) == documents and json.dumps(asdict(documents[0]))


def test_own_documents_and_files_do_not_remove_each_other():
    index = Index.build(read_documents(write("d/a.md", "Words.")), "index")
    index.add([Document("note", "On it.", source="d/a.md"), Document("old", "Old.")])
    assert not index.add(read_documents("d")).removed
    index.add(Document("new", "New."), prune=True)
    assert index.ids == ["d/a.md", "new", "note"]
    with pytest.raises(InputError, match="nothing is pruned"):
        index.add([], prune=True)
    assert index.add([], prune=lambda source: source == "d/a.md").removed == 2


@pytest.mark.parametrize("name", ["d/sub/t.csv", "./x/d/sub/t.csv", "d/sub/", "x/d/sub/"])
def test_remove_takes_a_file_or_a_folder(name):
    write("x/d/sub/t.csv", "id,text\n1,One\n2,Two")
    write("x/d/a.txt", "Kept.")
    index = build(read_documents("x/d"), "index")
    with pytest.raises(InputError, match="must end in /"):
        index.remove("x/d")
    shutil.rmtree("x/d/sub")
    assert cli.main(["remove", "index", name]) == 0
    assert list(texts()) == ["d/a.txt"] and "t.csv" not in Path("index/mg2rag.json").read_text()

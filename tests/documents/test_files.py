import gzip
import os

import pytest

from mg2rag_pyg.documents import limits
from mg2rag_pyg.documents.files import read_documents
from mg2rag_pyg.errors import InputError


def scan(*sources):
    """({id: document}, {source: why it was skipped})"""
    skipped = {}
    return {d.id: d for d in read_documents(sources, on_skip=skipped.__setitem__)}, skipped


def test_ids_survive_a_move_and_another_working_directory(write, tmp_path, monkeypatch):
    for name in ("a/README.md", "a/sub/Ko\u0308ln.TXT", "b/README.md"):
        write(name, name)
    assert list(scan(tmp_path / "a", tmp_path / "b")[0]) == ["a/README.md", "a/sub/Köln.TXT", "b/README.md"]
    before = scan(tmp_path / "a")
    monkeypatch.chdir((tmp_path / "a").rename(tmp_path / "b" / "a"))
    assert scan(".") == scan("../a/") == scan(".", "README.md") == before


def test_two_folders_of_one_name_do_not_overwrite_each_other(write):
    one, two = write("a/docs/x.md", "One."), write("b/docs/x.md", "Two.")
    with pytest.raises(InputError, match=r"a/docs/x\.md and .*b/docs/x\.md; rename"):
        scan(one.parent, two.parent)


def test_bad_files_in_a_folder_are_listed(write, tmp_path, png):
    write("d/good.txt", "Fine.")
    write("d/half.jsonl", '{"_id": "a", "text": "x"}\n{')
    write("d/cut.png", png()[:60])
    write("d/sheet.xls", "x")
    write("d/latin.txt", "Zoë in Köln\n".encode() + b"caf\xe9")
    os.mkfifo(tmp_path / "d/pipe.txt")
    documents, skipped = scan(tmp_path / "d")
    assert list(documents) == ["d/good.txt"]
    assert set(skipped) == {"d/half.jsonl", "d/cut.png", "d/sheet.xls", "d/latin.txt", "d/pipe.txt"}
    assert skipped["d/latin.txt"].startswith("line 2: not UTF-8")
    with pytest.warns(UserWarning, match="skipped d/"):
        list(read_documents(tmp_path / "d"))
    with pytest.raises(InputError, match=r"pipe\.txt"):
        list(read_documents(tmp_path / "d", strict=True))
    with pytest.raises(InputError, match=r"sheet\.xls: unsupported"):
        scan(tmp_path / "d/sheet.xls")
    with pytest.raises(InputError, match="gone: no such"):
        read_documents([tmp_path / "d", tmp_path / "gone"])


def test_a_bad_linked_image_costs_only_itself(write, tmp_path, png):
    write("d/cut.png", png()[:60])
    write("d/a.md", "Text. ![](cut.png)")
    write("d/r.jsonl", '{"_id": "r", "text": "x", "images": ["gone.png"]}')
    documents, skipped = scan(tmp_path / "d")
    assert {name: d.images for name, d in documents.items()} == {"d/a.md": (), "r": ()}
    assert "cut.png" in skipped.pop("d/a.md#figure")
    assert "gone.png" in skipped.pop("d/r.jsonl#figure")
    assert not skipped


def test_loose_images_are_documents_unless_linked(write, tmp_path, png):
    linked = write("d/a b.png", png())
    write("d/red_fox-cub.PNG", png())
    write("d/z/page.md", "Text. ![](../a%20b.png)")
    documents, _ = scan(tmp_path / "d")
    assert [d.title for d in documents.values()] == ["page", "red fox cub"]
    assert documents["d/z/page.md"].figures[0].image == linked


def test_hidden_files_indexes_and_queries_are_not_documents(write, tmp_path, png):
    for name in (
        ".git/a.txt",
        ".a.txt",
        "~$a.docx",
        "my.index/mg2rag.json",
        "my.index/a.txt",
        "qrels/test.tsv",
    ):
        write(f"d/{name}", "x")
    write("d/corpus.jsonl", '{"_id": "a", "text": "x"}')
    write("d/queries.jsonl", '{"_id": "q", "image": "photos/q.png"}')
    write("d/photos/q.png", png())
    documents, skipped = scan(tmp_path / "d")
    assert (list(documents), skipped) == (["a"], {})
    with pytest.raises(InputError, match="is an index"):
        scan(tmp_path / "d/my.index")


def test_nothing_outside_the_folder_is_read(write, tmp_path, png):
    outside = write("other/p.png", png())
    write(
        "d/a.md",
        f"Text.\n\n![](../other/p.png) ![]({outside}) ![](link.png) ![](https://example.invalid/p.png)",
    )
    for name, target in {"link.png": outside, "out": outside.parent, "loop": ".", "same.md": "a.md"}.items():
        (tmp_path / "d" / name).symlink_to(target)
    documents, skipped = scan(tmp_path / "d")
    assert {name: d.images for name, d in documents.items()} == {"d/a.md": ()}
    assert set(skipped) == {"d/link.png", "d/out/", "d/a.md#figure"}
    assert all("outside the source folder" in reason for reason in skipped.values())


def test_reading_is_lazy(write):
    write("d/a.txt", "One.")
    later = write("d/b.txt", "Old.")
    documents = read_documents(later.parent)
    next(documents)
    later.write_text("New.")
    assert next(documents).text == "New."


def test_deep_folders_are_reported(write, tmp_path):
    write("d/" + "a/" * (limits.MAX_NESTING + 1) + "x.txt", "x")
    assert "levels of folders" in str(scan(tmp_path / "d")[1])


@pytest.mark.parametrize(
    "name", ["a.txt", "a.md", "a.html", "a.pdf", "a.docx", "a.png", "a.json", "a.jsonl", "a.csv"]
)
def test_huge_files_are_refused(write, name):
    os.truncate(path := write(name, ""), 2**33)
    with pytest.raises(InputError, match="limit"):
        scan(path)


LIMITS = {
    "deep.json": lambda: "[" * 100_000,
    "deep.jsonl": lambda: '{"_id": 1, "a": ' + "[" * 100 + "]" * 100 + "}",
    "deep.html": lambda: "<div>" * 5000 + "x",
    "deep.md": lambda: ">" * 500 + " x",
    "wide.html": lambda: "<br>" * (limits.MAX_ELEMENTS + 1),
    "spans.html": lambda: "<table><tr>" + "<td colspan=200>x" * 6000,
    "zeros.txt.gz": lambda: gzip.compress(b"\n" * 2**20) * 40,
    "zeros.jsonl.gz": lambda: gzip.compress(b"\n" * 2**20) * 40,
}


@pytest.mark.parametrize("name", LIMITS)
def test_limits(write, name):
    with pytest.raises(InputError, match=rf"{name}.* limit"):
        scan(write(name, LIMITS[name]()))

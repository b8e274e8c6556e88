import pytest

from mg2rag_pyg.documents.files import read_documents

FILES = ["top.md", "a/Main Valve.md", "a/page.html", "a/guide/index.md", "b/deep/Boiler.md"]


@pytest.fixture
def linking(write):
    """The document of `d/a/<name>`, read as part of a folder."""

    def linking(name, content):
        for other in FILES:
            write(f"d/{other}", "Text.")
        folder = write(f"d/a/{name}", content).parents[1]
        return next(d for d in read_documents(folder, strict=True) if d.id == f"d/a/{name}")

    return linking


@pytest.mark.parametrize(
    ("written", "target"),
    [
        ("[x](../top.md#part)", "top.md"),
        ("[x](/top.md?raw=1)", "top.md"),
        ("[x](../top.html)", "top.md"),
        ("[x](Main%20Valve.md)", "a/Main Valve.md"),
        ("[x][1]\n\n[1]: <./Main Valve.md>", "a/Main Valve.md"),
        ("[x](guide/)", "a/guide/index.md"),
        ("[x](later.md)", "a/later.md"),
        ("| A | B |\n|-|-|\n| [x](page.html) | 1 |", "a/page.html"),
        ("[[Main Valve]]", "a/Main Valve.md"),
        ("[[boiler#Care|x]]", "b/deep/Boiler.md"),
        ("![[deep/Boiler.md]]", "b/deep/Boiler.md"),
        ("[[Not yet]]", "a/Not yet.md"),
        ("[x](https://example.invalid/top.md) [y](mailto:a@b.c) [z](#here) [me](note.md)", None),
        ("[x](../../outside.md) `[[Boiler]]` [[1, 2]]", None),
    ],
)
def test_markdown_links(linking, written, target):
    assert [link.target for link in linking("note.md", written).outlinks] == [f"d/{target}"] * bool(target)


def test_a_link_starts_from_its_paragraph_and_menus_give_none(linking):
    page = '<nav><a href="page.html">Menu</a></nav><p>First.<p>See <a href="../top.md">the top</a>.'
    document = linking("x.html", page)
    (link,) = document.outlinks
    assert (link.target, document.text[link.offset :]) == ("d/top.md", "See the top.")


def test_a_wiki_note_reads_as_it_is_shown(linking, write, png):
    picture = write("d/files/the plan.png", png())
    document = linking("note.md", "---\naliases: [P7]\n---\nSee [[Boiler|the <b> note]]. ![[the plan.png]]")
    assert (document.text, document.aliases) == ("See the <b> note.", ("P7",))
    assert [figure.image for figure in document.figures] == [picture]

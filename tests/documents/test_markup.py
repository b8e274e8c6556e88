"""Plain text, Markdown, HTML and DOCX."""

import base64
import io
import zipfile

import docx
import pytest

from mg2rag_pyg.documents import limits
from mg2rag_pyg.errors import InputError

MARKDOWN = """---
Title: Rivers
date: 2020-01-02
---
# Rhine

It passes **Köln** and
[Bonn](https://example.invalid).

## Bridges

- Old
- New

| Name | Built |
|---|---|
| Deutz | 1948 |

## To do
# Elbe

```
# not a heading
```
"""


def test_markdown(read, outline):
    document = read("a.md", MARKDOWN)
    assert (document.title, document.metadata) == ("Rivers", {"date": "2020-01-02"})
    assert outline(document) == [
        ("Rhine", None, "It passes Köln and Bonn."),
        ("Rhine > Bridges", None, "Old\n\nNew\n\nName: Deutz; Built: 1948"),
        ("Rhine > To do", None, "To do"),
        ("Elbe", None, "# not a heading"),
    ]


@pytest.mark.parametrize("name", ["a.md", "a.txt", "a.html"])
def test_windows_and_mac_files_read_alike(read, name):
    saved = "\ufeff" + MARKDOWN.replace("\n", "\r\n").replace("ö", "o\u0308") + "\r\n"
    assert read(name, saved) == read(name, MARKDOWN)


def test_figures_stay_in_their_section(read, write, png):
    a, b = write("a.png", png()), write("b.png", png("blue", (8, 8)))
    document = read(
        "x.md", "# T\n\n## One\n\nFirst.\n\n![](a.png)\n\n## Two\n\n![A blue tile][b]\n\n[b]: b.png"
    )
    assert (document.title, document.text) == ("T", "First.\n\nA blue tile")
    assert [figure.image for figure in document.figures] == [a, b]
    assert document.figures[0].offset < document.sections[1].start <= document.figures[1].offset


@pytest.mark.parametrize(("fields", "message"), [("a: [", "not valid YAML"), ("a: &x [1]\nb: *x", "alias")])
def test_bad_front_matter(read, fields, message):
    with pytest.raises(InputError, match=message):
        read("a.md", f"---\n{fields}\n---\nText.")


def test_plain_text(read, outline):
    document = read("a.txt", "Rivers\n======\n\nTwo of\nthem:\n- Rhine\n- Elbe\n\nRhine\n-----\nLong.")
    assert document.title == "Rivers"
    assert outline(document) == [("", None, "Two of\nthem:\n\n- Rhine\n\n- Elbe"), ("Rhine", None, "Long.")]
    assert read("field_notes.txt", "Text.").title == "field notes"


def test_html_keeps_the_content_only(read, write, png, outline):
    write("icon.png", png(size=(16, 16)))
    document = read(
        "a.html",
        f"""<title>Rhine | Atlas</title><style>p {{}}</style><script>track()</script>
        <div><a href="/"><img src="logo.png">Atlas home</a></div><nav>Menu</nav>
        <h1>Rhine<a href="#r">¶</a></h1><p>A <b>lo</b>ng&nbsp;river<!-- no --><br>in Europe.
        <img src="icon.png">
        <p hidden>Draft<div id="navigation"><h2>Navigation</h2>Barges use it.</div>
        <img src="data:image/png;base64,{base64.b64encode(png()).decode()}">
        <div class="breadcrumbs"><a href="/">Up</a></div><footer>© Atlas</footer></body></html><p>Late.""",
    )
    assert document.title == "Rhine"
    assert outline(document) == [
        ("", None, "A long river in Europe."),
        ("Navigation", None, "Barges use it.\n\nLate."),
    ]
    assert [figure.image for figure in document.figures] == [png()]


@pytest.mark.parametrize(
    ("table", "text"),
    [
        (
            "<tr><th>River<th>Town<tr><td rowspan=2>Rhine<td>Bonn<tr><td>Basel",
            "River: Rhine; Town: Bonn\n\nRiver: Rhine; Town: Basel",
        ),
        ("<tr><th colspan=2>Rhine<tr><th>Length<td>1,233 km", "Rhine\n\nLength | 1,233 km"),
        ("<tr><td><p>Left.<p>More.<td><table><tr><td>a<td>b</table>", "Left.\n\nMore.\n\na | b"),
    ],
)
def test_html_tables(read, table, text):
    assert read("a.html", f"<table>{table}</table>").text == text


def test_html_encodings(read):
    assert read("a.html", '<meta charset="windows-1251"><p>Волга'.encode("cp1251")).text == "Волга"
    assert read("a.html", "<p>Волга").text == "Волга"
    with pytest.raises(InputError, match="not UTF-8"):
        read("a.html", "<p>Волга".encode("cp1251"))


def word_file(png):
    word, data = docx.Document(), io.BytesIO()
    word.sections[0].header.paragraphs[0].text = "Confidential"
    word.add_heading("Rivers", 0)
    word.add_heading("Rhine", 1)
    word.add_paragraph("It passes Köln <b>.")
    word.add_picture(io.BytesIO(png()))
    word.add_heading("Bridges", 2)
    word.add_paragraph("Old", "List Bullet")
    cells = [cell for row in word.add_table(2, 2).rows for cell in row.cells]
    for number, text in enumerate(["Name", "Built", "Deutz", "1948"]):
        cells[number].paragraphs[0].add_run(text).bold = number < 2
    word.save(data)
    return data


def test_docx(read, png, outline):
    document = read("a.docx", word_file(png).getvalue())
    assert document.title == "Rivers"
    assert outline(document) == [
        ("Rhine", None, "It passes Köln <b>."),
        ("Rhine > Bridges", None, "Old\n\nName: Deutz; Built: 1948"),
    ]
    (figure,) = document.figures
    assert figure.image == png()
    assert figure.offset < document.sections[1].start


def test_bad_docx(read, png):
    data = word_file(png)
    with pytest.raises(InputError, match="not a readable DOCX"):
        read("a.docx", data.getvalue()[:-50])
    with zipfile.ZipFile(data, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("word/big.xml", b" " * limits.MAX_TEXT_BYTES)
    with pytest.raises(InputError, match="bytes of XML is over the limit"):
        read("a.docx", data.getvalue())


@pytest.mark.parametrize(
    ("name", "content", "text"),
    [
        ("a.md", "Set the <title> tag.\n\nThen save.", "Set the <title> tag.\n\nThen save."),
        ("a.html", "<title>T</title><article>No body tag.</article>", "No body tag."),
        ("a.xhtml", '<?xml version="1.0"?><html><script src="a.js"/><body>Text.</body></html>', "Text."),
    ],
)
def test_loose_markup_loses_no_text(read, name, content, text):
    assert read(name, content).text == text

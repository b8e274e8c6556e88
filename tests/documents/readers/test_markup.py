"""Plain text, Markdown, HTML and DOCX."""

import base64
import io

import docx
import pytest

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
    assert read("a.html", '<meta charset="utf-8"><p>Café'.encode("cp1252")).text == "Café"


@pytest.mark.parametrize("name", ["a.txt", "a.md", "a.html", "a.csv"])
@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Zoë’s café takes £5 or 6 €", "cp1252"),
        ("Волга впадает в Каспийское море", "cp1251"),
        ("Łódź leży w środkowej Polsce", "cp1250"),
        ("Příliš žluťoučký kůň", "cp1250"),
        ("Gemi her sabah limandan ayrılır ve akşam döner", "cp1254"),
        ("Laivas išplaukia iš uosto kiekvieną rytą ir grįžta", "cp1257"),
        ("הספינה יוצאת מהנמל בכל בוקר", "cp1255"),
        ("渡輪每天早上七點離開港口。", "big5"),
        *((text, "cp1252") for text in ("Hélène", "naïve", "È già così", "Größe: 5 µm", "5 m³ at 20 °C")),
        ("東京は日本の首都です。", "cp932"),
        *(("Zoë in 東京", encoding) for encoding in ("utf-16", "utf-16-le", "utf-32")),
    ],
)
def test_what_windows_saves(read, name, text, encoding):
    content = f"id,text\r\n1,{text}\r\n" if name == "a.csv" else text + "\r\n"
    assert read(name, content.encode(encoding)).text == text


def test_a_few_russian_words_among_many_english_ones(read):
    assert read("a.txt", ("plain words here\n" * 300 + "Иван Петров").encode("cp1251")).text.endswith(
        "Петров"
    )


def test_a_stray_byte_does_not_garble_utf8(read):
    with pytest.raises(InputError, match="line 2: not UTF-8"):
        read("a.txt", "Zoë in Köln\n".encode() + b"caf\xe9")


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        (
            "10<sup>-6</sup> m<sup>2</sup> H<sub>2</sub>O 101<sub>2</sub> 2<sup>nd</sup>",
            "10^-6 m^2 H2O 101_2 2nd",
        ),
        (
            "Pay <s>8</s>9, not <span style='text-decoration: line-through'>7</span>.",
            "Pay ~~8~~ 9, not ~~7~~.",
        ),
        ("<math><mfrac><mn>1</mn><mn>2</mn></mfrac></math>cup", "1/2 cup"),
        ("<input type=checkbox checked>Coal <input value=Ines><input type=hidden value=x>", "☒ Coal Ines"),
        (
            "<style>.sale .a, i::after {text-decoration: line-through} .c3 {vertical-align: super}</style>"
            "<p class=sale><i class=a>12</i>15</p><i class=a>10</i><span class=c3>6</span>",
            "~~12~~ 15\n\n10^6",
        ),
        ("<span class='red line-through'>3</span>4 <span class=strike>5</span>", "~~3~~ 4 5"),
        ("10<sup>n+1</sup> 10<sup>6</sup>5", "10^(n+1) 10^6 5"),
        ("<math><mroot><mn>8</mn><mn>3</mn></mroot></math><span class=katex-html>38</span>", "8^(1/3)"),
        ("<span role=checkbox aria-checked=true></span>Coal", "☒ Coal"),
        (
            "<dl><dt>Fees<dd hidden>None.</dl><p>Dogs?<p style='display:none'>Yes.",
            "Fees\n\nNone.\n\nDogs?\n\nYes.",
        ),
        (
            "<main><nav role=tablist><a href=#w>Windows</a></nav><p>Then:<p id=w hidden>Run it.</main>",
            "Windows\n\nThen:\n\nRun it.",
        ),
        ("<select><option>Oban<option selected>Wick</select>", "Wick"),
        ("<button aria-controls=a>Fees</button><div id=a hidden>None.</div><p hidden>x", "Fees\n\nNone."),
        ("<div class='tab-pane' style='display:none'>On Linux.</div>", "On Linux."),
        ("<main><header>By Ines</header><pre>ls</pre><button>Copy</button></main>", "By Ines\n\nls"),
        ("<table><tr><td>Ship<td>Port<td>Crew<tr><td>Tern<td><td>4</table>", "Port\n\nShip: Tern; Crew: 4"),
    ],
)
def test_html_keeps_its_meaning(read, markup, text):
    assert read("a.html", markup).text == text


def test_a_heading_in_mid_note_is_no_title(read):
    assert read("Boiler.md", "It is old.\n\n## Care\n\nYearly.").title == "Boiler"
    assert read("b.md", "Home\n\n# Boiler\n\nYearly.").title == "Boiler"
    assert read("Boiler.md", "It is old.\n\n# Care\n\nYearly.").title == "Boiler"
    assert read("Boiler.md", "## Care\n\nYearly.\n\n## Parts\n\nFew.").title == "Boiler"


def test_the_first_of_several_chapters_keeps_its_heading(read, outline):
    document = read("a.md", "# Care\n\nYearly.\n\n# Parts\n\nFew.")
    assert outline(document) == [("Care", None, "Yearly."), ("Parts", None, "Few.")]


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
    assert document.text.startswith("Confidential")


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


@pytest.mark.parametrize(
    ("name", "content", "items"),
    [
        ("a.md", "3. Open\n4. **Shut** it\n\nThen:\n\n- Wait", ["3. Open", "4. Shut it", "Then:", "Wait"]),
        ("a.md", "1. Open\n\n   Slowly\n\n1. Shut\n   1. Lock", ["1. Open", "Slowly", "2. Shut", "1. Lock"]),
        ("a.html", "<ol type=a start=x><li>Open<li hidden>Old<li><p>Shut</ol>", ["a. Open", "b. Shut"]),
        ("a.html", "<ol reversed><li>Open<li><img> Shut</ol>", ["2. Open", "1. Shut"]),
        ("a.html", "<ol type=I><li value=9>Open<li>Shut</ol>", ["IX. Open", "X. Shut"]),
    ],
)
def test_a_numbered_list_keeps_its_numbers(read, name, content, items):
    assert read(name, content).text.split("\n\n") == items

"""DOCX, PPTX and XLSX."""

import datetime
import io
import zipfile

import docx
import openpyxl
import pptx
import pytest
from docx.opc.packuri import PackURI
from docx.opc.part import Part
from docx.oxml import parse_xml
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont
from openpyxl.styles import Font
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE

from mg2rag_pyg.documents import limits
from mg2rag_pyg.documents.files import read_documents
from mg2rag_pyg.errors import InputError

SCHEMAS = "http://schemas.openxmlformats.org"
RELATIONS = f"{SCHEMAS}/officeDocument/2006/relationships"
NAMESPACES = (
    f'xmlns:w="{SCHEMAS}/wordprocessingml/2006/main" xmlns:m="{SCHEMAS}/officeDocument/2006/math" '
    f'xmlns:a="{SCHEMAS}/drawingml/2006/main" xmlns:dgm="{SCHEMAS}/drawingml/2006/diagram" '
    f'xmlns:mc="{SCHEMAS}/markup-compatibility/2006" xmlns:r="{RELATIONS}" '
    'xmlns:w14="http://schemas.microsoft.com/office/word/2010/wordml"'
)


def saved(file):
    file.save(data := io.BytesIO())
    return data.getvalue()


def changed(data, name, change):
    """A copy of a zip file with one part changed."""
    with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(new := io.BytesIO(), "w", 8) as copy:
        for part in old.namelist():
            copy.writestr(part, change(old.read(part)) if part == name else old.read(part))
    return new.getvalue()


def run(text, properties=""):
    return f'<w:r><w:rPr>{properties}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def math(text):
    return f"<m:r><m:t>{text}</m:t></m:r>"


def add(word, content):
    word.element.body.insert(-1, parse_xml(f"<w:p {NAMESPACES}>{content}</w:p>"))


def attach(word, kind, markup):
    part = Part(PackURI(f"/word/{kind}.xml"), "application/xml", markup.encode(), word.part.package)
    return word.part.relate_to(part, f"{RELATIONS}/{kind}")


BOX = f"<w:drawing><w:txbxContent><w:p>{run('Boxed.')}</w:p></w:txbxContent></w:drawing>"
FRACTION = f"<m:f><m:num>{math('a+b')}</m:num><m:den>{math('2')}</m:den></m:f>"
TICKED = '<w:sdtPr><w14:checkbox><w14:checked w14:val="1"/></w14:checkbox></w:sdtPr>'
RAISED = '<w:vertAlign w:val="superscript"/>'
PARAGRAPHS = {
    "Let to Orme Mill now.": f'{run("Let to ")}<w:fldSimple w:instr="REF a">{run("Orme Mill")}</w:fldSimple>'
    + run(" now."),
    "So x=(a+b)/2 holds.": f"{run('So ')}<m:oMath>{math('x=')}{FRACTION}</m:oMath>{run(' holds.')}",
    "10^3": run("10") + run("3", '<w:vertAlign w:val="superscript"/>'),
    "Pay ~~8~~ 9": run("Pay ") + run("8", "<w:strike/>") + run("9"),
    "Pay ~~7~~ 9": run("Pay ") + run("7", "<w:dstrike/>") + run("9"),
    "Pay 9": f"{run('Pay ')}<w:del><w:r><w:delText>8</w:delText></w:r></w:del><w:ins>{run('9')}</w:ins>",
    "10^12": run("10") + run("1", f"<w:b/>{RAISED}") + run("2", RAISED),
    "10^5": run("10") + run("5", '<w:position w:val="8"/>'),
    "Pay ~~6~~ 9": run("Pay ")
    + run("6", '<w:strike w:val="0"/><w:dstrike/>')
    + run("9", '<w:strike w:val="off"/>'),
    "5 μg": run("5 ") + run("m", '<w:rFonts w:ascii="Symbol"/>') + run("g"),
    "☑ Tar": '<w:r><w:sym w:font="Wingdings" w:char="F0FE"/></w:r>' + run(" Tar"),
    "1 2 3": '<w:r><w:t>1</w:t><w:cr/><w:t>2</w:t><w:br w:type="page"/><w:t>3</w:t></w:r>',
    "To Wick": f'{run("To ")}<w:r><w:fldChar w:fldCharType="begin"><w:ffData><w:ddList><w:result w:val="1"/>'
    '<w:listEntry w:val="Oban"/><w:listEntry w:val="Wick"/></w:ddList></w:ffData></w:fldChar></w:r>'
    '<w:r><w:fldChar w:fldCharType="end"/></w:r>',
    "2 1/(3a)": f"<m:oMath>{math('2')}<w:del>{math('9')}</w:del>"
    f"<m:f><m:num>{math('1')}</m:num><m:den>{math('3a')}</m:den></m:f></m:oMath>",
    "Shown.": run("Shown.") + run("Secret.", "<w:vanish/>"),
    "☒ Coal": f"<w:sdt>{TICKED}<w:sdtContent>{run('☒')}</w:sdtContent></w:sdt>{run(' Coal')}",
    "Body.\n\nBoxed.": f"{run('Body.')}<w:r><mc:AlternateContent><mc:Choice>{BOX}</mc:Choice>"
    f"<mc:Fallback>{BOX}</mc:Fallback></mc:AlternateContent></w:r>",
}


@pytest.mark.parametrize("text", PARAGRAPHS)
def test_docx_paragraphs(read, text):
    add(word := docx.Document(), PARAGRAPHS[text])
    assert read("a.docx", saved(word)).text == text


@pytest.mark.parametrize(
    ("setting", "text"), [("strike", "10 ~~6~~"), ("superscript", "10^6"), ("hidden", "10")]
)
def test_docx_formats_that_come_from_a_style(read, setting, text):
    word = docx.Document()
    setattr(word.styles.add_style("Base", 2).font, setting, True)
    word.styles.add_style("House", 2).base_style = word.styles["Base"]
    word.add_paragraph("10").add_run("6", "House")
    assert read("a.docx", saved(word)).text == text


@pytest.mark.parametrize("shaded", [True, False])
def test_docx_header_row_that_is_shaded_or_bold_by_its_style(read, shaded):
    word = docx.Document()
    word.styles.add_style("Column", 1).font.bold = not shaded
    table = word.add_table(2, 2, "Table Grid")
    for cell, text in zip(table._cells, ["Name", "Role", "Ines", "Cook"], strict=True):
        cell.text = text
    for cell in table.rows[0].cells:
        cell.paragraphs[0].style = "Column"
        if shaded:
            cell._tc.get_or_add_tcPr().append(parse_xml(f'<w:shd {NAMESPACES} w:fill="D9D9D9"/>'))
    assert read("a.docx", saved(word)).text == "Name: Ines; Role: Cook"


def test_docx_notes_stay_where_they_are_cited(read, outline):
    word = docx.Document()
    note = f'<w:footnote w:id="2"><w:p>{run("Not in May.")}</w:p></w:footnote>'
    attach(word, "footnotes", f"<w:footnotes {NAMESPACES}>{note}</w:footnotes>")
    word.add_heading("Guide", 0)
    word.add_heading("Boats", 1)
    add(word, run("Daily.") + '<w:r><w:footnoteReference w:id="2"/></w:r>')
    word.add_heading("Trains", 1)
    word.add_comment(word.add_paragraph().add_run("Hourly."), "Check this.", initials="AL")
    word.add_heading("Buses", 1)
    assert [text for *_, text in outline(read("a.docx", saved(word)))] == [
        "Daily.[1]\n\n[1] Not in May.",
        "Hourly.[AL1]\n\n[AL1] Check this.",
        "Buses",
    ]


def test_docx_clause_numbers(read):
    word = docx.Document()
    levels = "".join(
        f'<w:lvl w:ilvl="{level}"><w:start w:val="1"/><w:numFmt w:val="{style}"/>'
        f'<w:lvlText w:val="{text}"/></w:lvl>'
        for level, (style, text) in enumerate(
            [("decimal", "%1."), ("decimal", "%1.%2"), ("lowerRoman", "(%3)")]
        )
    )
    rules = word.part.numbering_part.element
    rules.insert(0, parse_xml(f'<w:abstractNum {NAMESPACES} w:abstractNumId="90">{levels}</w:abstractNum>'))
    number = rules.add_num(90).numId
    for level in (0, 1, 1, 2, 2, 0, 1):
        place = f'<w:ilvl w:val="{level}"/><w:numId w:val="{number}"/>'
        add(word, f"<w:pPr><w:numPr>{place}</w:numPr></w:pPr>{run('x')}")
    assert read("a.docx", saved(word)).text.split()[::2] == ["1.", "1.1", "1.2", "(i)", "(ii)", "2.", "2.1"]


def test_docx_house_styles_tables_and_smartart(read, outline):
    word = docx.Document()
    word.add_heading("Guide", 0)
    word.styles.add_style("Chapter", 1).base_style = word.styles["Heading 1"]
    word.add_paragraph("Crew", "Chapter")
    table = word.add_table(2, 2, "Light Grid Accent 1")
    for cell, text in zip(table._cells, ["Name", "Role", "Ines", "Cook"], strict=True):
        cell.text = text
    part = attach(
        word,
        "diagramData",
        f"<dgm:dataModel {NAMESPACES}><a:p><a:r><a:t>Mate</a:t></a:r></a:p></dgm:dataModel>",
    )
    add(word, f'<w:r><w:drawing><dgm:relIds r:dm="{part}"/></w:drawing></w:r>')
    assert outline(read("a.docx", saved(word))) == [("Crew", None, "Name: Ines; Role: Cook\n\nMate")]


@pytest.mark.parametrize("attribute", [b"r:embed", b"r:link"])
def test_a_docx_picture_that_is_only_linked_is_skipped(write, png, attribute):
    word = docx.Document()
    word.add_paragraph("Text.")
    word.add_picture(io.BytesIO(png()))
    outside = f'{write("secret.png", png()).as_uri()}" TargetMode="External'.encode()
    data = changed(
        saved(word), "word/_rels/document.xml.rels", lambda x: x.replace(b"media/image1.png", outside)
    )
    data = changed(data, "word/document.xml", lambda x: x.replace(b"r:embed", attribute))
    skipped = []
    (document,) = read_documents(write("d/a.docx", data), on_skip=lambda source, _: skipped.append(source))
    assert (document.text, document.figures, skipped) == ("Text.", [], ["d/a.docx#figure"])


def deck(png):
    slides = (file := pptx.Presentation()).slides
    for title in ("Harbour", "Cargo", "Plan"):
        slides.add_slide(file.slide_layouts[5]).shapes.title.text = title
    low, high = (slides[1].shapes.add_textbox(0, top, 9, 9).text_frame for top in (5_000_000, 1_000_000))
    low.text, high.text = "Last.", "Up to 10"
    raised = high.paragraphs[0].add_run()
    raised.text = "4"
    raised.font._element.set("baseline", "30000")
    table = slides[1].shapes.add_table(2, 2, 0, 2_000_000, 900, 900).table
    for cell, text in zip(table.iter_cells(), ["Ship", "Port", "Tern", "Oban"], strict=True):
        cell.text = text
    numbers = CategoryChartData()
    numbers.categories = ["May", "June"]
    numbers.add_series("Coal", [3, 5])
    slides[1].shapes.add_chart(XL_CHART_TYPE.PIE, 0, 3_000_000, 900, 900, numbers)
    slides[1].notes_slide.notes_text_frame.text = "Speak slowly."
    slides[2].shapes.add_group_shape().shapes.add_picture(io.BytesIO(png()), 0, 0)
    return saved(file)


def test_pptx(read, png, outline):
    document = read("a.pptx", deck(png))
    assert document.title == "Harbour"
    assert outline(document) == [
        ("", 1, "Harbour"),
        (
            "Cargo",
            2,
            "Up to 10^4\n\nShip: Tern; Port: Oban\n\nMay; Coal: 3\n\nJune; Coal: 5\n\nLast.\n\nSpeak slowly.",
        ),
        ("Plan", 3, "Plan"),
    ]
    assert [(figure.image, figure.offset) for figure in document.figures] == [
        (png(), document.sections[2].start)
    ]


def book(*rows, edit=lambda sheet: None):
    file = openpyxl.Workbook()
    for row in rows:
        file.active.append(row)
    edit(file.active)
    return saved(file)


def test_xlsx_sheets_titles_and_tables(read, outline):
    def edit(sheet):
        sheet.title = "Fleet"
        sheet.parent.create_sheet("Empty")
        sheet.parent.create_sheet("Notes")["XFD900000"] = "Far away."

    rows = [["Our boats"], [], ["Name", "Port", "Crew"], ["Tern", None, 4, "sold"], [], ["Gull", "Oban", 2]]
    rows += [[], ["Fuel", "Litres"], ["Petrol", 8], ["Diesel", "=2*3"]]
    assert outline(read("a.xlsx", book(*rows, edit=edit))) == [
        (
            "Fleet",
            None,
            "Our boats\n\nName: Tern; Crew: 4; sold\n\nName: Gull; Port: Oban; Crew: 2\n\n"
            "Fuel: Petrol; Litres: 8\n\nFuel: Diesel; Litres: =2*3",
        ),
        ("Notes", None, "Far away."),
    ]


@pytest.mark.parametrize(
    ("value", "style", "text"),
    [
        (0.075, "0.0%", "7.5%"),
        (1_500_000, '0.0,,"M"', "1.5 M"),
        (CellRichText("10", TextBlock(InlineFont(vertAlign="superscript"), "6")), "General", "10^6"),
        (CellRichText(TextBlock(InlineFont(strike=True), "12"), "15"), "General", "~~12~~ 15"),
        (42, "00000", "00042"),
        (0.1 + 0.2, "General", "0.3"),
        (12.5, "#,##0.00 [$€-407]", "12.5 €"),
        (12.5, '"$"#,##0.00', "$12.5"),
        (datetime.date(2031, 4, 3), "d/m/yy", "2031-04-03"),
    ],
)
def test_xlsx_values_keep_their_meaning(read, value, style, text):
    data = book([value], edit=lambda sheet: setattr(sheet["A1"], "number_format", style))
    assert read("a.xlsx", data).text == text


def test_xlsx_struck_cell(read):
    data = book([40], edit=lambda sheet: setattr(sheet["A1"], "font", Font(strike=True)))
    assert read("a.xlsx", data).text == "~~40~~"


def test_xlsx_merged_cells(read):
    def edit(sheet):
        for span in ("B1:C1", "A1:A2", "A3:A4"):
            sheet.merge_cells(span)
        for name in ("A1", "B1", "B2", "C2"):
            sheet[name].font = Font(bold=True)

    data = book(["Port", "Tons"], [None, "in", "out"], ["Oban", 1, 2], [None, 3, 4], edit=edit)
    assert (
        read("a.xlsx", data).text
        == "Port: Oban; Tons in: 1; Tons out: 2\n\nPort: Oban; Tons in: 3; Tons out: 4"
    )


def test_xlsx_refuses_a_vast_merged_range(read):
    data = book(["x"], edit=lambda sheet: sheet.merge_cells("A1:B2"))
    with pytest.raises(InputError, match="merged cells is over the limit"):
        read(
            "a.xlsx", changed(data, "xl/worksheets/sheet1.xml", lambda x: x.replace(b"A1:B2", b"A1:XFD99999"))
        )


@pytest.mark.parametrize("kind", ["docx", "pptx", "xlsx"])
def test_bad_office_files(read, png, kind):
    data = {"docx": lambda: saved(docx.Document()), "pptx": lambda: deck(png), "xlsx": book}[kind]()
    for content, message in [
        (data[:-50], f"not a readable {kind.upper()}"),
        (b"\xd0\xcf\x11\xe0" + data, "password-protected"),
        (changed(data, "docProps/core.xml", lambda x: b" " * limits.MAX_TEXT_BYTES), "XML is over the limit"),
        (changed(data, "docProps/core.xml", lambda x: b'<!DOCTYPE a [<!ENTITY b "c">]><a/>'), "entities"),
    ]:
        with pytest.raises(InputError, match=message):
            read(f"a.{kind}", content)

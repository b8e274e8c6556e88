"""What a person sees on a PDF's page, whatever the order and the means by which it was drawn."""

import io

import pytest
from reportlab.lib.utils import ImageReader
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import Paragraph, SimpleDocTemplate, Table

OTTER = ["The otter is a hunter that lives along", "the rivers of the north, where it feeds", "on fish."]
HERON = ["The heron stands in the shallows and", "waits there for hours until a frog", "comes near."]


def drawn(*pages, size=(612, 792), **options):
    """Each page is a function that draws on the canvas."""
    canvas = Canvas(data := io.BytesIO(), pagesize=size, **options)
    for page in pages:
        canvas.setFont("Helvetica", 11)
        page(canvas)
        canvas.showPage()
    canvas.save()
    return data.getvalue()


def lines(canvas, texts, x=72, y=600, step=14):
    for number, text in enumerate(texts):
        canvas.drawString(x, y - step * number, text)


def flowed(*parts):
    SimpleDocTemplate(data := io.BytesIO()).build(list(parts))
    return data.getvalue()


def test_columns_drawn_row_by_row(read):
    def page(canvas):
        for number, (left, right) in enumerate(zip(OTTER, HERON, strict=True)):
            canvas.drawString(72, 600 - 14 * number, left)
            canvas.drawString(290, 600 - 14 * number, right)

    assert read("a.pdf", drawn(page)).text == " ".join(OTTER) + "\n\n" + " ".join(HERON)


def test_a_slides_title_heads_it_though_drawn_last(read, outline):
    def slide(title, body):
        def page(canvas):
            lines(canvas, body, y=250)
            if title:
                canvas.setFontSize(28)
                canvas.drawString(60, 350, title)

        return page

    deck = drawn(slide("Wildlife", ["A talk."]), slide("Otters", OTTER), slide("", HERON), size=(720, 405))
    assert outline(read("a.pdf", deck))[1:] == [("Otters", 2, " ".join(OTTER)), ("", 3, " ".join(HERON))]


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        ("It holds 10<super>6</super> or 106 litres.", "It holds 10^6 or 106 litres."),
        ("About 10<super>-12</super> m, in 1931<super>2</super>.", "About 10^-12 m, in 1931^2."),
        ("It’s “fine”—from 1990–95.", "It’s “fine”—from 1990–95."),
        ("G¨odel of Besan¸con isn´t Andr´e, it´s said.", "Gödel of Besançon isn´t André, it´s said."),
        ("Pay <strike>40</strike>60, <u>not 40</u>.", "Pay ~~40~~ 60, not 40."),
        ("Write 101<sub>2</sub>, 10<super>n</super> or 5<super>th</super>.", "Write 101_2, 10^n or 5th."),
        ("<strike>It costs twelve crowns.</strike>", "~~It costs twelve crowns.~~"),
    ],
)
def test_typography(read, markup, text):
    assert read("a.pdf", flowed(Paragraph(markup))).text == text


def test_an_accent_joins_the_letter_that_it_is_drawn_over(read):
    def page(canvas):
        x = 72 + canvas.stringWidth("The poet Rube")
        canvas.drawString(72, 600, "The poet Rube")
        canvas.drawString(x - 5, 600, "´")
        canvas.drawString(x, 600, "n came.")

    assert read("a.pdf", drawn(page)).text == "The poet Rubén came."


def test_a_grid_line_strikes_no_label(read):
    def page(canvas):
        canvas.line(100, 604, 400, 604)
        canvas.drawString(200, 600, "40 tons")

    assert read("a.pdf", drawn(page)).text == "40 tons"


def test_a_list_box_and_words_typed_over_the_page(read):
    def page(canvas):
        canvas.drawString(72, 600, "Cargo:")
        canvas.acroForm.listbox(name="a", value="Coal", options=["Salt", "Coal"], x=150, y=580, height=34)
        canvas.freeTextAnnotation("Paid in May.", "/Helv 10 Tf", Rect=(72, 400, 300, 420))

    assert " ".join(read("a.pdf", drawn(page)).text.split()) == "Cargo: Coal Paid in May."


def test_narrow_gutters_in_a_page_that_a_browser_scaled(read):
    def page(canvas):
        canvas.scale(0.75, 0.75)
        canvas.setFont("Times-Roman", 16)
        lines(canvas, [OTTER[1]] * 3, x=40, step=18)
        lines(canvas, [HERON[1]] * 3, x=40 + canvas.stringWidth(OTTER[1]) + 16, step=18)

    text = read("a.pdf", drawn(page)).text
    assert text.rindex("feeds") < text.index("waits")


def test_a_level_watermark_on_a_single_page(read):
    def page(canvas):
        lines(canvas, OTTER)
        canvas.setFontSize(60)
        canvas.drawString(100, 563, "DRAFT")

    document = read("a.pdf", drawn(page))
    assert (document.title, document.text) == ("a", " ".join(OTTER))


@pytest.mark.parametrize(("x", "step"), [(100, 1), (40, 5)])
def test_line_numbers_in_a_wide_margin_or_on_every_fifth_line(read, x, step):
    def page(canvas):
        lines(canvas, [OTTER[0], *[OTTER[1]] * 10], x=125)
        lines(canvas, map(str, range(step, 12, step)), x=x, y=614 - 14 * step, step=14 * step)

    assert not any(map(str.isdigit, read("a.pdf", drawn(page)).text))


@pytest.mark.parametrize(("corner", "first_aligned"), [("Item", 1), ("", 0)])
def test_a_sparse_table_with_no_rules(read, corner, first_aligned):
    rows = [["Fuel", "420", ""], ["Income", "", ""], ["Mooring", "", "1,420.00"], ["Rope", "5", ""]]
    style = [("ALIGN", (1, first_aligned), (-1, -1), "RIGHT")]
    text = read("a.pdf", flowed(Table([[corner, "Debit", "Credit"], *rows], 120, style=style))).text
    expected = ["Fuel; Debit: 420", "Income", "Mooring; Credit: 1,420.00", "Rope; Debit: 5"]
    assert text.replace("Item: ", "").split("\n\n") == expected


def test_the_paragraph_above_a_table_is_not_its_header(read):
    prose = " ".join(OTTER + HERON)
    rows = [["Day", "Item", "Debit"], ["1 May", "Fuel", "420"], ["2 May", "Rope", "35"], ["", "Tar", "9"]]
    text = read("a.pdf", flowed(Paragraph(prose), Table(rows, 80))).text
    assert text.split("\n\n")[:2] == [prose, "Day: 1 May; Item: Fuel; Debit: 420"]


def test_a_row_atop_the_next_page_is_no_header(read):
    rows = [[f"Boat {n}", f"B{n}", str(100 + n)] for n in range(45)]
    bold = [("FONT", (0, 38), (-1, 38), "Helvetica-Bold")]
    text = read("a.pdf", flowed(Table([["Vessel", "Berth", "Fee"], *rows], 110, style=bold))).text
    assert text.split("\n\n") == ["Vessel: {}; Berth: {}; Fee: {}".format(*row) for row in rows]


def test_a_filled_form(read):
    def page(canvas):
        canvas.drawString(72, 600, "Skipper:")
        canvas.acroForm.textfield(name="a", value="Ines Vidal", x=150, y=595, height=18)
        for y, label, checked in [(560, "Timber", True), (530, "Coal", False)]:
            canvas.acroForm.checkbox(name=label, checked=checked, x=72, y=y, size=12)
            canvas.drawString(90, y + 2, label)

    assert read("a.pdf", drawn(page)).text.split() == "Skipper: Ines Vidal ☒ Timber ☐ Coal".split()  # noqa: SIM905


@pytest.mark.parametrize("angle", [0, 40])
def test_watermarks_go(read, angle):
    def page(texts):
        def draw(canvas):
            lines(canvas, texts)
            canvas.setFontSize(70)
            canvas.rotate(angle)
            canvas.drawString(250, 200, "DRAFT")

        return draw

    document = read("a.pdf", drawn(page(OTTER), page(HERON)))
    assert "DRAFT" not in repr((document.title, document.text, document.sections))


def test_text_outside_the_crop_box_is_not_read(read):
    def page(canvas):
        lines(canvas, OTTER)
        lines(canvas, HERON, y=200)

    assert read("a.pdf", drawn(page, cropBox=(0, 400, 612, 792))).text == " ".join(OTTER)


def test_line_numbers_go_and_a_lists_numbers_stay(read):
    def numbered(texts):
        def page(canvas):
            lines(canvas, [str(number + 7) for number in range(len(texts))], x=40)
            lines(canvas, texts)

        return read("a.pdf", drawn(page)).text

    assert not any(map(str.isdigit, numbered(OTTER + HERON)))
    assert "9" in numbered([f"Check the {part} before leaving port." for part in ("oil", "mast", "pump")])


def test_each_invoice_keeps_its_number(read, outline):
    def invoice(number):
        def page(canvas):
            canvas.drawString(72, 760, f"Invoice {number + 5100}")
            lines(canvas, OTTER)
            canvas.drawString(300, 30, str(number))

        return page

    document = read("a.pdf", drawn(*map(invoice, range(1, 6))))
    expected = [f"Invoice {number}\n\n" + " ".join(OTTER) for number in range(5101, 5106)]
    assert [text for *_, text in outline(document)] == expected


@pytest.mark.parametrize(("repeat", "ruled"), [(0, True), (1, True), (1, False)])
def test_rows_keep_their_column_names_over_pages(read, repeat, ruled):
    rows = [[f"Item {n}", *(["", f"{n}.50"] if n % 2 else [f"{n}.50", ""])] for n in range(60)]
    style = [("GRID", (0, 0), (-1, -1), 0.5, "black")] * ruled
    table = Table([["Account", "Debit", "Credit"], *rows], colWidths=110, repeatRows=repeat, style=style)
    document = read("a.pdf", flowed(table))
    expected = [f"Account: Item {n}; {'Credit' if n % 2 else 'Debit'}: {n}.50" for n in range(60)]
    assert document.text.split("\n\n") == expected
    assert not document.figures


def test_a_page_with_a_chart_is_a_figure_of_its_page(read):
    def chart(canvas):
        lines(canvas, HERON)
        for number, colour in enumerate(["red", "blue", "green", "orange"]):
            canvas.setFillColor(colour)
            canvas.wedge(150, 250, 380, 480, 90 * number, 80, fill=1)

    def bars(canvas):
        lines(canvas, OTTER)
        canvas.line(100, 250, 400, 250)
        canvas.setFillColor("blue")
        for number, height in enumerate([60, 180, 120, 90]):
            canvas.rect(120 + 70 * number, 250, 40, height, fill=1, stroke=0)

    document = read("a.pdf", drawn(lambda canvas: lines(canvas, OTTER), chart, bars))
    starts = {section.page: section.start for section in document.sections}
    assert [(f.name, f.offset) for f in document.figures] == [("page 2", starts[2]), ("page 3", starts[3])]


def test_strips_are_one_figure_and_a_small_logo_none(read, photo):
    def page(canvas):
        lines(canvas, OTTER)
        canvas.drawImage(ImageReader(io.BytesIO(photo(9))), 500, 720, 60, 40)
        for number in range(6):
            canvas.drawImage(ImageReader(io.BytesIO(photo(number))), 100, 300 + 25 * number, 300, 25)

    assert len(read("a.pdf", drawn(page)).figures) == 1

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
        ("<strike>It costs twelve crowns.</strike>", "~~It costs twelve crowns.~~"),
    ],
)
def test_typography(read, markup, text):
    assert read("a.pdf", flowed(Paragraph(markup))).text == text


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

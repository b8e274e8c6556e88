import io

import pytest
from reportlab.lib.utils import ImageReader
from reportlab.pdfgen.canvas import Canvas

from mg2rag_pyg.documents import limits
from mg2rag_pyg.documents.images import load_image
from mg2rag_pyg.errors import InputError


def pdf(*pages, title=None, turned=False, **options):
    """A page is a list of (y, image), (y, lines), (y, lines, size) or (y, heading, size, outline level)."""
    canvas = Canvas(data := io.BytesIO(), **options)
    canvas.setTitle(title)
    for page in pages:
        if turned:
            canvas.transform(0, 1, -1, 0, 800, 0)
        for y, content, *style in page:
            if isinstance(content, bytes):
                canvas.drawImage(ImageReader(io.BytesIO(content)), 72, y, 240, 160)
                continue
            text = canvas.beginText(72, y)
            text.setFont("Helvetica", style[0] if style else 10)
            text.textLines(content)
            canvas.drawText(text)
            if len(style) > 1:
                canvas.bookmarkPage(content)
                canvas.addOutlineEntry(content, content, style[1])
        canvas.showPage()
    canvas.save()
    return data.getvalue()


@pytest.mark.parametrize("turned", [False, True])
def test_wrapped_lines_and_words_are_mended(read, turned):
    lines = """The otter is a well-known hunter that lives along the north-
    ern rivers of the continent, where it has become a well-
    known sight.
    Herons fish there too."""
    document = read("a.pdf", pdf([(500, lines)], turned=turned, pagesize=(842, 842)))
    assert document.text == (
        "The otter is a well-known hunter that lives along the northern rivers of the continent, "
        "where it has become a well-known sight.\n\nHerons fish there too."
    )
    assert document.title == "a"


@pytest.mark.parametrize("count", [2, 5])
def test_a_running_head_is_kept_once_and_page_numbers_go(read, outline, count):
    texts = [f"Page {n + 1} is about {name}." for n, name in enumerate(["ash", "elm", "oak", "fir", "yew"])]
    pages = [
        [(810, "Acme Field Guide"), (760, texts[n]), (30, f"Page {n + 1} of {count}")] for n in range(count)
    ]
    document = read("a.pdf", pdf(*pages, title="Trees"))
    assert document.title == "Trees"
    texts[0] = "Acme Field Guide\n\n" + texts[0]
    assert outline(document) == [("", n + 1, texts[n]) for n in range(count)]


@pytest.mark.parametrize("bookmarks", [False, True])
def test_headings_come_from_the_outline_or_the_type(read, outline, bookmarks):
    def heading(y, text, level):
        return (y, text, 10, level) if bookmarks else (y, text, 18 - 4 * level)

    one = [(700, "Field Guide", 24), heading(650, "Mammals", 0), (620, "They are furry and warm-blooded.")]
    two = [(700, "Most bear live young."), heading(650, "Otters", 1), (620, "They swim in rivers and seas.")]
    document = read("a.pdf", pdf(one, two))
    assert document.title == "Field Guide"
    assert outline(document)[-3:] == [
        ("Mammals", 1, "They are furry and warm-blooded."),
        ("Mammals", 2, "Most bear live young."),
        ("Mammals > Otters", 2, "They swim in rivers and seas."),
    ]


def test_a_sentence_stays_whole_across_pages(read, outline):
    one = "The otter is a hunter that lives along the rivers of the north\n"
    one += "and of the west, where it feeds on fish and sometimes on"
    document = read("a.pdf", pdf([(200, one)], [(700, "small birds. It sleeps by day.")]))
    assert [text for *_, text in outline(document)] == [
        one.replace("\n", " ") + " small birds.",
        "It sleeps by day.",
    ]


def test_a_photo_is_cut_out_and_a_page_without_text_is_taken_whole(read, png, photo, outline):
    page = [(700, "Far above."), (400, photo()), (385, "Figure 1: the harbour."), (200, "Far below.")]
    document = read("a.pdf", pdf(page, [], [(300, png("blue"))]))
    figure, scan = document.figures
    assert document.text[figure.offset :].startswith("Figure 1")
    image = load_image(figure.image)
    assert image.width / image.height == pytest.approx(1.5, abs=0.02)
    assert outline(document)[-1] == ("", 3, "Page 3")
    assert (scan.name, scan.offset) == ("page 3", document.sections[-1].start)


def test_a_logo_is_kept_once(read, png):
    pages = [[(600, png()), (400, f"About {name}.")] for name in ("ash", "elm", "oak", "fir")]
    assert len(read("a.pdf", pdf(*pages)).figures) == 1


def test_unreadable_pdfs(read):
    with pytest.raises(InputError, match=r"a\.pdf: not a readable PDF"):
        read("a.pdf", pdf([(500, "Text.")])[:300])
    with pytest.raises(InputError, match="needs a password"):
        read("a.pdf", pdf([(500, "Text.")], encrypt="secret"))


@pytest.mark.parametrize(
    ("limit", "unit"), [("MAX_PAGES", "pages"), ("MAX_PIXELS", "pixels"), ("MAX_UNZIPPED_BYTES", "unzipped")]
)
def test_limits(read, png, monkeypatch, limit, unit):
    monkeypatch.setattr("reportlab.rl_config.useA85", 0)
    monkeypatch.setattr(limits, limit, 1)
    with pytest.raises(InputError, match=f"{unit}.* over the limit"):
        read("a.pdf", pdf([(400, png())], [(500, "Text.")]))

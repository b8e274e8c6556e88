import io
import re

import pytest
from PIL import Image, ImageDraw, ImageFont
from reportlab.lib.utils import ImageReader
from reportlab.pdfbase.pdfmetrics import registerFont
from reportlab.pdfbase.ttfonts import TTFont
from reportlab.pdfgen.canvas import Canvas

from mg2rag_pyg.documents import limits
from mg2rag_pyg.documents.files import read_documents
from mg2rag_pyg.documents.readers import ocr
from mg2rag_pyg.errors import InputError

LINES = ["The barge Juniper is moored", "at the north quay."]
TEXT = " ".join(LINES)


def scan(lines=LINES):
    image = Image.new("RGB", (420, 200), "white")
    font = ImageFont.load_default(26)
    ImageDraw.Draw(image).multiline_text((30, 70), "\n".join(lines), "black", font, spacing=6)
    return image


def saved(image, kind="PNG", **options):
    image.save(data := io.BytesIO(), kind, **options)
    return data.getvalue()


def scanned_pdf(stamp="", hidden=False):
    canvas = Canvas(data := io.BytesIO(), pagesize=(210, 200))
    canvas.drawImage(ImageReader(scan()), 0, 50, 210, 100)
    canvas.drawString(15, 20, stamp)
    for y, line in zip((103, 88), ["Words of a hidden text layer", "that lie over the scan"], strict=True):
        if hidden:
            canvas.drawString(15, y, line, mode=3)
    canvas.save()
    return data.getvalue()


@pytest.mark.parametrize("stamp", ["", "Certified copy."])
def test_a_scanned_page_is_read_and_kept_as_a_picture(read, stamp):
    document = read("a.pdf", scanned_pdf(stamp))
    assert document.text == f"{TEXT}\n\n{stamp}".strip()
    assert [(figure.name, figure.offset) for figure in document.figures] == [("page 1", 0)]


def test_a_scans_own_text_layer_is_not_doubled(read):
    assert (
        read("a.pdf", scanned_pdf(hidden=True)).text == "Words of a hidden text layer that lie over the scan"
    )


def test_a_text_layer_of_gibberish_gives_way_to_ocr(read):
    canvas = Canvas(data := io.BytesIO(), pagesize=(210, 200), pageCompression=0)
    canvas.drawImage(ImageReader(scan()), 0, 50, 210, 100)
    canvas.setFontSize(4)
    for number in range(8):
        canvas.drawString(5, 120 - 6 * number, "7KH~EDUJH~-XQLSHU~LV~PRRUHG~DW~WKH~QRUWK~" * 2, mode=3)
    canvas.save()
    glyph_numbers = re.sub(rb"(?<=[A-Z])~(?!>)", b"\x03", data.getvalue())
    assert read("a.pdf", glyph_numbers).text == TEXT


def typed(lines):
    registerFont(TTFont("Vera", "Vera.ttf"))
    canvas = Canvas(data := io.BytesIO(), pagesize=(210, 200), pageCompression=0)
    canvas.setFont("Vera", 11)
    for number, line in enumerate(lines):
        canvas.drawString(15, 110 - 14 * number, line)
    canvas.save()
    return data.getvalue()


def test_a_text_layer_of_the_wrong_letters_gives_way_to_ocr(read):
    def wrong(entry):
        return entry[1] + b"%02X>" % (97 + (7 * int(entry[2], 16) + 3) % 26)

    assert read("a.pdf", re.sub(rb"(<\w\w> <00)(6[1-9A-F]|7[0-9A])>", wrong, typed(LINES))).text == TEXT


def test_a_page_of_codes_keeps_its_text_layer(read):
    codes = ["XUQ WOB PUX JIK VAX", "KUW ZOP QUB FIK WUJ", "BUP XOK"]
    document = read("a.pdf", typed(codes))
    assert (document.text.split(), document.figures) == (" ".join(codes).split(), [])


@pytest.mark.parametrize("angle", [0, 90, 180, 270])
def test_an_image_of_text_is_read_whichever_way_up(read, angle):
    document = read("notice.png", saved(scan().rotate(angle, expand=True)))
    assert (document.title, document.text, len(document.figures)) == ("notice", TEXT, 1)


def test_a_screenshots_words_follow_its_paragraph(read, write, outline):
    write("shot.png", saved(scan()))
    document = read("a.md", "# T\n\n## One\n\nSee: ![](shot.png)\n\n## Two\n\n[More](b.md).")
    assert outline(document) == [("One", None, f"See:\n\n{TEXT}"), ("Two", None, "More.")]
    assert document.outlinks[0].offset == document.sections[1].start


def test_a_tiff_of_several_pages(read, outline, monkeypatch):
    data = saved(
        scan().convert("1"), "TIFF", save_all=True, append_images=[scan(["Paid in full on Monday."])]
    )
    document = read("fax.tif", data)
    assert [part[1:] for part in outline(document)] == [(1, TEXT), (2, "Paid in full on Monday.")]
    assert [figure.name for figure in document.figures] == ["page 1", "page 2"]
    monkeypatch.setattr(limits, "MAX_PAGES", 1)
    with pytest.raises(InputError, match="pages is over the limit"):
        read("fax.tif", data)


def test_photos_and_the_images_of_records_are_not_read(read, write, photo, monkeypatch):
    monkeypatch.setattr(ocr, "_read", None)
    assert read("view.png", photo()).text == ""
    monkeypatch.setattr(ocr, "_cached", None)
    write("shot.png", saved(scan()))
    assert read("a.jsonl", '{"text": "x", "image": "shot.png"}').text == "x"


def test_a_page_is_read_once_and_its_words_are_not_left_in_the_cache(write, ocr_cache, monkeypatch):
    path = write("a.pdf", scanned_pdf())
    first = list(read_documents(path))
    (entry,) = (ocr_cache / "ocr").iterdir()
    assert b"Juniper" not in entry.read_bytes()
    with monkeypatch.context() as patch:
        patch.setattr(ocr, "_read", None)
        assert list(read_documents(path)) == first
    entry.write_bytes(entry.read_bytes()[:20])
    assert list(read_documents(path)) == first

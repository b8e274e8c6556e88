"""Word documents, by Mammoth, which turns them into HTML."""

from typing import Any

import mammoth

from ..draft import Draft
from . import html, office
from .docx_prepare import prepared
from .html_tree import drop

_STYLES = "\n".join(
    [
        "p[style-name='Title'] => h1.title:fresh",
        "comment-reference => sup",
        *(f"p[style-name='toc {level}'] => !" for level in range(1, 10)),
    ]
)


def read(data: bytes) -> Draft:
    pictures: dict[str, bytes] = {}

    def keep(image: Any) -> dict[str, str]:
        try:
            with image.open() as file:
                picture = file.read()
        except (KeyError, OSError, ValueError):  # linked, and not in the file: reported as unreadable
            picture = b"missing"
        key = f"picture:{hash(picture)}"
        pictures[key] = picture
        return {"src": key}

    with office.package(data, "DOCX") as archive:
        title = office.title_of(archive)
        result = mammoth.convert_to_html(
            prepared(archive),
            style_map=_STYLES,
            include_embedded_style_map=False,
            external_file_access=False,
            convert_image=mammoth.images.img_element(keep),
        )
    root = html.parse(result.value)
    _place_notes(root)
    for ordered in list(root.iter("ol")):  # Word's own numbers are in the text already
        ordered.tag = "ul"
    return html.convert(root, title or root.xpath("string(//h1[@class='title'])"), pictures)


def _place_notes(root: Any) -> None:
    """Move each footnote, endnote and comment from the end to after the paragraph or table that cites it."""
    drop(root.xpath("//a[contains(@href, 'note-ref-') or contains(@href, 'comment-ref-')]"))  # arrows back
    notes = {f"#{note.get('id')}": note for note in root.xpath("//li[@id] | //dt[@id]")}
    for mark in reversed(root.xpath("//a[contains(@id, 'note-ref-') or contains(@id, 'comment-ref-')]")):
        places = mark.xpath("ancestor::*[parent::body]")
        if (note := notes.pop(mark.get("href"), None)) is None or not places:
            continue
        if note.tag == "dt":
            label, note = note, note.getnext()
            drop([label])
        first = next(note.iter("p"), note)
        first.text = f"{mark.text} {first.text or ''}"
        if note not in places[0].iter():
            places[0].addnext(note)

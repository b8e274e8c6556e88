"""Word documents, with their tables, footnotes, text boxes and pictures. Headers and footers are left out."""

import io
import zipfile
from typing import Any

import mammoth
from lxml import etree

from ...errors import InputError
from .. import limits
from ..draft import Draft
from . import html

_PROPERTIES = "docProps/core.xml"
_STYLES = "p[style-name='Title'] => h1.title:fresh\n" + "\n".join(
    f"p[style-name='toc {level}'] => !" for level in range(1, 10)
)


def read(data: bytes) -> Draft:
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError("password-protected, or in Word's old format; save it as a plain .docx")
    pictures: dict[str, bytes] = {}

    def keep(image: Any) -> dict[str, str]:
        with image.open() as file:
            picture = file.read()
        key = f"picture:{hash(picture)}"
        pictures[key] = picture
        return {"src": key}

    try:
        title = _inspect(data)
        result = mammoth.convert_to_html(
            io.BytesIO(data),
            style_map=_STYLES,
            include_embedded_style_map=False,
            external_file_access=False,
            convert_image=mammoth.images.img_element(keep),
        )
    except (InputError, RecursionError):
        raise
    except Exception as error:  # a damaged part surfaces as whatever the parser tripped on
        raise InputError(f"not a readable DOCX file ({error})") from None
    root = html.parse(result.value)
    for link in root.xpath("//a[contains(@href, 'note-ref-')]"):  # the arrow back from a footnote
        link.text = ""
    return html.convert(root, title or root.xpath("string(//h1[@class='title'])"), pictures)


def _inspect(data: bytes) -> str:
    """Refuse an archive that is too large once unzipped; return the title in its properties."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        parts = archive.infolist()
        limits.check(sum(part.file_size for part in parts), limits.MAX_UNZIPPED_BYTES, "unzipped bytes")
        xml = [part for part in parts if part.filename.endswith((".xml", ".rels"))]
        limits.check(sum(part.file_size for part in xml), limits.MAX_TEXT_BYTES, "bytes of XML")
        tags = sum(markup.count(b"<") - markup.count(b"</") for markup in map(archive.read, xml))
        limits.check(tags, limits.MAX_ELEMENTS, "tags")
        if _PROPERTIES not in archive.namelist():
            return ""
        properties = etree.fromstring(archive.read(_PROPERTIES), etree.XMLParser(resolve_entities=False))
    title = (properties.findtext("{*}title") or "").strip()
    return "" if title == "Word Document" else title

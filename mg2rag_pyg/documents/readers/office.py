"""What DOCX, PPTX and XLSX share: a zip file of XML, with drawings, charts and equations in one notation."""

import io
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import Any

from lxml import etree

from ...errors import InputError
from .. import limits
from . import inline

_PROPERTIES = "docProps/core.xml"
_NO_TITLE = ("Word Document", "PowerPoint Presentation", "Presentation")
_STRUCK = ("sngStrike", "dblStrike")
DRAWING = "{http://schemas.openxmlformats.org/drawingml/2006/main}"

# How the parts of an equation's element are joined. Other elements are written out in order.
_EQUATIONS = {
    "f": "{num}/{den}",
    "sSup": "{e}^{sup}",
    "sSub": "{e}_{sub}",
    "sSubSup": "{e}_{sub}^{sup}",
    "rad": "{deg}√{e}",
    "func": "{fName} {e}",
    "sPre": " ^{sup}_{sub} {e}",
    "limLow": "{e}_{lim}",
}


@contextmanager
def package(data: bytes, kind: str) -> Iterator[zipfile.ZipFile]:
    """Open a file of a `kind` such as "DOCX" once it is within the limits. Report any damage as bad input."""
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError(f"password-protected, or in Office's old format; save it as a plain .{kind.lower()}")
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            _check_size(archive)
            yield archive
    except (InputError, RecursionError):
        raise
    except Exception as error:  # a damaged part surfaces as whatever the parser tripped on
        raise InputError(f"not a readable {kind} file ({error})") from None


def _check_size(archive: zipfile.ZipFile) -> None:
    parts = archive.infolist()
    limits.check(sum(part.file_size for part in parts), limits.MAX_UNZIPPED_BYTES, "unzipped bytes")
    xml = [part for part in parts if part.filename.lower().endswith((".xml", ".rels"))]
    limits.check(sum(part.file_size for part in xml), limits.MAX_TEXT_BYTES, "bytes of XML")
    tags = 0
    for markup in map(archive.read, xml):
        if b"<!ENTITY" in markup:
            raise InputError("its XML defines entities, which can expand without bound")
        tags += markup.count(b"<") - markup.count(b"</")
    limits.check(tags, limits.MAX_ELEMENTS, "tags")


def parse(markup: bytes) -> Any:
    return etree.fromstring(
        markup, etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True)
    )


def name_of(element: Any) -> str:
    """An element's tag without its namespace."""
    return str(element.tag).rpartition("}")[2]


def attribute(element: Any, name: str = "val") -> str | None:
    """An attribute in whichever namespace. None if it, or the element, is missing."""
    pairs = () if element is None else element.items()
    return next((value for key, value in pairs if key.rpartition("}")[2] == name), None)


def title_of(archive: zipfile.ZipFile) -> str:
    """The title in the file's properties."""
    if _PROPERTIES not in archive.namelist():
        return ""
    title = (parse(archive.read(_PROPERTIES)).findtext("{*}title") or "").strip()
    return "" if title in _NO_TITLE else title


def equation(element: Any) -> str:
    """An equation on one line: `W=(a+b)/2`."""
    name = name_of(element)
    if name == "t":
        return element.text or ""
    parts = [(name_of(part), equation(part)) for part in element if not name_of(part).endswith(("Pr", "del"))]
    for number, ((_, before), (kind, text)) in enumerate(pairwise(parts), 1):
        if kind != "r" and before[-1:].isdigit() and text[:1].isdigit():  # 2 and a half is not 21/2
            parts[number] = kind, " " + text
    texts = [text for _, text in parts]
    if name == "d":
        opening, closing = (attribute(element.find(f"{{*}}dPr/{{*}}{end}Chr")) for end in ("beg", "end"))
        return (opening or "(") + ", ".join(texts) + (closing or ")")
    grouped = {key: _grouped(text) for key, text in parts}
    if name == "nary":
        bounds = [sign + grouped[key] for sign, key in (("_", "sub"), ("^", "sup")) if grouped.get(key)]
        return (attribute(element.find("{*}naryPr/{*}chr")) or "∫") + "".join(bounds) + " " + texts[-1]
    if name in _EQUATIONS:
        return _EQUATIONS[name].format_map({"deg": "", **grouped}) + " " * (name != "sSub")
    return {"m": "; ", "eqArr": "; ", "mr": ", ", "oMathPara": "; "}.get(name, "").join(texts)


def _grouped(text: str) -> str:
    text = text.strip()
    enclosed = text.startswith("(") and text.find(")") == len(text) - 1
    single = text.isalpha() or text.replace(".", "").isdecimal()
    return text if not text or enclosed or single else f"({text})"


def drawing_texts(root: Any) -> list[str]:
    """The paragraphs of a shape, a cell or a SmartArt diagram."""
    texts = []
    for paragraph in root.iter(DRAWING + "p"):
        text = ""
        for run in paragraph:
            words, style = run.findtext(DRAWING + "t") or "", run.find(DRAWING + "rPr")
            if name_of(run) == "br":
                words = " "
            elif name_of(run) == "m":
                words = equation(run)
            else:
                rise = float((attribute(style, "baseline") or "0").rstrip("%"))
                shift = "superscript" if rise > 0 else "subscript" if rise < 0 else None
                words = inline.formatted(words, text, shift, attribute(style, "strike") in _STRUCK)
            text += words
        texts.append(" ".join(text.split()))
    return list(filter(None, texts))


def chart_texts(root: Any) -> list[str]:
    """A chart's titles, and a row for each category: `2030; Timber: 12; Coal: 7`."""
    rows: dict[tuple[str | None, str], list[str]] = {}
    for series in root.iter("{*}ser"):
        name = series.findtext("{*}tx//{*}v")
        labels = _points(series, "cat") or _points(series, "xVal")
        for index, value in (_points(series, "val") or _points(series, "yVal")).items():
            label = labels.get(index, "")
            rows.setdefault((index, label), [label]).append(f"{name}: {value}" if name else value)
    return [*drawing_texts(root), *("; ".join(filter(None, row)) for row in rows.values())]


def _points(series: Any, axis: str) -> dict[str | None, str]:
    points = reversed(series.findall(f"{{*}}{axis}//{{*}}pt"))  # of several tiers, the first is the finest
    return dict(reversed({point.get("idx"): point.findtext("{*}v") or "" for point in points}.items()))

"""Word's runs of text: what their styles, symbol fonts and form fields mean, in terms that Mammoth reads."""

from collections.abc import Iterator
from functools import cache
from typing import Any

from lxml import etree
from mammoth.docx.dingbats import dingbats

from .office import attribute, name_of

Styles = dict[str | None, Any]  # by id

_OFF = ("0", "false", "off")
_SYMBOL_FONTS = {font for font, _ in dingbats}
_CHECK_BOXES = str.maketrans("🗹🗷🞎🞏", "☑☒☐☐")
_MAX_LINEAGE = 10  # a damaged file's styles may be based on each other


def lineage(styles: Styles, name: str | None) -> Iterator[Any]:
    """A style, then the one that it is based on, and so on."""
    for _ in range(_MAX_LINEAGE):
        if name not in styles:
            return
        yield styles[name]
        name = attribute(styles[name].find("{*}basedOn"))


def child(parent: Any, name: str, **attributes: str) -> Any:
    """The first child of that name, which is made if there is none."""
    word = namespace(parent)
    if (found := parent.find(word + name)) is None:
        parent.insert(0, found := etree.Element(word + name))
    found.attrib.update({word + key: value for key, value in attributes.items()})
    return found


def new_run(sibling: Any, text: str) -> Any:
    run = etree.Element(namespace(sibling) + "r")
    child(run, "t").text = text
    return run


def new_paragraph(sibling: Any, text: str) -> Any:
    paragraph = etree.Element(namespace(sibling) + "p")
    paragraph.append(new_run(sibling, text))
    return paragraph


def namespace(element: Any) -> str:
    return element.tag.partition("}")[0] + "}"


def spell_out_runs(root: Any, styles: Styles) -> None:
    """Mammoth sees only a run's own format, and no double strike, symbol font or drop-down list."""

    @cache
    def inherited(name: str | None) -> dict[str, Any]:
        return {
            key: value for style in list(lineage(styles, name))[::-1] for key, value in _format(style).items()
        }

    for run in list(root.iter(namespace(root) + "r")):
        paragraph = next(run.iterancestors("{*}p"), run)
        form = inherited(attribute(paragraph.find("{*}pPr/{*}pStyle")))
        form = form | inherited(attribute(run.find("{*}rPr/{*}rStyle"))) | _format(run)
        on = {
            name
            for name in ("vanish", "strike", "dstrike", "b")
            if name in form and attribute(form[name]) not in _OFF
        }
        if "vanish" in on:
            run.clear()
            continue
        if "strike" in form or "dstrike" in form:
            child(child(run, "rPr"), "strike", val=str(int(bool(on & {"strike", "dstrike"}))))
        if "b" in on:  # it tells a table's header
            child(child(run, "rPr"), "b")
        lift = attribute(form.get("position")) or ""  # in half points
        lifted = lift.isdecimal() and int(lift) > 4 and len(run.findtext("{*}t") or "") < 5
        if shift := attribute(form.get("vertAlign")) or "superscript" * lifted:
            child(child(run, "rPr"), "vertAlign", val=shift)
            if shift != "baseline":  # or an exponent that is partly bold would come out as two
                etree.strip_elements(run, "{*}b", "{*}i")
        _spell_out_content(run, attribute(form.get("rFonts"), "ascii"))


def _format(holder: Any) -> dict[str, Any]:
    return {name_of(setting): setting for setting in holder.iterfind("{*}rPr/*")}


def _spell_out_content(run: Any, font: str | None) -> None:
    for part in list(run):
        name = name_of(part)
        if name == "t" and font in _SYMBOL_FONTS:
            part.text = "".join(_symbol(font, ord(letter)) for letter in part.text or "")
        elif name == "sym":
            part.text = _symbol(attribute(part, "font"), int(attribute(part, "char") or "20", 16))
        elif name in ("br", "cr", "ptab"):
            part.text = " "
        elif name == "fldChar" and (entries := part.findall(".//{*}ddList/{*}listEntry")):
            chosen = int(attribute(part.find(".//{*}ddList/{*}result")) or 0)
            run.addprevious(new_run(run, attribute(entries[chosen % len(entries)]) or ""))
        if name in ("sym", "br", "cr", "ptab"):
            part.tag = namespace(run) + "t"


def _symbol(font: str | None, code: int) -> str:
    """What a symbol font draws for a code, which Word may have moved to the private block at F000."""
    return chr(dingbats.get((font, code - 0xF000 if code >> 8 == 0xF0 else code), code)).translate(
        _CHECK_BOXES
    )

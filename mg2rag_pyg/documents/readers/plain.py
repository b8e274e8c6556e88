"""Plain text."""

import re

from ..draft import Draft
from ..opening import decode

BULLET = r"(?:[-–*☒☐•◦▪■▶●‣\uf0b7]|\(?\d{1,2}[.)]|\(?[a-z]\)|\[\d+\])\s"
_HEADING = re.compile(r"(?:[=*#~-]{3,}\n)?(?=.*\w)(.+)\n *([=*#~^-])\2{2,}(?:\n|$)")


def read(data: bytes) -> Draft:
    """Blank lines separate paragraphs, and a bullet starts one. An underlined line is a heading."""
    draft = Draft()
    underlines: dict[str, int] = {}
    text = "\n".join(line.rstrip() for line in decode(data).splitlines())
    for number, block in enumerate(re.split(r"\n{2,}", text.strip())):
        if heading := _HEADING.match(block[:600]):
            if number == 0:
                draft.title = " ".join(heading[1].split())
            draft.heading(heading[1], underlines.setdefault(heading[2], len(underlines) + 1))
            block = block[heading.end() :]
        for paragraph in re.split(rf"\n(?= *{BULLET})", block):
            draft.paragraph(paragraph)
    return draft

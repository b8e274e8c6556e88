"""Plain text."""

import re

from ..errors import InputError
from .draft import Draft


def decode(data: bytes, encoding: str = "utf-8-sig") -> str:
    """The text of a file, with Unix line ends."""
    text = data.decode(encoding)
    if "\0" in text:
        raise InputError("holds NUL bytes, so it is not text; save the file as UTF-8")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read(data: bytes) -> Draft:
    """Blank lines separate paragraphs. A line of = or - under a line makes it a heading."""
    draft = Draft()
    text = "\n".join(line.rstrip() for line in decode(data).splitlines())
    for block in re.split(r"\n{2,}", text.strip()):
        if heading := re.match(r"(?:[=*#~-]{3,}\n)?(.*\w.*)\n[=*#~^-]{3,}(?:\n|$)", block[:300]):
            draft.title = draft.title or ("" if draft.sections else heading[1].strip())
            draft.section(heading[1].strip())
            block = block[heading.end() :]
        draft.paragraph(block)
    return draft

"""A document while a format's reader is writing it."""

from dataclasses import dataclass, field
from typing import Any

from . import limits
from .document import Section

WIKI = "wiki:"  # what a link that was written as `[[Name]]` starts with
_MAX_HEADING = 200  # characters
_MAX_ATTACHED = 300


def is_icon(width: int, height: int) -> bool:
    """Too small to be a figure: an icon, a bullet or a rule."""
    return max(width, height) <= 48 or min(width, height) < 12


@dataclass
class Draft:
    """Paragraphs in reading order, with sections and figures at offsets in their joined text."""

    title: str = ""
    metadata: dict[str, Any] = field(default_factory=dict)
    sections: list[Section] = field(default_factory=list)
    figures: list[tuple[str | bytes, int, str]] = field(default_factory=list)  # link or data, offset, name
    icons: bool = False  # whether small images are decoration, as on a web page
    scanned: bool = False  # whether the words in its figures are in its text already
    image_links: list[str] = field(default_factory=list)  # to all images, logos and buttons included
    links: list[tuple[str, int]] = field(default_factory=list)  # to other files, as written, with offsets
    aliases: list[str] = field(default_factory=list)
    _paragraphs: list[str] = field(default_factory=list)
    _next: int = 0  # the offset of the next paragraph
    _image_bytes: int = 0
    _trail: list[tuple[int, str]] = field(default_factory=list)  # the open headings, with their levels
    _bare: bool = False  # the last heading has no text yet
    _page: int | None = None

    @property
    def text(self) -> str:
        return "\n\n".join(self._paragraphs)

    def paragraph(self, text: str, *, attach: bool = False) -> None:
        """Add a paragraph, or `attach` a line to the last one."""
        if not (text := text.strip()):
            return
        if attach and len(self._paragraphs[-1]) < _MAX_ATTACHED:
            self._paragraphs[-1] += "\n" + text
            self._next += len(text) + 1
        else:
            self._paragraphs.append(text)
            self._next += len(text) + 2
        self._bare = False
        limits.check(self._next - 2, limits.MAX_TEXT_BYTES, "characters")

    def heading(self, text: str, level: int) -> None:
        """Start a section named by its open headings: `Chapter > Part`. The title is not repeated."""
        if not (text := " ".join(text.split())):
            return
        if len(text) > _MAX_HEADING:  # a paragraph in a heading's style
            return self.paragraph(text)
        self.close(level)
        self._trail = [*(above for above in self._trail if above[0] < level), (level, text)]
        self._bare = True
        self._section()

    def close(self, level: int = 0) -> None:
        """End the sections of `level` and below. A heading with nothing under it becomes its own text."""
        if self._bare and self._trail[-1][0] >= level and self._trail[-1][1] != self.title:
            self.paragraph(self._trail[-1][1])

    def page(self, number: int, *, slide: bool = False) -> None:
        """Start a page. A slide is not under the headings of the one before."""
        if slide:
            self.close()
            self._trail, self._bare = [], False
        self._page = number
        self._section()

    def page_picture(self, image: bytes) -> None:
        """Add the picture of the page just started. By its name it belongs to all the page's chunks."""
        self.figure(image, f"page {self._page}", before=True)

    def _section(self) -> None:
        if self.sections and self.sections[-1].start == self._next:
            self.sections.pop()
        trail = [text for _, text in self._trail if text != self.title]
        self.sections.append(Section(self._next, " > ".join(trail[-3:]), self._page))

    def link(self, target: str) -> None:
        """Add a link from the next paragraph."""
        self.links.append((target, self._next))

    def figure(self, image: str | bytes, name: str = "", *, before: bool = False) -> None:
        """Anchor an image to the end of the last paragraph, or, `before` it, to the start of the next."""
        if isinstance(image, bytes):
            self._image_bytes += len(image)
            limits.check(self._image_bytes, limits.MAX_UNZIPPED_BYTES, "bytes of images")
        start = self.sections[-1].start if self.sections else 0
        self.figures.append((image, self._next if before else max(self._next - 3, start), name))

"""A document while a format's reader is writing it."""

from dataclasses import dataclass, field
from typing import Any

from . import limits
from .document import Section

MIN_FIGURE_SIDE = 48  # pixels; anything smaller is an icon, a bullet or a rule


@dataclass
class Draft:
    """Paragraphs in reading order, with sections and figures at offsets in their joined text."""

    title: str = ""
    metadata: dict[str, Any] = field(default_factory=dict)
    sections: list[Section] = field(default_factory=list)
    figures: list[tuple[str | bytes, int, str]] = field(default_factory=list)  # link or data, offset, name
    problems: list[str] = field(default_factory=list)  # parts that could not be read
    _paragraphs: list[str] = field(default_factory=list)
    _next: int = 0  # the offset of the next paragraph
    _image_bytes: int = 0

    @property
    def text(self) -> str:
        return "\n\n".join(self._paragraphs)

    def paragraph(self, text: str) -> None:
        if text := text.strip():
            self._paragraphs.append(text)
            self._next += len(text) + 2
            limits.check(self._next - 2, limits.MAX_TEXT_BYTES, "characters")

    def section(self, heading: str, page: int | None = None) -> None:
        """Start a section at the next paragraph. It replaces one that is still empty."""
        if self.sections and self.sections[-1].start == self._next:
            self.sections.pop()
        self.sections.append(Section(self._next, heading, page))

    def figure(self, image: str | bytes, name: str = "", *, before: bool = False) -> None:
        """Anchor an image to the end of the last paragraph, or, `before` it, to the start of the next."""
        if isinstance(image, bytes):
            self._image_bytes += len(image)
            limits.check(self._image_bytes, limits.MAX_UNZIPPED_BYTES, "bytes of images")
        start = self.sections[-1].start if self.sections else 0
        self.figures.append((image, self._next if before else max(self._next - 3, start), name))

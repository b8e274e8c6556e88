"""From the lines on a PDF's pages to paragraphs: running heads go, wrapped lines and words are joined."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import median

import regex

from .plain import BULLET

_PAGE_NUMBER = re.compile(
    r"(?i)\W*(?:page )?(?:\d{1,4}|(?=[ivx])x{0,3}(?:ix|iv|v?i{0,3}))(?: ?(?:of|/) ?\d+)?\W*"
)
_UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\u3000-\u303f\uff00-\uffef]")
SENTENCE_END = re.compile(r"[.!?:。！？][\"'”’)\]]*(?=\s|$)")


@dataclass(eq=False, slots=True)
class Line:
    """A line of text. Positions are in points, with y upwards."""

    text: str
    left: float
    right: float
    y: float  # the baseline
    size: float  # the font's
    level: int = 0  # of a heading
    full: bool = False  # the next word would not have fitted


@dataclass
class Page:
    lines: list[Line]
    bottom: float
    top: float
    figures: list[tuple[bytes, float]] = field(default_factory=list)  # an image, and the y of its lower edge
    picture: bytes | None = None  # the whole page, if it has no text


def body_size(pages: list[Page]) -> float:
    """The font size of most of the text."""
    sizes: Counter[float] = Counter()
    for page in pages:
        for line in page.lines:
            sizes[line.size] += len(line.text)
    return max(sizes, key=sizes.__getitem__, default=0)


def drop_furniture(pages: list[Page], body: float) -> None:
    """Remove page numbers, and lines at a height in the margin where most text recurs or counts the pages."""
    bands: dict[int, list[tuple[Line, set[object]]]] = defaultdict(list)
    for number, page in enumerate(pages):
        for line in _margins(page):
            keys: set[object] = {line.text}
            for digits in re.finditer(r"\b\d{1,4}\b", line.text):  # one that goes up with the page
                rest = line.text[: digits.start()], line.text[digits.end() :]
                at_edge = not all(rest) and not line.text.endswith(".")
                keys.add((int(digits[0]) - number, at_edge or rest))
            bands[round(line.y / 3)].append((line, keys))
    furniture = set()
    for band in bands.values():
        counts = Counter(key for _, keys in band for key in keys)
        recurring = {
            line for line, keys in band if max(counts[key] for key in keys) >= (3 if len(pages) > 3 else 2)
        }
        running = 2 * len(recurring) > len(band) >= len(pages) / 4
        for line, _ in band:
            large = line.size > 1.25 * body and counts[line.text] <= max(len(pages) / 2, 1)  # a slide's title
            if not large and (
                _PAGE_NUMBER.fullmatch(line.text) or (running and (line in recurring or len(band) > 8))
            ):
                furniture.add(line)
    if any(line not in furniture for page in pages for line in page.lines):
        for page in pages:
            page.lines = [line for line in page.lines if line not in furniture]


def _margins(page: Page) -> Iterator[Line]:
    """The lines at the top and at the bottom that a gap sets off from the rest."""
    margin = 0.15 * (page.top - page.bottom)
    for sign, edge in ((1, page.bottom), (-1, page.top)):
        lines = sorted(page.lines, key=lambda line: sign * line.y)
        outer = 0
        for count, line in enumerate(lines[:4], 1):
            if abs(line.y - edge) > margin:
                break
            if count == len(lines) or abs(lines[count].y - line.y) > 1.6 * line.size:
                outer = count
                if abs(line.y - edge) > margin / 2:
                    break
        yield from lines[:outer]


def paragraphs(lines: list[Line]) -> Iterator[list[Line]]:
    """Group the lines of a page, which are in reading order."""
    steps = [(a.y - b.y) / b.size for a, b in pairwise(lines) if 0.9 < (a.y - b.y) / b.size < 2.6]
    leading = median(sorted(steps)[: len(steps) // 2 + 1]) if steps else 1.2
    start = 0
    for i, line in enumerate(lines):
        column = [o for o in lines[max(i - 8, 0) : i + 9] if abs(o.left - line.left) < 4 * line.size]
        following = lines[min(i + 1, len(lines) - 1)]
        word = 1 if _UNSPACED.match(following.text) else len(following.text.split()[0])
        room = max(other.right for other in column) - line.right
        line.full = room < (word + 3) * 0.55 * line.size and line.right - line.left > 10 * line.size
        if following is line or _breaks(line, following, leading):
            yield lines[start : i + 1]
            start = i + 1


def _breaks(line: Line, following: Line, leading: float) -> bool:
    step = (line.y - following.y) / max(line.size, following.size)
    if line.level or following.level:
        return line.level != following.level or not 0 < step < 1.6
    if abs(step) < 0.5:  # the same line, after a superscript or a wide space
        return False
    if abs(line.size - following.size) > 0.15 * line.size or step > 1.2 * leading:
        return True
    ended = any(end.end() == len(line.text) for end in SENTENCE_END.finditer(line.text))
    if re.match(BULLET, following.text) and (ended or not line.full or not following.text[0].isdigit()):
        return True
    if step < 0:  # the next column
        return ended or not line.full
    if not ended and following.text[0].islower() and line.right - line.left > 15 * line.size:
        return False
    return not line.full or (ended and following.left > line.left + 0.8 * line.size)


class Joiner:
    """Joins lines. A hyphen at a line's end stays if the document spells the word with one elsewhere."""

    def __init__(self, pages: list[Page]) -> None:
        lines = (line.text.lower() for page in pages for line in page.lines)
        self.words: Counter[str] = Counter()
        broken = False
        for text in lines:
            words = re.findall(r"\w+(?:-\w+)*", text)
            self.words.update(words[broken : len(words) - text.endswith("-")])
            broken = text.endswith("-")

    def __call__(self, texts: list[str]) -> str:
        parts = []
        for text, following in pairwise([*texts, ""]):
            head, tail = re.search(r"\b(\w+)-$", text), re.match(r"\w+", following)
            if head and tail:
                parts.append(text if self._is_compound(head[1], tail[0]) else text[:-1])
            elif re.search(r"://(?:\S*[-_/=])?$", text) and re.match(r"\S*[/=.]\S", following):  # a URL
                parts.append(text)
            else:
                parts.append(text if _UNSPACED.match(text[-1]) and _UNSPACED.match(following) else text + " ")
        return "".join(parts).strip()

    def _is_compound(self, head: str, tail: str) -> bool:
        hyphened, solid = self.words[f"{head}-{tail}".lower()], self.words[(head + tail).lower()]
        if hyphened or solid:
            return hyphened > solid
        if not (head + tail).isalpha() or (tail[0].isupper() and not head.isupper()):
            return True
        return all(len(part) > 2 and self.words[part.lower()] for part in (head, tail))

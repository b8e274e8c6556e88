"""One self-contained HTML page that shows why each hit was found. It loads nothing from anywhere."""

import base64
import hashlib
import html
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from ..documents import ImageSource
from ..documents.images import load_image
from ..generation import Answer
from ..generation.generator import data_url
from ..retrieval.hits import Results
from .layout import draw
from .terminal import place, printable, shorten

_IMAGES_PER_HIT = 4


class Picture(NamedTuple):
    url: str
    width: int
    height: int


def picture(source: ImageSource, side: int = 640) -> Picture:
    """An image, upright and shrunk, for use inside a page."""
    image = load_image(source, side)
    return Picture(data_url(image), *image.size)


def render(found: Results | Answer) -> str:
    """The query, the answer if there is one, each hit with its evidence, and the subgraph around them."""
    answer, results = (found, found.results) if isinstance(found, Answer) else (None, found)
    hits = [*answer.passages, *results[len(answer.passages) :]] if answer else results
    paths = dict.fromkeys(image.path for hit in hits for image in hit.images[:_IMAGES_PER_HIT])
    return fill(
        "results.html",
        query=results.query,
        photo=None if results.query.image is None else picture(results.query.image),
        answer=answer,
        hits=hits,
        images_per_hit=_IMAGES_PER_HIT,
        pictures={path: (number, picture(path)) for number, path in enumerate(paths) if path.exists()},
        graph=draw(results.subgraph()),
    )


def embed(found: Results | Answer) -> str:
    """The page in a sandboxed frame, for a notebook's `_repr_html_`."""
    style = "width:100%;height:680px;border:1px solid #8884;border-radius:8px;resize:vertical"
    page = html.escape(render(found))
    return f'<iframe title="Evidence" sandbox="allow-scripts" style="{style}" srcdoc="{page}"></iframe>'


def fill(template: str, **values: Any) -> str:
    """Render a template that extends `shell.html`. Every string in `values` is shown as text."""
    return printable(_environment().get_template(template).render(values))


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(place=place, shorten=shorten)
    # The page's policy admits this one style sheet and this one script, by their hashes.
    for name, file in ("style", "page.css"), ("script", "graph.js"):
        text = (files(__package__) / "templates" / file).read_text(encoding="utf-8")
        digest = base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
        environment.globals.update({name: Markup(text), f"{name}_hash": digest})
    return environment

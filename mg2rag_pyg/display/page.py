"""One self-contained HTML page that shows why each hit was found. It loads nothing from anywhere."""

import base64
import hashlib
import html
from dataclasses import replace
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from ..documents import ImageSource
from ..documents.images import load_image
from ..generation import Answer
from ..generation.generator import data_url
from ..retrieval.hits import Hit, ImageMatch, Results
from .layout import draw
from .wording import direct_match, place, printable, shorten, step_labels

_IMAGES_PER_HIT = 4
_ENLARGED = 1024  # pixels a side


class Picture(NamedTuple):
    """An image inside a page: its data URL, and its size in pixels."""

    url: str
    width: int
    height: int


def picture(source: ImageSource, side: int = 640) -> Picture:
    """An image, upright and shrunk, for use inside a page."""
    image = load_image(source, side)
    return Picture(data_url(image), *image.size)


def render(found: Results | Answer) -> str:
    """A search or an answer as an HTML page: the query, each hit with its evidence, and their subgraph."""
    answer, results = (found, found.results) if isinstance(found, Answer) else (None, found)
    hits = list(results)
    for rank, passage in enumerate(answer.passages if answer else ()):
        hits[rank] = replace(passage, chain=hits[rank].chain)  # even if the prompt left it out
    images = [_images(hit) for hit in hits]
    paths = dict.fromkeys(image.path for own in images for image in own)
    return fill(
        "results.html",
        query=results.query,
        match=results.match,
        photo=None if results.query.image is None else picture(results.query.image, _ENLARGED),
        answer=answer,
        hits=hits,
        images=images,
        pictures={path: (number, picture(path, _ENLARGED)) for number, path in enumerate(paths)},
        graph=draw(results.subgraph(), [hit.score for hit in hits]),
    )


def _images(hit: Hit) -> list[ImageMatch]:
    """The picture of the hit's page, if it has one, and then its best images."""
    images = [image for image in hit.images if image.path.exists()]
    return sorted(images, key=lambda image: image.name != f"page {hit.position.page}")[:_IMAGES_PER_HIT]


def embed(found: Results | Answer) -> str:
    """The page in a sandboxed frame, for a notebook's `_repr_html_`."""
    style = "width:100%;height:680px;border:1px solid #8884;border-radius:8px;resize:vertical"
    page = html.escape(render(found))
    return f'<iframe title="Evidence" sandbox="allow-scripts" style="{style}" srcdoc="{page}"></iframe>'


def fill(template: str, **values: Any) -> str:
    """Render a template that extends `shell.html`. Every string in `values` is shown as text."""
    return printable(_environment().get_template(template).render(values), directions=True)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(place=place, shorten=shorten, step_labels=step_labels)
    environment.globals.update(direct_match=direct_match)
    # The page's policy admits this one style sheet and this one script, by their hashes.
    for name, parts in ("style", ["page.css"]), ("script", ["pictures.js", "labels.js", "graph.js"]):
        text = "".join((files(__package__) / "templates" / part).read_text("utf-8") for part in parts)
        digest = base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
        environment.globals.update({name: Markup(text), f"{name}_hash": digest})
    return environment

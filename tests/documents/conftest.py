import io

import numpy as np
import pytest
from PIL import Image

from mg2rag_pyg.documents.files import read_documents


@pytest.fixture(autouse=True)
def ocr_cache(tmp_path_factory, monkeypatch):
    """An empty folder in place of the user's cache."""
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setattr("mg2rag_pyg.documents.readers.ocr.user_cache_path", lambda name: folder)
    return folder


@pytest.fixture
def write(tmp_path):
    """Write text or bytes to a path under `tmp_path`."""

    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def read(write):
    """The one document in a file with this content."""

    def read(name, content):
        (document,) = read_documents(write(name, content), strict=True)
        return document

    return read


@pytest.fixture
def png():
    def png(colour="red", size=(120, 80)):
        image, data = Image.new("RGB", size, colour), io.BytesIO()
        image.paste("black", (0, 0, 5, 5))
        image.save(data, "PNG")
        return data.getvalue()

    return png


@pytest.fixture
def photo():
    """A PNG of smooth, varied colours."""

    def photo(seed=0):
        colours = np.random.default_rng(seed).integers(0, 256, (4, 6, 3), np.uint8)
        Image.fromarray(colours).resize((300, 200), Image.Resampling.BICUBIC).save(
            data := io.BytesIO(), "PNG"
        )
        return data.getvalue()

    return photo


@pytest.fixture
def outline():
    """(heading, page, text) for each section of a document."""

    def outline(document):
        ends = [section.start for section in document.sections[1:]] + [None]
        pairs = zip(document.sections, ends, strict=True)
        return [(s.heading, s.page, document.text[s.start : end].strip()) for s, end in pairs]

    return outline

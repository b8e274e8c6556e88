import base64
import hashlib
import io
import struct
import sys
import zlib

import numpy as np
import pytest
from PIL import Image, ImageOps

from mg2rag_pyg.documents.images import image_digest, load_image
from mg2rag_pyg.errors import InputError

_Y, _X = np.mgrid[:120, :200]
PHOTO = Image.fromarray(np.dstack([_X, 2 * _Y, 250 - _X]).astype(np.uint8))


def saved(image, kind="PNG", **options):
    data = io.BytesIO()
    image.save(data, kind, **options)
    return data.getvalue()


def difference(a, b):
    assert (a.mode, a.size) == ("RGB", b.size)
    return np.abs(np.asarray(a, float) - np.asarray(b.convert("RGB"))).mean()


@pytest.mark.parametrize("max_side", [None, 40])
@pytest.mark.parametrize(
    ("mode", "kind"),
    [("RGB", kind) for kind in ("JPEG", "WEBP", "BMP", "TIFF", "AVIF")]
    + [("RGBA", "PNG"), ("CMYK", "JPEG"), ("CMYK", "TIFF")],
)
def test_one_picture_saved_many_ways(mode, kind, max_side):
    options = {} if kind == "TIFF" else {"quality": 95}
    image = load_image(saved(PHOTO.convert(mode), kind, **options), max_side)
    assert image.size == ((40, 24) if max_side else (200, 120))
    assert difference(image, load_image(PHOTO, max_side)) < 2


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation(kind, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    upright = ImageOps.exif_transpose(Image.open(io.BytesIO(saved(PHOTO, exif=exif))))
    image = load_image(saved(PHOTO, kind, exif=exif))
    assert difference(image, upright) < 2
    assert difference(load_image(image), image) == 0


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
def test_transparency_is_white(mode):
    drawing = Image.new("RGBA", (4, 4), (0, 0, 0, 0))
    drawing.putpixel((0, 0), (0, 0, 0, 255))
    image = load_image(saved(drawing.convert(mode)))
    assert [image.getpixel((0, 0)), image.getpixel((3, 3))] == [(0, 0, 0), (255, 255, 255)]


@pytest.mark.parametrize(("kind", "white"), [("PNG", np.uint16(257)), ("TIFF", np.float32(1 / 255))])
def test_deep_grey_is_scaled(kind, white):
    grey = PHOTO.convert("L")
    assert difference(load_image(saved(Image.fromarray(np.asarray(grey) * white), kind)), grey) == 0


def test_the_callers_image_is_left_alone():
    image = PHOTO.copy()
    load_image(image, 10)
    assert image == PHOTO


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (saved(PHOTO, "JPEG")[:-900], "truncated"),
        (b"", "not an image"),
        (saved(PHOTO, "PPM"), "not an image"),
    ],
    ids=["cut", "empty", "other-format"],
)
def test_bad_files_are_named(write, content, message):
    with pytest.raises(InputError, match=rf"bad\.jpg: .*{message}"):
        load_image(write("bad.jpg", content))


@pytest.mark.parametrize("side", [12_000, 60_000])
def test_the_pixel_limit_is_read_from_the_header(side):
    data = saved(PHOTO)
    header = b"IHDR" + struct.pack(">II", side, side) + data[24:29]
    with pytest.raises(InputError, match="limit of 120,000,000"):
        load_image(data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:])


def test_digest(write, tmp_path):
    assert image_digest(write("a.jpg", b"abc")) == image_digest(b"abc") == hashlib.sha256(b"abc").hexdigest()
    assert image_digest(PHOTO) == image_digest(PHOTO.copy()) != image_digest(ImageOps.mirror(PHOTO))
    with pytest.raises(InputError, match=r"gone\.jpg: no such"):
        image_digest(tmp_path / "gone.jpg")


# 128 × 64, red on the left and blue on the right, to be turned a quarter clockwise as a phone's photo is.
HEIC = base64.b64decode(
    "AAAAHGZ0eXBoZWljAAAAAG1pZjFoZWljbWlhZgAAAaFtZXRhAAAAAAAAACFoZGxyAAAAAAAAAABwaWN0AAAAAAAAAAAAAAAAAAAA"
    "ADRpbG9jAAAAAERAAAIAAQAAAAABxQABAAAAAAAAACgAAgAAAAAB7QABAAAAAAAAACQAAAA4aWluZgAAAAAAAgAAABVpbmZlAgAA"
    "AAABAABodmMxAAAAABVpbmZlAgAAAQACAABFeGlmAAAAAA5waXRtAAAAAAABAAAA4GlwcnAAAADAaXBjbwAAAHhodmNDAQNwAAAA"
    "kAAAAAAAHvAA/P34+AAADwNgAAEAGEABDAH//wNwAAADAJAAAAMAAAMAHroCQGEAAQArQgEBA3AAAAMAkAAAAwAAAwAeoBAgQWW6"
    "kkprm4CGgwIAAAMAMgAAAwACEGIAAQAHRAHBcrAiQAAAABNjb2xybmNseAABAA0ABoAAAAAUaXNwZQAAAAAAAACAAAAAQAAAABBw"
    "aXhpAAAAAAMICAgAAAAJaXJvdAMAAAAYaXBtYQAAAAAAAAABAAEFgQIDBIUAAAAaaXJlZgAAAAAAAAAOY2RzYwACAAEAAQAAAFRt"
    "ZGF0AAAAJCgBrxmA93yFN//4oYf+a1r/r8FeK1rv/9x2tfrbNf+HE9GsmAAAAAZFeGlmAABNTQAqAAAACAABARIAAwAAAAEABgAA"
    "AAAAAA=="
)


def test_heic(read):
    (figure,) = read("IMG_7.HEIC", HEIC).figures
    image = load_image(figure.image)
    assert image.size == (64, 128)
    assert image.getpixel((30, 20)) == pytest.approx((255, 0, 0), abs=20)
    with pytest.raises(InputError, match="cut"):
        read("cut.heic", HEIC[:-40])


def test_heic_names_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "pi_heif", None)
    with pytest.raises(InputError, match=r"mg2rag-pyg\[heic\]"):
        load_image(HEIC)

"""The one image loader: whatever a camera or editor saved, as upright 8-bit RGB."""

import hashlib
import io
import os
import re
import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from PIL import ExifTags, Image, ImageSequence, TiffImagePlugin, UnidentifiedImageError

from ..errors import InputError, MissingExtra, require
from . import limits
from .document import ImageSource
from .opening import located

FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF")
SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jfif", ".png", ".webp", ".gif", ".bmp", ".tif", ".tiff", ".avif", ".heic", ".heif"}
)
_HEIC = re.compile(rb"....ftyp(?!.{0,24}avif)(?:hei[cxms]|hev[cx]|m[is]f1)", re.DOTALL)

# By EXIF orientation. `ImageOps.exif_transpose` also rewrites the other tags, and fails on odd ones.
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def load_image(source: ImageSource, max_side: int | None = None, *, frame: int = 0) -> Image.Image:
    """Decode an image, shrunk to fit `max_side` if given. Transparency is laid on white."""
    with _opened(source) as image:
        if frame:
            image.seek(frame)
        if max_side and image is not source:
            # A JPEG decodes at 1/2, 1/4 or 1/8 scale; twice the size leaves room to filter.
            scale = 2 * max_side / max(image.size)
            image.draft(None, (int(image.width * scale) + 1, int(image.height * scale) + 1))
        return _decode(image, max_side)


def tiff_pages(source: ImageSource) -> list[int]:
    """The frames of a TIFF that are pages, and not previews. Any other image has the one."""
    with _opened(source) as image:
        if not isinstance(image, TiffImagePlugin.TiffImageFile):
            return [0]
        pages = []
        for number, _ in enumerate(ImageSequence.Iterator(image)):
            limits.check(number + 1, limits.MAX_PAGES, "pages")
            limits.check(image.width * image.height, limits.MAX_PIXELS, "pixels")
            if not image.tag_v2.get(ExifTags.Base.NewSubfileType, 0) & 1:
                pages.append(number)
        return pages


def _formats(file: io.BytesIO | Path) -> tuple[str, ...]:
    """The formats to try. HEIC's decoder is under the LGPL, so it is an extra."""
    with io.BytesIO(file.getvalue()) if isinstance(file, io.BytesIO) else file.open("rb") as stream:
        if not _HEIC.match(stream.read(64)):
            return FORMATS
    try:
        require("pi_heif", "heic").register_heif_opener()
    except MissingExtra as error:
        raise InputError(str(error)) from None
    return ("HEIF",)


@contextmanager
def _opened(source: ImageSource) -> Iterator[Image.Image]:
    """An image that is not decoded yet. Whatever then goes wrong with it is an `InputError`."""
    with located(_name(source)), warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="PIL")  # odd EXIF, and a pixel limit lower than ours
        try:
            if isinstance(source, Image.Image):
                yield source
                return
            file = io.BytesIO(source) if isinstance(source, bytes) else _checked(source)
            with Image.open(file, formats=_formats(file)) as image:
                limits.check(image.width * image.height, limits.MAX_PIXELS, "pixels")
                yield image
        except UnidentifiedImageError:
            raise InputError(f"not an image in one of the formats {', '.join(FORMATS)}, HEIC") from None
        except Image.DecompressionBombError:
            raise InputError(f"over the limit of {limits.MAX_PIXELS:,} pixels") from None
        except (InputError, OSError):
            raise
        except (SyntaxError, ValueError, TypeError, RuntimeError, struct.error) as error:
            raise InputError(f"damaged image ({error})") from None


def image_digest(source: ImageSource) -> str:
    """SHA-256 of the encoded bytes, or of a Pillow image's pixels."""
    if isinstance(source, Image.Image):
        image = load_image(source)
        source = repr(image.size).encode() + image.tobytes()
    if isinstance(source, bytes):
        return hashlib.sha256(source).hexdigest()
    with located(_name(source)), _checked(source).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _name(source: ImageSource) -> str:
    return "image in memory" if isinstance(source, bytes | Image.Image) else os.fspath(source)


def _checked(source: str | os.PathLike[str]) -> Path:
    path = Path(source)
    if not path.is_file():
        raise InputError("URLs are not fetched" if "://" in str(source) else "no such image file")
    limits.check(path.stat().st_size, limits.MAX_FILE_BYTES, "bytes")
    return path


def _decode(image: Image.Image, max_side: int | None) -> Image.Image:
    limits.check(image.width * image.height, limits.MAX_PIXELS, "pixels")
    if 0 in image.size:
        raise InputError("the image has no pixels")
    image.load()
    turn = _UPRIGHT.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    image = _to_rgb(image.copy() if turn is None else image.transpose(turn))
    if max_side:
        image.thumbnail((max_side, max_side), Image.Resampling.BICUBIC, reducing_gap=None)
    image.info = {}
    return image


def _to_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):  # 16-bit or float grey, which `convert` would clip to white
        import numpy as np

        pixels = np.nan_to_num(np.asarray(image, dtype=np.float32))
        white = 65535 if ";16" in image.mode else next((w for w in (1, 255) if pixels.max() <= w), 65535)
        image = Image.fromarray((pixels * (255 / white)).round().clip(0, 255).astype(np.uint8))
    if image.mode == "CMYK" and image.info.get("icc_profile"):
        from PIL import ImageCms

        inks, screen = io.BytesIO(image.info["icc_profile"]), ImageCms.createProfile("sRGB")
        try:
            image = ImageCms.profileToProfile(image, inks, screen, outputMode="RGB") or image
        except ImageCms.PyCMSError:  # editors leave an RGB profile behind when they convert
            image = image.convert("RGB")
    if image.has_transparency_data:
        layer = image.convert("RGBA")
        image = Image.new("RGB", image.size, "white")
        image.paste(layer, mask=layer)
    return image if image.mode == "RGB" else image.convert("RGB")

"""The words in an image, by RapidOCR, whose models come in its wheel."""

import hashlib
import json
import os
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import astuple
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from platformdirs import user_cache_path

from .layout import Box, Line

SIDE = 2000  # pixels; a larger image is read no better
GLANCE_SIDE = 480  # enough to tell a page of text from a photo
_SMALLEST = 150  # pixels; a smaller image is an icon or a thumbnail
_FIND_SIDES = (800, 1280)  # at which lines are looked for: the second if the type is small
_SMALL_TYPE = 14  # the height of a line, in pixels
_MOSTLY_TEXT = 0.04  # the share of an image that its lines cover
_LEGIBLE, _UPRIGHT = (
    0.6,
    0.85,
)  # the confidence below which a line is dropped, and the page may be upside down
_SETTINGS = (SIDE, GLANCE_SIDE, _FIND_SIDES, _SMALL_TYPE, _MOSTLY_TEXT, _LEGIBLE, _UPRIGHT)

_ENGINE = threading.Lock()  # the detector's resolution is set for each call


def read_lines(image: Image.Image, known: Sequence[Box] = ()) -> list[Line]:
    """The lines of text in an RGB image, with positions in its pixels, less those in the `known` regions."""
    return _cached(image, list(known), glance=False)


def is_mostly_text(image: Image.Image) -> bool:
    """Tell a page from a photo at a tenth of the cost of reading it. `GLANCE_SIDE` pixels are enough."""
    if max(image.size) < _SMALLEST:
        return False
    shapes = [sorted((line.box.width, line.box.height)) for line in _cached(image, [], glance=True)]
    covered = sum(short * long for short, long in shapes if long > 2 * short)  # a blob is no line
    return covered >= _MOSTLY_TEXT * image.width * image.height


def _cached(image: Image.Image, known: list[Box], glance: bool) -> list[Line]:
    """Look at an image once, however often its file is indexed. A `glance` finds lines but reads none."""
    recipe = repr((version("rapidocr"), _SETTINGS, image.size, known, glance))
    key = hashlib.sha256(recipe.encode() + image.tobytes()).digest()
    path = user_cache_path("mg2rag") / "ocr" / hashlib.sha256(key).hexdigest()
    with suppress(OSError, ValueError, TypeError):
        return [Line(Box(*box), *rest) for box, *rest in json.loads(_masked(path.read_bytes(), key))]
    with _ENGINE:
        pixels = np.asarray(image)[:, :, ::-1]
        lines = _glance(pixels) if glance else _read(pixels, known)
    with suppress(OSError):  # a read-only home only costs time
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(_masked(json.dumps(list(map(astuple, lines))).encode(), key))
    return lines


def _masked(data: bytes, key: bytes) -> bytes:
    """Mask or unmask a cache entry. Its key is the image's hash, so a deleted page leaves no words behind."""
    return bytes(a ^ b for a, b in zip(data, hashlib.shake_256(key).digest(len(data)), strict=True))


def _glance(pixels: np.ndarray) -> list[Line]:
    corners = _find(pixels, GLANCE_SIDE)
    return [
        Line(Box(0, 0, float(width), float(height)), "", 0)
        for width, height in zip(*_sides(corners), strict=True)
    ]


def _read(pixels: np.ndarray, known: list[Box]) -> list[Line]:
    corners = _find_unknown(pixels, known)
    widths, heights = _sides(corners)
    if not known and heights.sum() > 2 * widths.sum():  # scanned sideways
        pixels = np.rot90(pixels)
        corners = _find_unknown(pixels, known)
    lines, confidence = _recognise(pixels, corners)
    if not known and confidence < _UPRIGHT:
        height, width = pixels.shape[:2]
        turned = np.roll(np.array([width, height], np.float32) - corners, 2, axis=1)
        other_lines, other_confidence = _recognise(np.rot90(pixels, 2), turned)
        if other_confidence > max(confidence + 0.1, _UPRIGHT):
            return other_lines
    return lines


def _find(pixels: np.ndarray, side: int) -> np.ndarray:
    """The corners of each line, clockwise from its top left: [lines, 4, 2]."""
    detector, _ = _models()
    if min(pixels.shape[:2]) * min(side / max(pixels.shape[:2]), 1) <= 16:  # a rule or a dot
        return np.zeros((0, 4, 2), np.float32)
    detector.limit_side_len = side
    corners = detector(np.ascontiguousarray(pixels)).boxes
    return np.zeros((0, 4, 2), np.float32) if corners is None else corners.astype(np.float32)


def _find_unknown(pixels: np.ndarray, known: list[Box]) -> np.ndarray:
    for side in _FIND_SIDES:
        corners = _find(pixels, side)
        scale = side / max(pixels.shape[:2])
        if scale >= 1 or not len(corners) or np.median(np.minimum(*_sides(corners))) * scale >= _SMALL_TYPE:
            break
    return corners[[not any(box.holds(*line.mean(axis=0)) for box in known) for line in corners]]


def _sides(corners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The lines' widths and heights."""
    top_left, top_right, _, bottom_left = corners.transpose(1, 0, 2)
    return np.linalg.norm(top_right - top_left, axis=1), np.linalg.norm(bottom_left - top_left, axis=1)


def _recognise(pixels: np.ndarray, corners: np.ndarray) -> tuple[list[Line], float]:
    """The legible lines, and the mean confidence over the length of all lines."""
    if not len(corners):
        return [], 1.0
    _, recogniser = _models()
    from rapidocr.ch_ppocr_rec import TextRecInput
    from rapidocr.utils.process_img import get_rotate_crop_image

    pixels = np.ascontiguousarray(pixels)
    result = recogniser(TextRecInput([get_rotate_crop_image(pixels, line.copy()) for line in corners]))
    widths, heights = _sides(corners)
    run, rise = (corners[:, 1] - corners[:, 0])[widths.argmax()]
    slope = rise / run if abs(rise) < 0.1 * run else 0  # of a page that lay askew in the scanner
    lines = []
    for (x, y), width, height, text, confidence in zip(
        corners.mean(axis=1), widths, heights, result.txts, result.scores, strict=True
    ):
        if confidence >= _LEGIBLE and any(map(str.isalnum, text)):
            x, y = x + slope * y, y - slope * x
            size = 0.75 * float(min(width, height))  # the detector leaves a margin
            across, down = width / 2 - size / 6, height / 2 - size / 6
            box = Box(*map(float, (x - across, y - down, x + across, y + down)))
            lines.append(Line(box, " ".join(text.split()), size, scanned=True))
    return lines, float(np.average(result.scores, weights=widths))


@cache
def _models() -> tuple[Any, Any]:
    """The detector and the recogniser. They are given their files, so that nothing is ever downloaded."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # ONNX Runtime would report its use to Microsoft
    import rapidocr
    from rapidocr.ch_ppocr_det import TextDetector
    from rapidocr.ch_ppocr_rec import TextRecognizer

    files = Path(rapidocr.__file__).with_name("models")
    settings = rapidocr.RapidOCR(
        params={
            "Global.log_level": "error",
            "EngineConfig.onnxruntime.intra_op_num_threads": _threads(),
            "Det.model_path": str(files / "PP-OCRv6_det_small.onnx"),
            "Det.limit_type": "max",
            "Rec.model_path": str(files / "PP-OCRv6_rec_small.onnx"),
            "Rec.rec_img_shape": [3, 48, 48],  # one line at a time, unpadded: on a CPU, padding is the cost
            "Rec.rec_batch_num": 1,
        }
    ).cfg
    settings.Det.engine_cfg = settings.Rec.engine_cfg = settings.EngineConfig.onnxruntime
    settings.Rec.font_path = None
    return TextDetector(settings.Det), TextRecognizer(settings.Rec)


def _threads() -> int:
    """The cores that this process may use, up to `OMP_NUM_THREADS` or else 8."""
    from loky import cpu_count

    asked = os.environ.get("OMP_NUM_THREADS", "")
    return min(cpu_count(only_physical_cores=True), int(asked) or 8 if asked.isdecimal() else 8)

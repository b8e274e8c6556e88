"""The recall-at-k plot, as SVG."""

import math
from collections.abc import Mapping, Sequence
from xml.etree.ElementTree import Element, SubElement, tostring

# Okabe and Ito's colours, which readers with any colour vision can tell apart.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#000000", "#E69F00", "#CC79A7", "#56B4E9")
_DASHES = ("none", "9 5", "2 4", "12 4 2 4")
_LEFT, _RIGHT, _TOP, _BOTTOM = 60, 500, 20, 320
_MARGIN = 20


def recall_plot(curves: Mapping[str, Sequence[float]], metric: str = "recall") -> str:
    """One line for each label, through its recall at k = 1, 2, ...

    Each line is set a little to the side of the one before, and has other dashes, so that ties show.
    """
    depth = max(map(len, curves.values()))
    floor = min(math.floor(10 * min(map(min, curves.values()))), 9) / 10
    size = f"0 0 {_RIGHT + 70 + 8 * max(map(len, curves))} {max(_BOTTOM + 50, 20 * len(curves) + 30)}"
    svg = Element("svg", xmlns="http://www.w3.org/2000/svg", viewBox=size, style="font: 13px sans-serif")

    def add(tag: str, text: object = "", **attributes: object) -> None:
        named = {name.replace("_", "-"): str(value) for name, value in attributes.items()}
        SubElement(svg, tag, named).text = str(text)

    def x(k: float) -> float:
        return round(_LEFT + _MARGIN + (_RIGHT - _LEFT - 2 * _MARGIN) * (k - 1) / max(depth - 1, 1), 1)

    def y(recall: float) -> float:
        return round(_BOTTOM - (_BOTTOM - _TOP) * (recall - floor) / (1 - floor), 1)

    add("rect", width="100%", height="100%", fill="white")
    for percent in range(round(100 * floor), 101, 10 if floor < 0.6 else 5):
        height = y(percent / 100)
        add("line", x1=_LEFT, x2=_RIGHT, y1=height, y2=height, stroke="#ddd")
        add("text", percent, x=_LEFT - 8, y=height + 4, text_anchor="end")
    step = math.ceil(depth / 10)
    ticks = sorted({1, *range(step, depth + 1, step)})
    for k in ticks:
        add("text", k, x=x(k), y=_BOTTOM + 20, text_anchor="middle")
    add("text", "k", x=(_LEFT + _RIGHT) / 2, y=_BOTTOM + 42, text_anchor="middle")
    add(
        "text",
        "Page recall@k (%)" if metric == "page" else "Recall@k (%)",
        transform=f"translate(16 {y((1 + floor) / 2)}) rotate(-90)",
        text_anchor="middle",
    )
    for number, (label, curve) in enumerate(curves.items()):
        colour, dashes = _COLOURS[number % len(_COLOURS)], _DASHES[number % len(_DASHES)]
        pen = {"stroke": colour, "stroke_width": 2, "stroke_dasharray": dashes}
        aside = min(7, 2 * _MARGIN / len(curves)) * (number - (len(curves) - 1) / 2)
        points = [(round(x(k) + aside, 1), y(recall)) for k, recall in enumerate(curve, 1)]
        add("polyline", points=" ".join(f"{left},{top}" for left, top in points), fill="none", **pen)
        for k in ticks:
            add("circle", cx=points[k - 1][0], cy=points[k - 1][1], r=3, fill=colour)
        height = _TOP + 20 * number
        add("line", x1=_RIGHT + 20, x2=_RIGHT + 48, y1=height, y2=height, **pen)
        add("text", label, x=_RIGHT + 54, y=height + 4)
    return tostring(svg, encoding="unicode") + "\n"

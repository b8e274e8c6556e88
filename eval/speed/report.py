"""The results as JSON, Markdown tables and a scaling plot."""

import json
import platform
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

import torch
from timing import Row, Run, Section

from mg2rag_pyg.errors import require
from mg2rag_pyg.evaluation.tables import markdown_table

LEGEND = (
    "Times are milliseconds a query (medians, with the graph prepared). A peer's cell holds its time, "
    "the ratio to ours and, in brackets, the agreement. † The peer was timed on a smaller batch (at most 16 "
    "queries on a CPU; see `queries` in speed.json), and its time a query is carried over."
)


def describe_run(run: Run) -> dict[str, str]:
    cpu = getattr(torch.cpu, "get_capabilities", dict)().get("cpu_name", platform.machine())
    threads = f"wall clock, {torch.get_num_threads()} threads"
    packages = ["torch", "torch_geometric", "torch_sparse", "igraph"]
    return {
        "hardware": torch.cuda.get_device_name() if run.device == "cuda" else cpu,
        "timing": "process time, one thread" if run.cpu_time else threads,
        "versions": ", ".join(f"{name} {version(name)}" for name in packages if find_spec(name)),
    }


def write(out: Path, about: dict[str, str], sections: list[Section], rows: dict[str, list[Row]]) -> None:
    out.mkdir(parents=True, exist_ok=True)
    records = {
        name: [row._asdict() | {"peers": {k: v._asdict() for k, v in row.peers.items()}} for row in section]
        for name, section in rows.items()
    }
    (out / "speed.json").write_text(json.dumps(about | records, indent=1) + "\n", "utf-8")
    sections = [section for section in sections if rows[section.name]]
    page = ["# Speed", "; ".join(about.values()) + ".", LEGEND]
    for section in sections:
        method = f"{section.method} Agreement: {section.agreement}."
        page += [f"## {section.title}", method, _table(rows[section.name])]
    (out / "speed.md").write_text("\n\n".join(page) + "\n", "utf-8")


def plot(path: Path, sections: list[Section], rows: dict[str, list[Row]]) -> None:
    """Time against size on the synthetic corpora, a panel a section, for the first case of each."""
    figure = require("matplotlib.figure", "bench").Figure((4.2 * len(sections), 3.8), layout="constrained")
    colours = {"ours": "black"}
    for axes, section in zip(figure.subplots(1, len(sections), squeeze=False)[0], sections, strict=True):
        shown = [row for row in rows[section.name] if not row.real and row.case == rows[section.name][0].case]
        if not shown:
            continue
        times = {"ours": [row.ms for row in shown]}
        times |= {name: [row.peers[name].ms for row in shown] for name in shown[0].peers}
        for name, ms in times.items():
            colour = colours.setdefault(name, f"C{len(colours) - 1}")
            axes.loglog([row.documents for row in shown], ms, "o-", color=colour, label=name)
        case = ", ".join(f"{key} {value}" for key, value in shown[0].case.items())
        axes.set(title=f"{section.title}\n{case}", xlabel="documents", ylabel="ms a query")
        axes.legend(frameon=False, fontsize="small", loc="upper left")
    figure.savefig(path, dpi=110)


def _table(rows: list[Row]) -> str:
    first = rows[0]
    lines = []
    for row in rows:
        peers = [
            f"{_figure(peer.ms)}{'†' * (peer.queries < row.case['batch'])}, "
            f"{_figure(peer.ms / row.ms)}× ({peer.agreement:{'.0e' if peer.agreement < 0.01 else '.4f'}})"
            for peer in row.peers.values()
        ]
        notes = map(_figure, row.notes.values())
        lines.append([row.corpus, *map(str, row.case.values()), _figure(row.ms), *peers, *notes])
    return markdown_table([["documents", *first.case, "ours", *first.peers, *first.notes], *lines])


def _figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"

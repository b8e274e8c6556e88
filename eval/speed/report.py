"""The results as JSON, Markdown tables and a scaling plot."""

import json
import os
import platform
import re
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from targets import figure, targets
from timing import PER_QUERY, Peer, Row, Run, Section

from mg2rag_pyg.errors import require
from mg2rag_pyg.evaluation.tables import markdown_table

BLOCK = re.compile(r"(<!-- speed:(\w+) -->\n).*?(<!-- /speed -->)", re.DOTALL)


class Record:
    """speed.json: device -> section -> its hardware and rows. A section that runs again replaces itself."""

    def __init__(self, folder: Path, page: Path | None, sections: dict[str, Section]) -> None:
        self.folder, self.page, self.sections, self.file = folder, page, sections, folder / "speed.json"
        self.results: dict[str, Any] = json.loads(self.file.read_bytes()) if self.file.exists() else {}
        folder.mkdir(parents=True, exist_ok=True)

    def add(self, section: str, run: Run, rows: list[Row]) -> None:
        plain = [row._asdict() | {"peers": {k: v._asdict() for k, v in row.peers.items()}} for row in rows]
        rounded = json.loads(json.dumps(plain), parse_float=lambda text: float(f"{float(text):.5g}"))
        self.results.setdefault(run.device, {})[section] = {"about": describe(run), "rows": rounded}
        self.file.write_text(json.dumps(self.results, ensure_ascii=False) + "\n", "utf-8")

    def rows(self, device: str, section: str) -> list[Row]:
        stored = self.results.get(device, {}).get(section, {"rows": []})["rows"]
        return [Row(**row | {"peers": {k: Peer(**v) for k, v in row["peers"].items()}}) for row in stored]

    def targets(self) -> str:
        return markdown_table(targets(self.rows))

    def show(self) -> None:
        """Write speed.md and the plot, and fill in the page."""
        about: dict[str, list[str]] = {}
        for name, own in (pair for device in self.results.values() for pair in device.items()):
            about.setdefault(own["about"], []).append(name)
        blocks = {
            "hardware": "\n".join(f"- {', '.join(names)}: {line}" for line, names in about.items()),
            "targets": self.targets(),
            **{name: self._tables(section) for name, section in self.sections.items()},
        }
        text = "".join(f"## {name}\n\n{block}\n\n" for name, block in blocks.items() if block)
        (self.folder / "speed.md").write_text(f"# Speed\n\n{text}", "utf-8")
        plotted = self._plot(self.folder / "scaling.png")
        if self.page:
            link = Path(os.path.relpath(self.folder / "scaling.png", self.page.parent)).as_posix()
            blocks["plot"] = f"![Time a query against the number of documents]({link})" * plotted
            page = self.page.read_text("utf-8")
            page = BLOCK.sub(lambda m: f"{m[1]}{blocks.get(m[2]) or 'Not measured.'}\n{m[3]}", page)
            self.page.write_text(page, "utf-8")

    def _tables(self, section: Section) -> str:
        return "\n\n".join(
            "On the GPU:\n\n" * (device == "cuda") + table(rows, section.unit)
            for device in ("cpu", "cuda")
            if (rows := self.rows(device, section.name))
        )

    def _plot(self, path: Path) -> bool:
        """Time against size on the synthetic corpora: a panel a section, for its first batch size and α."""
        panels = [
            (f"{section.title}, {device.upper()}", rows)
            for device in self.results
            for section in self.sections.values()
            if section.unit == PER_QUERY
            and (rows := [r for r in self.rows(device, section.name) if not r.real])
        ]
        if not panels:
            return False
        height = -(-len(panels) // 2)
        plot = require("matplotlib.figure", "bench").Figure((9, 3.5 * height), layout="constrained")
        colours = {"ours": "black", "mg2rag": "black", "default": "black"}
        for number, (title, rows) in enumerate(panels, 1):
            case = {key: value for key, value in rows[0].case.items() if key not in ("retriever", "search")}
            lines: dict[str, dict[int, float]] = {}
            for row in (row for row in rows if case.items() <= row.case.items()):
                times = {row.case.get("retriever", row.case.get("search", "ours")): row.time} | {
                    k: v.time for k, v in row.peers.items()
                }
                for name, ms in times.items():
                    lines.setdefault(name, {})[row.documents] = ms
            axes = plot.add_subplot(height, 2, number)
            for name, line in lines.items():
                colour = colours.setdefault(name, f"C{len(colours) - 3}")
                axes.loglog(list(line), list(line.values()), "o-", color=colour, label=name)
            label = ", ".join(f"{key} {value}" for key, value in case.items())
            axes.set(title=f"{title}\n{label}", xlabel="documents", ylabel=PER_QUERY)
            axes.legend(frameon=False, fontsize="small", loc="upper left")
        plot.savefig(path, dpi=100)
        return True


def describe(run: Run) -> str:
    cpu = getattr(torch.cpu, "get_capabilities", dict)().get("cpu_name", platform.machine())
    hardware = (
        torch.cuda.get_device_name()
        if run.device == "cuda"
        else f"{cpu} ({torch.backends.cpu.get_cpu_capability()}), {os.cpu_count()} cores"
    )
    timing = (
        "process time on one thread" if run.cpu_time else f"wall clock on {torch.get_num_threads()} threads"
    )
    packages = filter(
        find_spec,
        ["torch", "torch_geometric", "torch_sparse", "faiss", "bm25s", "igraph", "transformers", "spacy"],
    )
    versions = (f"{name} {version('faiss-cpu' if name == 'faiss' else name)}" for name in packages)
    return f"{hardware}; {timing}; {', '.join(versions)}"


def table(rows: list[Row], unit: str) -> str:
    peers = list(dict.fromkeys(name for row in rows for name in row.peers))
    notes = list(dict.fromkeys(name for row in rows for name in row.notes))

    def versus(row: Row, peer: Peer) -> str:
        time = figure(peer.time) + "†" * (peer.queries < row.case.get("batch", 1))
        agreement = format(peer.agreement, ".0e" if 0 < peer.agreement < 0.01 else ".4g")
        return f"{time}, {figure(peer.time / row.time)}× ({agreement})"

    lines = [
        [
            row.corpus,
            *(f"{value:,}" if isinstance(value, int) else value for value in row.case.values()),
            figure(row.time),
            *(versus(row, row.peers[name]) if name in row.peers else "" for name in peers),
            *(figure(row.notes[name]) if name in row.notes else "" for name in notes),
        ]
        for row in rows
    ]
    return markdown_table([["corpus", *rows[0].case, unit, *peers, *notes], *lines])

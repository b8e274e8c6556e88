"""The table of targets, which is worked out from the sections' rows."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from timing import Row

Rows = Callable[[str, str], list[Row]]  # of a device and a section
SMALL, LARGE, PAGES = 1_000, 100_000, 2_000_000


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


class Target(NamedTuple):
    """`values` reads a section's rows. The worst of them is held against the bound: `cpu` or `cuda`."""

    label: str
    section: str
    values: Callable[[list[Row]], Iterable[float]]
    unit: str
    sign: str
    cpu: float | None
    cuda: float | None = None


def each(value: Callable[[Row], float | None], documents: int | None = LARGE, **case: Any) -> Any:
    """`value` of the rows of this synthetic size (None: any corpus) that fit these values or tests."""

    def wanted(row: Row) -> bool:
        fits = (
            test(row.case[key]) if callable(test) else test == row.case[key] for key, test in case.items()
        )
        return (documents is None or (row.documents == documents and not row.real)) and all(fits)

    return lambda rows: [found for row in filter(wanted, rows) if (found := value(row)) is not None]


def versus(name: str = "") -> Callable[[Row], float | None]:
    """The ratio to the fastest peer whose name starts so."""
    return lambda row: min(
        (p.time / row.time for n, p in row.peers.items() if n.startswith(name)), default=None
    )


def note(name: str) -> Callable[[Row], float | None]:
    return lambda row: row.notes.get(name)


def time(row: Row) -> float:
    return row.time


def slowdown(row: Row) -> float:
    return row.time / min(peer.time for peer in row.peers.values())


def batched(batch: int) -> bool:
    return batch > 1


def growth(name: str, small: int, large: int) -> Callable[[list[Row]], list[float]]:
    """A note's value at one synthetic size, over that at a smaller one."""
    before, after = each(note(name), small), each(note(name), large)
    return lambda rows: [b / a for a, b in zip(before(rows), after(rows), strict=False)]


def trained_cost(rows: list[Row]) -> list[float]:
    ms = {(row.corpus, row.case["retriever"]): row.time for row in rows if row.case["batch"] == 1}
    return [own - ms[corpus, "mg2rag"] for (corpus, name), own in ms.items() if name == "dualg"]


def recall_lost(against: str) -> Callable[[Row], float | None]:
    return lambda row: (
        row.notes[f"{against} recall@5"] - row.notes["recall@5"] if "recall@5" in row.notes else None
    )


def whole_2wiki(row: Row) -> float | None:
    return row.peers["command"].time if row.corpus == "2wiki" and row.documents > 6_000 else None


LOOP, IGRAPH, HIGH, DEFAULT = versus("authors"), versus("igraph"), {"α": 0.85}, {"retriever": "mg2rag"}
PAPER = {"retriever": "paper"}
FASTEST = each(versus(), None)
# fmt: off
TARGETS = [
    Target("Search against the authors' path, alone", "search", each(LOOP, batch=1, **DEFAULT), "×", "≥", 30),
    Target("The same, batch 16", "search", each(LOOP, batch=16, **DEFAULT), "×", "≥", 60),
    Target("paper against it, alone", "search", each(LOOP, batch=1, **PAPER), "×", "≥", 15, 10),
    Target("The same, batch 16", "search", each(LOOP, batch=16, **PAPER), "×", "≥", 25, 10),
    Target("1,000 documents: search against it, alone",
           "search", each(LOOP, SMALL, batch=1, **DEFAULT), "×", "≥", 1),
    Target("The same, batch 16", "search", each(LOOP, SMALL, batch=16, **DEFAULT), "×", "≥", 1),
    Target("1,000 documents: paper against it, alone",
           "search", each(LOOP, SMALL, batch=1, **PAPER), "×", "≥", 2),
    Target("The same, batch 16", "search", each(LOOP, SMALL, batch=16, **PAPER), "×", "≥", 2),
    Target("Dense top-k against FAISS flat, batch 16",
           "dense", each(versus("FAISS"), batch=16, search="default"), "×", "≥", 2),
    Target("Search against bm25s and FAISS flat, fused, alone",
           "search", each(versus("bm25s"), batch=1, **DEFAULT), "×", "≥", 2),
    Target("The same, batch 16", "search", each(versus("bm25s"), batch=16, **DEFAULT), "×", "≥", 2),
    Target("Top-10 overlap of approximate with exact search, real vectors",
           "approximate", each(lambda row: row.peers["exact"].agreement, None), "", "≥", 0.98),
    Target("Recall@5 lost with it forced on, real indexes",
           "approximate", each(recall_lost("exact"), None), "", "≤", 0.3),
    Target("Search, default, alone", "search", each(time, batch=1, **DEFAULT), " ms", "≤", None, 3),
    Target("Search, default, batch 256",
           "search", each(lambda row: 1e3 / row.time, batch=256, **DEFAULT), " a second", "≥", None, 5000),
    Target("Added to a query by dualg, real indexes", "search", trained_cost, " ms", "≤", 10),
    Target("Layer against the authors' loop, α 0.85, alone",
           "layer", each(LOOP, batch=1, **HIGH), "×", "≥", 5, 5),
    Target("The same, batched", "layer", each(LOOP, batch=batched, **HIGH), "×", "≥", 10, 5),
    Target("Layer against igraph, α 0.85", "layer", each(IGRAPH, **HIGH), "×", "≥", 12),
    Target("Layer against the fastest peer, every synthetic size, batch and α",
           "layer", lambda rows: FASTEST([row for row in rows if not row.real]), "×", "≥", 2, 2),
    Target("The same, real indexes",
           "layer", lambda rows: FASTEST([row for row in rows if row.real]), "×", "≥", 2, 2),
    Target("Propagation against igraph, α 0.85", "propagation", each(IGRAPH, **HIGH), "×", "≥", 200),
    Target("Dense top-k, alone, share of the memory bandwidth",
           "dense", each(note("bandwidth, %"), batch=1), "%", "≥", None, 70),
    Target("Adding a document to 100,000, against the same at 10,000",
           "scale", growth("add one, ms", LARGE // 10, LARGE), "×", "≤", 3),
    Target("Peak memory of that process", "scale", each(note("add, GB")), " GB", "≤", 2),
    Target("2,000,000 passages: peak memory to build",
           "scale", each(note("build, GB"), PAGES), " GB", "≤", 12),
    Target("Opening them", "scale", each(note("open, s"), PAGES), " s", "≤", 2),
    Target("Memory of a search process there", "scale", each(note("search, GB"), PAGES), " GB", "≤", 8),
    Target("A warm search there, against one at 100,000",
           "scale", growth("warm search, ms", LARGE, PAGES), "×", "≤", 2),
    Target("Indexing against plain float32, samples", "indexing", FASTEST, "×", "≥", 2),
    Target("Indexing time outside the models, samples",
           "indexing", each(note("outside the models, %"), None), "%", "≤", 15),
    Target("Recall@5 lost against plain float32, sample",
           "indexing", each(recall_lost("plain"), None), "", "≤", 0.3),
    Target("Indexing all of 2wiki, as a command",
           "features", each(whole_2wiki, None, feature="index", input="large"), " s", "≤", 120),
    Target("Cold search over loading torch and the encoder, real index",
           "startup", each(slowdown, None, step="cold mg2rag search"), "×", "≤", 1.2),
    Target("Warm query with its encoding, real index",
           "startup", each(time, None, step="warm query"), " ms", "≤", 25),
]
# fmt: on


def targets(rows: Rows) -> list[list[str]]:
    def cells(target: Target, device: str) -> list[str]:
        if (bound := getattr(target, device)) is None:
            return ["–", "–"]
        goal, values = (
            f"{target.sign} {bound:,}{target.unit}",
            list(target.values(rows(device, target.section))),
        )
        if not values:
            return [goal, "not measured"]
        met = min(values) >= bound if target.sign == "≥" else max(values) <= bound
        span = " to ".join(dict.fromkeys(map(figure, (min(values), max(values)))))
        return [goal, f"{span}{target.unit}{'' if met else ', missed'}"]

    lines = [[target.label, *cells(target, "cpu"), *cells(target, "cuda")] for target in TARGETS]
    return [["measure", "CPU target", "CPU", "GPU target", "GPU"], *lines]

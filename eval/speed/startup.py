"""The section on start-up: a cold command, and a warm query with its encoding."""

import json
from collections.abc import Iterator
from itertools import cycle
from statistics import median

from timing import MG2RAG, Peer, Row, Run, Section

from mg2rag_pyg import Index
from mg2rag_pyg.evaluation import load_dataset

REPEATS = 3
LOAD = """import sys, torch
from sentence_transformers import SentenceTransformer
SentenceTransformer(sys.argv[1], device=sys.argv[2], local_files_only=True)"""


def measure(run: Run) -> Iterator[Row]:
    for folder, dataset in zip(run.index[:1], run.dataset, strict=False):
        index = Index.open(folder, device=run.device)
        texts = [question.query.text for question in load_dataset(dataset, "train").questions]
        warm = [hit.document_id for hit in index.search(texts[0])]
        asked = cycle(texts)
        warm_ms, _ = run.time(lambda: index.search(next(asked)), 1, 5 * run.seconds)  # noqa: B023
        batch_ms, _ = run.time(lambda: index.search(texts), len(texts))  # noqa: B023

        cold, floor = [], []
        for _ in range(REPEATS):  # in turns, so that both meet the same disk cache
            seconds, output = run.python(
                *MG2RAG, "search", folder, texts[0], "--json", "--device", run.device
            )
            cold.append(seconds)
            floor.append(run.python("-c", LOAD, index.info()["config"]["text"]["model"], run.device)[0])
        agreement = sum(hit["document_id"] in warm for hit in json.loads(output)["hits"]) / len(warm)
        peers = {"torch and the encoder": Peer(1e3 * median(floor), 1, agreement)}
        for name, ms, own in (
            ("mg2rag --help", 1e3 * median(run.python(*MG2RAG, "--help")[0] for _ in range(REPEATS)), {}),
            ("cold mg2rag search", 1e3 * median(cold), peers),
            ("warm query", warm_ms, {}),
            ("warm query, in a batch", batch_ms, {}),
        ):
            yield Row(dataset.name, len(index), True, {"step": name}, ms, own, {})


STARTUP = Section("startup", "Start-up", "ms", measure)

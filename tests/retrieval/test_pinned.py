"""An index of format 1 with real vectors, and how three retrievers rank it."""

import json
from pathlib import Path

import pytest
from devices import on_every_device
from safetensors.torch import load_file

from mg2rag_pyg import Index, Query
from mg2rag_pyg.retrieval import MG2RAG, DualG, QueryBatch
from mg2rag_pyg.retrieval.settings import MG2RAGSettings

FOLDER = Path(__file__).parents[1] / "fixtures" / "pinned"
CHECKPOINT = FOLDER.parent / "checkpoint-1"
PINNED = json.loads((FOLDER / "rankings.json").read_text("utf-8"))
BATCH = QueryBatch(
    [Query(text) for text in PINNED["questions"]], **load_file(FOLDER / "questions.safetensors")
)


def assert_pinned(found, name):
    for hits, pinned in zip(found, PINNED[name], strict=True):
        assert [hit.document_id for hit in hits] == [id for id, _ in pinned]
        # PageRank is approximate, and a score holds its logarithm.
        tolerance = 1e-4 if name == "paper" else 0.1
        assert [hit.score for hit in hits] == pytest.approx([score for _, score in pinned], abs=tolerance)


@pytest.mark.parametrize("solver", ["layer", "push"])
@pytest.mark.parametrize("method", ["mg2rag", "paper"])
def test_either_solver_gives_the_pinned_ranking(method, solver):
    index = Index.open(FOLDER / "index", device="cpu")
    assert_pinned(index.search(BATCH, 7, retriever={"method": method, "solver": solver}), method)


@on_every_device
@pytest.mark.parametrize("name", ["mg2rag", "paper", "dualg"])
def test_names_and_modules_give_the_pinned_ranking(device, name):
    index = Index.open(FOLDER / "index", device=device)
    assert_pinned(index.search(BATCH, 7, retriever=CHECKPOINT if name == "dualg" else name), name)
    graph = index.graph.clone().to(device)
    module = DualG(graph, CHECKPOINT) if name == "dualg" else MG2RAG(graph, method=name)
    assert_pinned(index.search(BATCH, 7, retriever=module), name)


def test_a_checkpoint_of_format_1_takes_todays_settings_for_pictures():
    settings = DualG(Index.open(FOLDER / "index", device="cpu").graph, CHECKPOINT).settings
    assert settings.format == 1
    assert settings.retriever.chain_pictures == MG2RAGSettings().chain_pictures

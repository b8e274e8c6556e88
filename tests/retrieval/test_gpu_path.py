"""What a search asks of a GPU, counted on a pretend one; and, on a real one, its capture as a CUDA graph."""

import random

import pytest
import torch
from corpus import build, reopen
from devices import REAL_GPU, on_every_device
from fakes import COLOURS, picture
from pretend_cuda import pretend_cuda
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map
from toy_training import mixed_index, random_checkpoint

from mg2rag_pyg import Document, Query
from mg2rag_pyg.errors import ModelError
from mg2rag_pyg.nn import stable_topk, topk
from mg2rag_pyg.retrieval import MG2RAG

pretending = pytest.mark.skipif(REAL_GPU, reason="a pretend device would hide the real one")
NAMES = [f"Name{n}" for n in range(150)]


def sentence(rng):
    return f"{rng.choice(NAMES)} met {rng.choice(NAMES)} at place{rng.randrange(30)}."


def questions(seed, count=4):
    rng = random.Random(seed)
    return [sentence(rng) for _ in range(count)]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    rng, folder = random.Random(0), tmp_path_factory.mktemp("gpu")
    index = build(
        [Document(name, f"{sentence(rng)} {sentence(rng)}", name) for name in NAMES], folder / "index"
    )
    random_checkpoint(index, folder / "dualg")
    return folder


@pytest.fixture(autouse=True)
def as_if_large(monkeypatch):
    """A row of scores for all chunks is too long to sort, as in an index of any size."""
    monkeypatch.setattr(topk, "GPU_SORT", 149)


def spec(folder, name):
    return folder / name if name == "dualg" else name


@pretending
@pytest.mark.parametrize(("name", "kernels"), [("mg2rag", 300), ("paper", 210), ("dualg", 1700)])
def test_a_batch_takes_few_kernels_and_one_wait(folder, name, kernels, monkeypatch):
    monkeypatch.setattr(topk, "_sorts", lambda scores, k: scores.size(1) not in (150, 300))
    with pretend_cuda() as log:
        index = reopen(folder / "index", device="cuda")
        batch = index.encode(questions(1))
        index.search(batch, retriever=spec(folder, name))
        log.clear()
        index.search(batch, retriever=spec(folder, name))
    assert 50 < log.ops.total() <= kernels and log.syncs.total() == 1


@on_every_device
@pytest.mark.parametrize("name", ["mg2rag", "paper", "dense", "image", "bm25", "hybrid", "dualg"])
def test_every_kind_of_query_gives_the_hits_of_a_cpu(device, name, mixed):
    queries = [
        Query("Where was the director of Barica born?"),
        Query("", picture("red")),
        Query("flag", picture("blue")),
    ]
    retriever = {"method": name, "solver": "layer"} if name in ("mg2rag", "paper") else spec(mixed, name)
    indexes = [reopen(mixed / "index", device=own) for own in ("cpu", device)]
    for options in ({}, {"group": True, "ids": indexes[0].ids[::2]}):
        expected, found = (
            [
                [
                    (hit.chunk, hit.sentence, hit.chain[-1:], [image.name for image in hit.images])
                    for hit in hits
                ]
                for hits in index.search(queries, 3, retriever=retriever, **options)
            ]
            for index in indexes
        )
        assert found == expected


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mixed")
    random_checkpoint(mixed_index(folder / "index"), folder / "dualg")
    return folder


def static_inputs(space, index, seed):
    """A batch padded as for a GPU, and its tensors."""
    batch = space.link(index.encode(questions(seed)))
    return batch, (batch.text, *batch.linked[:4])


class Tape(TorchDispatchMode):
    """Records kernels and replays them on other inputs with no Python in between, as a CUDA graph does."""

    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        self.calls.append((func, (args, kwargs or {}), result := func(*args, **(kwargs or {}))))
        return result

    def replay(self, recorded, inputs, outputs):
        fresh = dict(zip(map(id, recorded), inputs, strict=True))
        for func, arguments, result in self.calls:
            args, kwargs = tree_map(lambda value: fresh.get(id(value), value), arguments)
            for old, new in zip(tree_leaves(result), tree_leaves(func(*args, **kwargs)), strict=True):
                assert old.shape == new.shape
                fresh[id(old)] = new
        return [fresh[id(output)] for output in outputs]


@pretending
@pytest.mark.parametrize("name", ["mg2rag", "paper", "dualg"])
def test_ranking_traces_as_one_graph_that_serves_other_queries(folder, name):
    with pretend_cuda() as log, torch.no_grad():
        index = reopen(folder / "index", device="cuda")
        retriever = index.retriever(spec(folder, name))
        space = retriever.space
        (first, inputs), (second, others) = (static_inputs(space, index, seed) for seed in (1, 2))
        assert first.linked.num_postings == second.linked.num_postings
        expected = retriever.rank(space, second, 10)
        log.clear()
        with Tape() as tape:
            found = retriever.rank(space, first, 10)
        assert not log.syncs and not log.uploads
    score, chunk = tape.replay(inputs, others, found)
    assert chunk.tolist() == expected.chunk.tolist() != found.chunk.tolist()
    assert torch.allclose(score, expected.score)


@pytest.mark.skipif(not REAL_GPU, reason="needs a GPU")
@pytest.mark.parametrize("name", ["mg2rag", "paper", "dualg"])
def test_ranking_is_captured_as_a_cuda_graph(folder, name):
    index = reopen(folder / "index", device="cuda")
    retriever = index.retriever(spec(folder, name))
    space = retriever.space
    (first, inputs), (second, others) = (static_inputs(space, index, seed) for seed in (1, 2))
    with torch.no_grad():
        expected, captured = retriever.rank(space, second, 10), torch.cuda.CUDAGraph()
        with torch.cuda.graph(captured):
            found = retriever.rank(space, first, 10)
    for tensor, other in zip(inputs, others, strict=True):
        tensor.copy_(other)
    captured.replay()
    assert found.chunk.equal(expected.chunk)


@on_every_device
def test_a_retriever_starts_out_on_the_device_of_its_index(device, folder):
    assert MG2RAG(reopen(folder / "index", device=device).graph.clone()).device.type == device


@pretending
def test_a_text_query_leaves_the_picture_tables_on_the_host(mixed):
    with pretend_cuda() as log:
        index = reopen(mixed / "index", device="cuda")
        index.search("a flag", retriever="bm25")
        assert not any("vectors.py" in site for site in log.uploads)
        index.search("a flag", retriever="dense")
        assert sum(count for site, count in log.uploads.items() if "vectors.py" in site) == 1


@pretending
def test_batches_fit_the_free_memory_and_shrink_when_it_runs_out(folder, monkeypatch):
    sizes, fits, rank = [], [100], MG2RAG.rank

    def limited(self, space, batch, k):
        sizes.append(len(batch))
        if len(batch) > fits[0]:
            raise torch.OutOfMemoryError
        return rank(self, space, batch, k)

    monkeypatch.setattr(MG2RAG, "rank", limited)
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device: (70 * 2**20, 2**33))
    with pretend_cuda(count=False):
        index, asked = reopen(folder / "index", device="cuda"), questions(3, 6)
        found = [[hit.chunk for hit in hits] for hits in index.search(asked)]
        assert sizes == [4, 2]
        sizes[:], fits[0] = [], 3
        assert [[hit.chunk for hit in hits] for hits in index.search(asked)] == found and sizes == [
            4,
            2,
            2,
            2,
        ]
        fits[0] = 0
        with pytest.raises(ModelError, match="too little free memory"):
            index.search(asked)


@on_every_device
def test_ties_survive_the_order_of_adding(device, tmp_path, monkeypatch):
    addmm, noise = torch.addmm, torch.Generator().manual_seed(0)

    def in_any_order(*arguments, **options):
        exact = addmm(*arguments, **options)
        error = torch.randn(exact.shape, generator=noise, dtype=exact.dtype).to(exact.device)
        return exact * (1 + 2 * torch.finfo(exact.dtype).eps * error)

    twins = [Document(id, "Ada Byron met Bo Lind.") for id in "hdfbgcea"]
    build(
        [*twins, *(Document(colour, f"Ada Byron wore {colour}.") for colour in COLOURS)],
        tmp_path,
        device="cpu",
    )
    monkeypatch.setattr(torch, "addmm", in_any_order)
    index = reopen(tmp_path, device=device)
    for hits in index.search(
        ["Bo Lind", "Who met Bo Lind?"], 8, retriever={"solver": "layer", "chain_length": 0}, fold=False
    ):
        assert "".join(hit.document_id for hit in hits) == "abcdefgh"


@on_every_device
@pytest.mark.parametrize("dtype", [torch.float16, torch.float32])
def test_the_top_of_a_long_row_is_that_of_a_stable_sort(device, dtype):
    values = torch.tensor([-torch.inf, -2, -1e-7, 0, 0, 0, 6e-8, 0.5, 0.5005, 3]).to(dtype)
    scores = values[torch.randint(10, (5, 400), generator=torch.Generator().manual_seed(0))]
    expected = scores.sort(dim=1, descending=True, stable=True).indices[:, :300]
    assert stable_topk(scores.to(device), 300)[1].tolist() == expected.tolist()

"""What indexing costs beyond the models: adding 10 documents to 10,000, and memory against image count.

    python eval/update_cost.py [--documents 10000] [--images 100 1000]

Documents have 100 words and 15 entities, drawn from power laws; vectors are random and 384 wide. Each image
count is built in a fresh process from a stream of distinct 1,024 × 768 images.
"""

import argparse
import resource
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from PIL import Image

from mg2rag_pyg import Document, Index
from mg2rag_pyg.extraction import JointEncoder

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from fakes import FakeParser


class RandomVectors(JointEncoder):
    def encode(self, texts, query=False):
        return np.random.default_rng(0).standard_normal((len(texts), 384), np.float32)

    encode_images = encode


def corpus(numbers: range, images: bool = False) -> Iterator[Document]:
    for number in numbers:
        rng = np.random.default_rng(number)
        words = np.char.add("w", (rng.zipf(1.2, (5, 20)) % 50_000).astype(str)).astype(object)
        words[:, 2::7] = np.char.add("Name", (rng.zipf(1.1, (5, 3)) % 200_000).astype(str))
        colours = Image.fromarray(rng.integers(0, 256, (6, 8, 3), np.uint8))
        photos = [colours.resize((1024, 768))] if images else []
        yield Document(str(number), " ".join(" ".join(s) + "." for s in words), f"Name{number}", photos)


def build(documents: Iterator[Document], path: str) -> Index:
    models = {"parser": FakeParser(), "text": RandomVectors(), "joint": RandomVectors()}
    return Index.build(documents, path, config={"grounding": None}, device="cpu", progress=False, **models)


def peak_megabytes(images: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        build(corpus(range(images), images=True), folder)
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--documents", type=int, default=10_000)
    parser.add_argument("--images", type=int, nargs="*", default=[100, 1000])
    args = parser.parse_args()
    for count in args.images:  # first, as a child's peak starts from its parent's size
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            print(f"{count:,} images: peak {pool.submit(peak_megabytes, count).result():,.0f} MB", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        build(corpus(range(args.documents)), folder)
        times = []
        for start in range(args.documents, args.documents + 50, 10):
            began = time.perf_counter()
            build(corpus(range(start, start + 10)), folder)
            times.append(time.perf_counter() - began)
    median, worst = np.median(times), max(times)
    print(f"adding 10 documents to {args.documents:,}: median {median:.2f} s, worst {worst:.2f} s")


if __name__ == "__main__":
    main()

"""Index a small built-in corpus, then search it with questions and photos, over one hop and two."""

import argparse
import tempfile
from importlib.resources import files
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", metavar="INDEX", help="keep the index in this folder")


def run(args: argparse.Namespace) -> None:
    import yaml
    from PIL import Image

    from ..display import format_results
    from ..documents import Document, Query
    from ..index import Index

    photos = Path(str(files("skimage"))) / "data"
    documents = [
        Document(
            page["title"], page["text"], page["title"], [photos / page["photo"]] if "photo" in page else []
        )
        for page in yaml.safe_load(Path(__file__).with_suffix(".yaml").read_bytes())
    ]
    with Image.open(photos / "rocket.jpg") as launch:
        rocket = launch.crop((200, 60, 460, 420)).transpose(Image.Transpose.FLIP_LEFT_RIGHT)
    searches = [
        ("Two hops: no one passage answers this", Query("Where was the commander of STS-93 born?"), 2),
        (
            "A photo and a question, with no cat photo in the index",
            Query("What does it eat?", photos / "chelsea.png"),
            1,
        ),
        ("A photo alone, taken from another angle", Query(image=photos / "motorcycle_right.png"), 1),
        (
            "Two hops from a photo: a mirrored detail of rocket.jpg",
            Query("Who founded the company that made this?", rocket),
            2,
        ),
    ]
    print(f"Indexing {len(documents)} documents. The first run downloads 1 GB of models.", flush=True)
    with tempfile.TemporaryDirectory() as scratch, Index.build(documents, args.out or scratch) as index:
        for heading, query, k in searches:
            photo = f"[{query.image.name}] " if isinstance(query.image, Path) else ""
            print(f"\n== {heading}\n> {photo}{query.text}\n\n{format_results(index.search(query, k))}")

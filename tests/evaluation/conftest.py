import json

import pytest
from fakes import fake_models, picture

from mg2rag_pyg import Index
from mg2rag_pyg.documents.files import read_documents

TOWNS = ["Alder", "Birch", "Cedar", "Dunmore", "Elmsworth", "Fenwick", "Garth", "Holm"]


def write_jsonl(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))


@pytest.fixture
def fakes(monkeypatch):
    """The command line gets download-free models."""
    for name in ("build", "open"):
        method = getattr(Index, name)
        monkeypatch.setattr(Index, name, lambda *a, method=method, **k: method(*a, **(k | fake_models())))


@pytest.fixture
def benchmark_folder(tmp_path):
    """Two-hop questions, a photo with a question, and one of each kind of gap."""
    folder = tmp_path / "towns"
    (folder / "qrels").mkdir(parents=True)
    for colour in ("red", "blue"):
        picture(colour).save(folder / f"{colour}.png")
    (folder / "damaged.png").write_text("not a picture")
    long = "It sings at dawn from tall trees. " * 30 + "It eats seeds and berries."
    corpus = [{"_id": c, "title": f"{c} bird", "text": long, "images": [f"{c}.png"]} for c in ("red", "blue")]
    corpus.append({"_id": "lost", "text": "Its picture is gone.", "images": ["gone.png"]})
    passage = [["red", long.index("It eats"), len(long)]]
    queries = [
        {"_id": "photo", "text": "eats seeds?", "image": "red.png", "type": "<b>|", "passages": passage},
        {"_id": "damaged", "text": "Whose picture is gone?", "image": "damaged.png"},
        {"_id": "blank", "image": "gone.png"},
        {"_id": "formula", "text": "=HYPERLINK(A1) Who founded Cedar?"},
    ]
    qrels = [
        ("photo", "red"),
        ("damaged", "lost"),
        ("blank", "blue"),
        ("formula", "Cedar"),
        ("formula", "void"),
    ]
    for number, town in enumerate(TOWNS):
        person = f"Ann {TOWNS[number - 3]}son"
        corpus.append({"_id": town, "title": town, "text": f"{town} was founded by {person}."})
        corpus.append(
            {"_id": f"p{number}", "title": person, "text": f"{person} lived until {1900 + number}."}
        )
        question = f"When did the founder of {town} die?"
        queries.append({"_id": town, "text": question, "type": "bridge", "answers": [str(1900 + number)]})
        qrels += [(town, town), (town, f"p{number}")]
    write_jsonl(folder / "corpus.jsonl", corpus)
    write_jsonl(folder / "queries.jsonl", queries)
    (folder / "qrels" / "test.tsv").write_text("".join(f"{query}\t{id}\t1\n" for query, id in qrels))
    return folder


@pytest.fixture
def benchmark_index(benchmark_folder, tmp_path):
    """As `mg2rag index` would build it from the corpus, less the image that is gone."""
    clean = benchmark_folder / "clean.jsonl"
    clean.write_text((benchmark_folder / "corpus.jsonl").read_text().replace('"gone.png"', ""))
    documents = read_documents(clean)
    return Index.build(documents, tmp_path / "towns.index", progress=False, **fake_models())

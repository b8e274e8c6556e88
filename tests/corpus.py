"""A small corpus for the fake models, and ways to compare indexes."""

from fakes import fake_models, picture

from mg2rag_pyg import Document, Index, Query

RETRIEVERS = ("mg2rag", "paper", "dense", "bm25", "hybrid")

DOCUMENTS = [
    Document("ada", "Ada Lovelace met Charles Babbage. She wrote notes.", "Ada Lovelace", metadata={"n": 1}),
    Document("babbage", "Charles Babbage was born in London.", "Charles Babbage", metadata={"n": 2}),
    Document("flag", "A red and blue flag flies over London.", "Flag", [picture("red", "blue")], {"n": 2}),
    Document("lawn", "The green lawn of Kew.", "Lawn", [picture("green")], {"n": 3}),
]


def build(documents, path, **options):
    return Index.build(documents, path, **{"progress": False, **fake_models(), **options})


def reopen(path, **options):
    return Index.open(path, **{**fake_models(), **options})


def contents(folder):
    """Every file but the locks."""
    paths = (path for path in folder.rglob("*") if path.is_file() and not path.name.startswith(".mg2rag-"))
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def rankings(index):
    """What every retriever finds for a few questions and, if the index allows it, photos."""
    texts = ["Where was the man whom Ada Lovelace met born?", "red flag of London", "unheard-of"]
    photos = [Query(image=picture("green")), Query("flag", picture("red"))] * index.info()["photo_search"]
    return {
        name: [
            [(hit.document_id, hit.chunk, hit.text, round(hit.score, 4), hit.metadata) for hit in hits]
            for hits in index.search(texts if name == "bm25" else texts + photos, 5, retriever=name)
        ]
        for name in RETRIEVERS
    }

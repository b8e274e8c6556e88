"""Hits made by hand, and a small index, for the tests of what is done with results."""

from fakes import fake_models, picture
from PIL import Image

from mg2rag_pyg.documents import Document, Query
from mg2rag_pyg.retrieval.hits import Hit, ImageMatch, Position, RegionMatch, Results, Step


def hit(text, title="Title", *, sentence=None, images=(), chain=(), page=None, heading="", source=""):
    start = text.index(sentence) if sentence else 0
    return Hit(
        document_id=f"id-{title}",
        score=0.25,
        text=text,
        title=title,
        position=Position(source, 100, 100 + len(text), page, heading),
        metadata={"year": 1999},
        chunk=0,
        sentence=(start, start + len(sentence or text)),
        images=tuple(images),
        chain=tuple(chain),
    )


def image(folder, colour, entity="Kestrel", size=(200, 100)):
    path = folder / f"{colour}.png"
    Image.new("RGB", size, colour).save(path)
    return ImageMatch(path.name, path, 0.5, (RegionMatch(entity, (0.25, 0.5, 0.75, 1.0), 0.9, None),))


def results(*hits, text="Where was the director born?", photo=None):
    return Results(Query(text, photo), hits)


def two_hops(folder):
    chain = [Step("chunk", "Blue Harbour", "id-Blue Harbour"), Step("entity", "Mira Kovac")]
    return results(
        hit(
            "Blue Harbour is a film. Mira Kovac directed it.",
            "Blue Harbour",
            sentence="Mira Kovac directed it.",
        ),
        hit(
            "Mira Kovac makes films. She was born in Zagreb. She keeps a kestrel.",
            "Mira Kovac",
            sentence="She was born in Zagreb.",
            images=[image(folder, "red")],
            chain=[*chain, Step("chunk", "Mira Kovac", "id-Mira Kovac")],
            source="people.pdf",
            page=3,
            heading="Early life",
        ),
    )


def film_index(folder, *more):
    from mg2rag_pyg import Index

    documents = [
        Document(
            "film", "Blue Harbour is a film. Mira Kovac directed it.", "Blue Harbour", metadata={"year": 1999}
        ),
        Document("mira", "Mira Kovac was born in Zagreb.", "Mira Kovac", metadata={"year": 1960}),
        Document("city", "Zagreb lies on the Sava.", "Zagreb"),
        Document("flag", "The flag is red on the right.", "Flag", [picture("green", "red")]),
    ]
    return Index.build([*documents, *more], folder / "index", progress=False, **fake_models())

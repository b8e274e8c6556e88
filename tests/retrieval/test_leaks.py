"""A filtered search exposes nothing that only barred documents hold."""

import random

import pytest
import torch
from corpus import build
from fakes import COLOURS, picture
from toy_training import random_checkpoint

from mg2rag_pyg import Document, Query
from mg2rag_pyg.display.page import render
from mg2rag_pyg.errors import InputError
from mg2rag_pyg.retrieval import MG2RAG, Ranking, Retriever

PUBLIC, SECRET = {"acl": "public"}, {"acl": "secret"}
NAMES = [f"{a} {b}" for a in ("Ada", "Bo", "Cy", "Di") for b in ("Lind", "Moss", "Noor", "Orr")]
PHRASES = ["slow brown barge", "tall north mast", "old salt store"]


def world(seed):
    """Public documents, and secret ones that relate, respell, link, picture and title their names."""
    rng = random.Random(seed)

    def sentence(spell=str):
        one, other = map(spell, rng.sample(NAMES, 2))
        return f"{one} saw the {rng.choice(PHRASES)} and {rng.choice(list(COLOURS))} cloth with {other}."

    public = [
        Document(
            f"p{n}",
            " ".join(sentence() for _ in range(rng.randint(1, 2))),
            name,
            [picture(*rng.sample(list(COLOURS), 2), size=(64 + n, 48))] * (n % 4 == 0),
            PUBLIC,
            links=[f"a{n % 5}"],
        )
        for n, name in enumerate(NAMES[:10])
    ]
    secret = [
        Document(
            f"a{n}",  # first by id, so that their spelling is the index's
            f"{sentence(str.upper)} Zzyzx hid it.",
            rng.choice([*PHRASES, *NAMES]).upper(),
            [picture(*rng.sample(list(COLOURS), 2), size=(90 + n, 48))] * (n % 2),
            SECRET,
            links=[f"p{rng.randrange(10)}"],
            triples=[(rng.choice(NAMES).upper(), "zzyzx", rng.choice(NAMES).upper())],
            aliases=[rng.choice(PHRASES).upper()],
        )
        for n in range(5)
    ]
    asked = [sentence(), f"Who is {rng.choice(NAMES)}?", rng.choice(PHRASES), "What did Zzyzx hide?"]
    return public, secret, [*map(Query, asked), Query("", picture("red")), Query(asked[1], picture("blue"))]


def named_edges(graph, ids):
    """Every edge with its weight and role, in terms that do not depend on the numbering of nodes."""
    documents = {kind: [ids[d] for d in graph[kind].document] for kind in ("chunk", "image")}
    labels = documents | {"multimodal": graph["multimodal"].key.tolist()}
    found = set()
    for (source, relation, target), edges in graph.edge_items():
        roles = edges.get("role", edges.edge_weight)
        for i, j, weight, role in zip(
            *edges.edge_index.tolist(), edges.edge_weight.tolist(), roles.tolist(), strict=True
        ):
            found.add(
                (source, labels[source][i], relation, labels[target][j], round(weight, 4), round(role, 4))
            )
    return found


@pytest.mark.parametrize("seed", range(6))
def test_a_filter_leaves_the_graph_of_the_allowed_documents_and_shows_nothing_else(tmp_path, seed):
    public, secret, queries = world(seed)
    mixed, alone = build([*public, *secret], tmp_path / "mixed"), build(public, tmp_path / "alone")
    seen = mixed.retriever().space.restricted(mixed.searcher.filters.allowed(PUBLIC, None)).graph
    assert named_edges(seen, mixed.ids) == named_edges(alone.graph, alone.ids)

    ids = [document.id for document in public]
    for retriever in ("mg2rag", "paper", "hybrid", random_checkpoint(mixed, tmp_path / "trained")):
        for results in mixed.search(
            queries, 20, retriever=retriever, **[{"where": PUBLIC}, {"ids": ids}][seed % 2]
        ):
            assert results and {step.document_id for hit in results for step in hit.chain} <= {*ids, None}
            shown = repr([list(results), results.subgraph()])
            assert not any(
                word in shown for word in ("Zzyzx", "zzyzx", *(text.upper() for text in NAMES + PHRASES))
            )


@pytest.fixture(scope="module")
def clinic(tmp_path_factory):
    documents = [
        Document("person", "Vera Quill teaches music.", "Vera Quill", metadata=PUBLIC),
        Document("clinic", "Harbour Clinic treats addiction.", "Harbour Clinic", metadata=PUBLIC),
        Document("record", "Vera Quill attended Harbour Clinic.", metadata=SECRET),
        *(Document(f"other{n}", f"Person{n} teaches music too.", metadata=PUBLIC) for n in range(5)),
    ]
    return build(documents, tmp_path_factory.mktemp("clinic"))


@pytest.mark.parametrize("solver", ["layer", "push"])
@pytest.mark.parametrize("method", ["mg2rag", "paper"])
def test_a_barred_fact_lifts_nothing(clinic, method, solver):
    retriever = {"method": method, "solver": solver}
    whole, public = (clinic.search("Vera Quill", 8, retriever=retriever, where=own) for own in (None, PUBLIC))
    assert any("Vera" in str(hit.chain) for hit in whole if hit.document_id == "clinic")
    assert not any("Vera" in str(hit.chain) for hit in public if hit.document_id == "clinic")
    assert "attended" not in render(public)


def test_the_prompt_holds_no_barred_chain(clinic):
    answer = clinic.ask("Vera Quill", 8, where=PUBLIC, generator=lambda prompt, images: "unknown")
    assert not any("Vera" in line and "Clinic" in line for line in answer.prompt.splitlines())


def test_an_entity_under_a_filter(clinic):
    assert [relation.document_id for relation in clinic.entity("vera quill").relations] == ["record"]
    entity = clinic.entity("vera quill", where=PUBLIC)
    assert not entity.relations and [chunk.document_id for chunk in entity.chunks] == ["person"]
    with pytest.raises(InputError, match="no entity is named"):
        clinic.entity("Harbour Clinic", ids=["person"])


def test_stages_and_retrievers_of_your_own_cannot_return_a_barred_chunk(clinic):
    class Heedless(Retriever):
        def rank(self, space, batch, k):
            chunk = torch.arange(space.num_chunks).flip(0)[:k].expand(len(batch), -1)
            return Ranking(chunk.float(), chunk)

    def everywhere(space, batch, *_):
        return torch.ones(space.num_chunks, len(batch))

    graph = clinic.graph
    own = (
        MG2RAG(graph, seeds=lambda space, batch: {"chunk": everywhere(space, batch)}),
        MG2RAG(graph, scorer=everywhere),
    )
    for retriever in (Heedless(graph), *own):
        hits = clinic.search("music", 7, retriever=retriever, where=PUBLIC)
        assert {hit.document_id for hit in hits} == set(clinic.ids) - {"record"}

import math
import random

import bm25s
import pytest
import pytrec_eval
from fakes import COLOURS, fake_models, picture
from random_graphs import DEVICES

from mg2rag_pyg import Document, Index, MG2RAGError, Query
from mg2rag_pyg.documents import Figure, Section
from mg2rag_pyg.documents.words import terms
from mg2rag_pyg.retrieval.trec import write_run
from mg2rag_pyg.settings import bundled

METHODS = ["mg2rag", "paper", "dense", "bm25", "hybrid"]
PRESETS = sorted(path.stem for path in (bundled("configs") / "retrievers").glob("*.yaml"))
WORDS = [
    a + b for a in ("ka", "lo", "mi", "nu", "po", "ra", "su") for b in ("ber", "dan", "fig", "hol", "jum")
]
NAMES = [f"{a.title()} {b.title()}son" for a in WORDS[:12] for b in WORDS[12:22]]


def sentence(rng):
    return f"{rng.choice(NAMES)} {' '.join(rng.choices(WORDS, k=rng.randint(2, 7)))} {rng.choice(NAMES)}."


def corpus():
    rng = random.Random(0)
    return [
        Document(
            f"d{number}",
            " ".join(sentence(rng) for _ in range(30 if number < 3 else rng.randint(1, 3))),
            name,
            [picture(*rng.sample(list(COLOURS), 2), size=(64 + number, 48))] if number % 20 == 0 else [],
            {"half": number % 2, "tags": ["all", f"t{number % 3}"]},
        )
        for number, name in enumerate(NAMES)
    ]


def queries():
    rng = random.Random(1)
    texts = [Query(sentence(rng), id=f"q{number}") for number in range(8)]
    return [
        *texts[:4],
        Query(image=picture("red")),
        Query(sentence(rng), picture("blue")),
        *texts[4:],
        Query("?"),
    ]


def build(documents, folder, device="cpu", **options):
    return Index.build(documents, folder, device=device, progress=False, **fake_models(), **options)


def ranked(results):
    return [(hit.document_id, hit.position.start) for hit in results]


@pytest.fixture(scope="module", params=DEVICES)
def index(request, tmp_path_factory):
    return build(corpus(), tmp_path_factory.mktemp("index"), request.param)


@pytest.mark.parametrize("retriever", PRESETS)
def test_hits_are_distinct_ordered_and_where_they_say(index, retriever):
    texts = {document.id: document.text for document in corpus()}
    found = index.search(queries(), 100, retriever=retriever)
    assert found[0]
    for results in found:
        scores = [hit.score for hit in results]
        assert all(map(math.isfinite, scores)) and scores == sorted(scores, reverse=True)
        assert len(set(ranked(results))) == len(results)
        for hit in results:
            assert hit.text == texts[hit.document_id][hit.position.start : hit.position.end]
            assert hit.text[slice(*hit.sentence)].count(".") == 1


@pytest.mark.parametrize("retriever", METHODS)
def test_neither_batch_nor_k_changes_a_ranking(index, retriever):
    for query, together in zip(queries(), index.search(queries(), 150, retriever=retriever), strict=True):
        for k in (5, 90):
            alone = index.search(query, k, retriever=retriever)
            assert ranked(alone) == ranked(together)[:k]
            assert [hit.score for hit in alone] == pytest.approx(
                [hit.score for hit in together[:k]], abs=1e-4
            )


@pytest.mark.parametrize("retriever", METHODS)
def test_grouping_keeps_the_best_chunk_of_each_document(index, retriever):
    everything = index.search(queries(), 1000, retriever=retriever)
    for chunks, grouped in zip(
        everything, index.search(queries(), 7, retriever=retriever, group=True), strict=True
    ):
        first = {}
        for id, start in ranked(chunks):
            first.setdefault(id, start)
        assert ranked(grouped) == list(first.items())[:7]


def test_the_default_returns_every_chunk_if_asked(index):
    assert {len(results) for results in index.search(queries(), 10**9)} == {index.info()["counts"]["chunks"]}


@pytest.mark.parametrize("retriever", ["mg2rag", "dense", "hybrid"])
def test_filters_apply_before_the_top_k(index, retriever):
    for results in index.search(queries(), 10, retriever=retriever, where={"half": 1, "tags": ["t0", "t1"]}):
        assert len(results) == 10
        assert all(hit.metadata["half"] == 1 and "t2" not in hit.metadata["tags"] for hit in results)
    for results in index.search(
        queries(), 10, retriever=retriever, ids=["d77", "d78"], where=lambda m: m["half"]
    ):
        assert {hit.document_id for hit in results} == {"d77"}
    assert not any(index.search(queries(), retriever=retriever, ids=[]))


@pytest.mark.parametrize("retriever", METHODS)
def test_ties_go_to_the_lower_id(tmp_path, retriever):
    twins = [Document(id, "Ada Byron wrote notes.") for id in "dbca"]
    index = build([*twins, Document("e", "Fish swim.")], tmp_path)
    assert [
        hit.document_id for hit in index.search("Ada Byron notes", 4, retriever=retriever, fold=False)
    ] == list("abcd")


def test_bm25_agrees_with_bm25s(tmp_path):
    documents = corpus()[3:]
    index, reference = build(documents, tmp_path), bm25s.BM25(k1=1.2, b=0.75)
    reference.index([list(map(str, terms(f"{d.title} {d.text}"))) for d in documents], show_progress=False)
    for query in queries()[:4]:
        scores = dict(
            zip(
                (d.id for d in documents),
                reference.get_scores(list({*map(str, terms(query.text))})),
                strict=True,
            )
        )
        found = {hit.document_id: hit.score for hit in index.search(query, 1000, retriever="bm25")}
        assert found == pytest.approx({id: score for id, score in scores.items() if score}, rel=1e-5)


def test_a_second_hop_that_shares_no_word_with_the_question_is_found(tmp_path):
    story = [
        Document("film", "Night Harbour was directed by Vera Quill.", "Night Harbour"),
        Document("director", "Vera Quill grew up near Tromsø.", "Vera Quill"),
    ]
    index, question = build([*corpus(), *story], tmp_path), "Home town of whoever directed Night Harbour?"
    for text in (question, question.lower()):
        assert [hit.document_id for hit in index.search(text, 2)] == ["film", "director"]
    assert "director" not in [hit.document_id for hit in index.search(question, 2, retriever="dense")]


def test_the_photo_picks_the_document_and_the_question_the_passage(tmp_path):
    filler = " ".join(f"plain {word} filler words stand here." for word in WORDS)
    birds = [
        Document(c, f"it nests in cliffs. {filler} it eats {food}. {filler}", f"{c} finch", [picture(c)])
        for c, food in zip(COLOURS, ["seeds", "moths", "figs", "ants"], strict=True)
    ]
    hit = build(birds, tmp_path).search(Query("what it eats", picture("blue")), 1)[0]
    assert hit.text[slice(*hit.sentence)] == "it eats figs."
    (region,) = hit.images[0].regions
    assert (region.entity, region.box) == ("blue finch", (0, 0, 1, 1)) and hit.images[0].path.is_file()


def test_text_finds_a_photo_that_has_no_text(tmp_path):
    photos = [
        Document(colour, title=f"IMG {n}", images=[picture(colour)]) for n, colour in enumerate(COLOURS)
    ]
    index = build([*(Document(d.id, d.text, d.title) for d in corpus()), *photos], tmp_path)
    assert [index.search(colour, 1)[0].document_id for colour in COLOURS] == list(COLOURS)
    assert not {hit.document_id for hit in index.search(queries()[0], 5)} & set(COLOURS)


@pytest.mark.parametrize("retriever", METHODS)
@pytest.mark.parametrize("text", ["no entity here", "Пушкин и 李白 wrote", "half an emoji \ud83d stays"])
def test_one_plain_document(tmp_path, retriever, text):
    (hit,) = build([Document("only", text)], tmp_path).search(text, retriever=retriever)
    assert hit.document_id == "only" and math.isfinite(hit.score)


def test_photo_search_without_images_is_opt_in(tmp_path):
    documents = [Document(colour, f"a {colour} thing") for colour in COLOURS]
    with pytest.raises(MG2RAGError, match="photo_search: always"):
        build(documents, tmp_path).search(Query(image=picture("green")))
    index = build(documents, tmp_path, config={"photo_search": "always"})
    assert index.search(Query(image=picture("green")))[0].document_id == "green"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"query": " "}, "empty"),
        ({"query": [3]}, "text"),
        ({"k": 0}, "k must be"),
        ({"retriever": "dens"}, "'dens' is neither"),
        ({"retriever": {"dampnig": 0.5}}, "unknown setting 'dampnig'"),
        ({"retriever": {"damping": 1}}, "damping"),
        ({"retriever": {"method": "other"}}, "method must be"),
        ({"where": "half=1"}, "mapping or a function"),
    ],
)
def test_bad_arguments_are_named(index, options, message):
    with pytest.raises(MG2RAGError, match=message):
        index.search(**{"query": "a question", **options})


def test_a_trec_evaluator_sees_our_order_despite_ties_and_spaces(tmp_path):
    index = build([Document(id, "same text") for id in ("a b", "c", "d")], tmp_path / "index")
    write_run(tmp_path / "run", [index.search(Query("text", id="q 1"), retriever="dense")], "my run")
    run = pytrec_eval.parse_run((tmp_path / "run").read_text().splitlines())
    assert pytrec_eval.RelevanceEvaluator({"q%201": {"a%20b": 1}}, {"recip_rank"}).evaluate(run) == {
        "q%201": {"recip_rank": 1}
    }


def test_a_page_of_a_scan_is_found_by_its_photo(tmp_path):
    pages = [Section(2 * number, page=number + 1) for number in range(len(COLOURS))]
    figures = [Figure(picture(colour), page.start) for colour, page in zip(COLOURS, pages, strict=True)]
    index = build(
        [Document("scan", "\n\n" * len(pages), "Scan", figures, sections=pages), *corpus()], tmp_path
    )
    for question in ("", "which page is this"):
        found = [index.search(Query(question, picture(colour)), 1)[0] for colour in COLOURS]
        assert [(hit.document_id, hit.position.page) for hit in found] == [("scan", n) for n in (1, 2, 3, 4)]

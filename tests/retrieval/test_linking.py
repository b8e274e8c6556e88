"""Links in text that is not an encyclopedia's: what makes them, what does not, and what a filter leaves."""

import shutil
from pathlib import Path

import pytest
import torch
from corpus import build, reopen
from fakes import FakeParser

from mg2rag_pyg import Document, Query
from mg2rag_pyg.extraction import Parse
from mg2rag_pyg.extraction.schema import SPELLINGS
from mg2rag_pyg.graph.restrict import restrict
from mg2rag_pyg.graph.schema import CHUNK, ENTITY, MENTIONED_IN, MENTIONS, Role
from mg2rag_pyg.retrieval import QueryBatch
from mg2rag_pyg.retrieval.lookup.space import SearchSpace
from mg2rag_pyg.storage.snapshot import read_snapshot

CPU = torch.device("cpu")


class Blind(FakeParser):
    """Finds sentences alone, so that every link is the dictionary's."""

    def one(self, text):
        return Parse(super().one(text).sentences)


# (the note, the page's title, the page's text, the entity that joins them, a question that names it)
LINKS = [
    ("Backups go to deepstore.", "deepstore", "Data stays a year.", "deepstore", "Is deepstore in Leeds?"),
    ("We index on quarry now.", "Quarry", "Six machines.", "Quarry", "is quarry in leeds"),
    ("Exports go to pay-core.", "pay-core: runbook", "Two hosts.", "pay-core", "Is pay-core in Kew?"),
    ("Logged as HW377.", "HW-377: charger", "Patched.", "HW-377", "what is hw377"),
    ("Priya took the contract.", "Priya Raman", "Third floor.", "Priya Raman", "where does priya sit"),
    ("Signed by Mr Okonkwo today.", "Dan Okonkwo", "Buys things.", "Dan Okonkwo", "Who is Okonkwo?"),
    ("so tobias orders desks", "Tobias Wren", "Has a phone.", "Tobias Wren", "Tobias's phone?"),
    (
        "Ask the CAB first.",
        "",
        "The Change Advisory Board (CAB) meets.",
        "Change Advisory Board",
        "who is on the cab",
    ),
]
NOTES = [Document(f"note{n}", note) for n, (note, *_) in enumerate(LINKS)]
PAGES = [Document(f"page{n}", text, title) for n, (_, title, text, *_) in enumerate(LINKS)]


@pytest.fixture(scope="module")
def office(tmp_path_factory):
    return build(NOTES + PAGES, tmp_path_factory.mktemp("office"), parser=Blind())


def without(index, *ids):
    allowed = [index.ids[document] not in ids for document in index.graph[CHUNK].document]
    return restrict(index.graph, torch.tensor(allowed))


def held(index, id, graph=None):
    """The names of the entities of a document of one chunk. All four records of them must agree."""
    graph, chunk = graph or index.graph, list(index.ids).index(id)
    forward, backward = graph[MENTIONS], graph[MENTIONED_IN]
    own = forward.edge_index[0] == chunk
    entities = forward.edge_index[1, own].tolist()
    assert entities == backward.edge_index[0, backward.edge_index[1] == chunk].tolist()
    sentences = graph.sentence_incidence.to_dense()[graph.sentence_chunk == chunk].long()
    bits = (sentences << torch.arange(len(sentences))[:, None]).sum(0)
    assert bits[entities].tolist() == forward.sentences[own].tolist() and bits.sum() == bits[entities].sum()
    return {graph[ENTITY].name[entity] for entity in entities}


def named(graph, question):
    names = SearchSpace(graph, CPU).link(QueryBatch([Query(question)])).linked.names[0]
    return {graph[ENTITY].name[entity] for entity in names.tolist() if entity >= 0}


@pytest.mark.parametrize("n", range(len(LINKS)), ids=[link[3] for link in LINKS])
def test_a_note_and_a_question_reach_the_page_unless_it_is_barred(office, n):
    *_, entity, question = LINKS[n]
    assert entity in held(office, f"note{n}") & held(office, f"page{n}") & named(office.graph, question)
    barred = without(office, f"page{n}")
    assert entity not in held(office, f"note{n}", barred) | named(barred, question)
    assert entity in held(office, f"note{n}", without(office, f"page{n - 1 if n else 1}"))


def test_the_page_is_the_second_hit(office):
    for question, n in (("Where do backups go?", 0), ("Who took the contract?", 4)):
        assert [hit.document_id for hit in office.search(question, 2)] == [f"note{n}", f"page{n}"]


def test_notes_with_no_title_share_an_identifier(tmp_path):
    documents = [Document("a", "QA-812 hit sync_worker."), Document("b", "we fixed qa812 in sync_worker")]
    index = build(documents, tmp_path, parser=Blind())
    assert held(index, "a") & held(index, "b") >= {"QA-812", "sync_worker"}


@pytest.mark.parametrize(
    ("note", "pages"),
    [
        ("Sam took it.", [("Sam Okoro", "Cooks."), ("Sam Lind", "Drives.")]),
        ("We met in Leeds today.", [("Tom Leeds", "Cooks.")]),
        ("We met on Voss Lane.", [("Anika Voss", "Cooks.")]),
        ("We paid a bill.", [("Bill Hart", "Cooks.")]),
        ("Ask the PM.", [("", "A project manager (PM) plans."), ("", "The prime minister (PM) rules.")]),
        ("We flew to Paris.", [("", "The Pan Asian Record Institute (PARI) counts sales.")]),
        ("It is mail.", [("Mail", "Kept."), *[("", f"Read mail {n}.") for n in range(9)]]),
    ],
)
def test_what_is_ambiguous_or_an_everyday_word_does_not_link(tmp_path, note, pages):
    documents = [Document(f"page{n}", text, title) for n, (title, text) in enumerate(pages)]
    index = build([Document("note", note), *documents], tmp_path, parser=Blind())
    assert held(index, "note") <= {"It"}


def test_a_link_by_an_acronym_needs_its_definition_and_leaves_the_other_mentions(tmp_path):
    documents = [
        Document("both", "Ask the Pilot Board. Then thank the PB."),
        Document("glossary", "We have a Pilot Board (PB)."),
        Document("page", "Meets weekly.", "PB"),
        Document("long", "Write to the Pilot Board."),
    ]
    index = build(documents, tmp_path)
    assert "PB" in held(index, "long")
    for id in ("glossary", "page"):
        assert "PB" not in held(index, "long", without(index, id))
    barred, board = without(index, "glossary"), index.entity("Pilot Board").node
    assert "Pilot Board" in held(index, "both", barred)
    assert index.graph.sentence_incidence.to_dense()[:2, board].tolist() == [1, 1]
    assert barred.sentence_incidence.to_dense()[:2, board].tolist() == [1, 0]


def test_the_papers_rules_keep_the_parsers_entities(tmp_path):
    index = build(NOTES + PAGES, tmp_path, parser=Blind(), config={"parser": {"rules": "paper"}})
    assert index.info()["counts"]["entities"] == 0
    assert index.search("hw-377", 1, retriever="bm25")[0].document_id in ("note3", "page3")


def test_a_page_stays_one_hop_away_however_many_name_it(tmp_path):
    page = Document("page", "It makes pumps in leeds.", "Acme Corp")
    staff = [Document(f"n{n}", f"Acme Corp hired clerk{n}x.") for n in range(600)]
    others = [Document(f"x{n}", f"where is the canteen{n}x based") for n in range(5)]
    index = build([page, *staff, *others], tmp_path)
    assert [hit.document_id for hit in index.search("who hired clerk7x", 2)] == ["n7", "page"]


def test_a_crowded_chunk_keeps_its_topic_and_its_links_first(tmp_path):
    crowd = [f"N{a}{b}" for a in "abcdefghij" for b in "klmnopqrst"]
    documents = [
        Document("list", ",".join([*crowd, "Orme", "Kew"]), "Guests"),
        Document("orme", "a mill", "Orme"),
        Document("walk", "to Kew"),
    ]
    index = build(documents, tmp_path)
    space, first = SearchSpace(index.graph, CPU), torch.tensor([0])
    names = index.graph[ENTITY].name
    assert [names[e] for e in space.chunk_entities.targets(first, 3)[0].tolist()] == ["Guests", "Orme", "Kew"]
    assert space.chunk_entities.values["role"][:2].tolist() == [Role.TITLE, Role.NAME]
    assert [names[e] for e in space.sentence_entities.targets(first, 2)[0].tolist()] == ["Orme", "Kew"]


@pytest.mark.parametrize("retriever", ["bm25", "mg2rag"])
def test_a_value_is_found_however_it_is_spelt(tmp_path, retriever):
    values = ["3 April 2031", "2031-03-04", "1,200", "2100", "HRB-2208", "HRB2280"]
    index = build([Document(value, f"the log says {value}") for value in values], tmp_path)
    questions = ["2031-04-03", "March 4th, 2031", "1200", "2,100", "hrb2208", "hrb 2280"]
    assert [hits[0].document_id for hits in index.search(questions, 1, retriever=retriever)] == values


def test_rows_of_format_1_gain_their_spellings_at_the_first_commit(tmp_path):
    folder = shutil.copytree(Path(__file__).parents[1] / "fixtures" / "index-1", tmp_path / "index")
    assert all(read_snapshot(folder).rows[name].null_count == 4 for name in SPELLINGS)
    reopen(folder).add([Document("bet", "We owe it to Babbage.")], progress=False)
    assert not any(read_snapshot(folder).rows[name].null_count for name in SPELLINGS)
    assert "Charles Babbage" in held(reopen(folder), "bet")

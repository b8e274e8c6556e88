import asyncio
from functools import partial

import pytest
from fakes import fake_models, picture
from langchain_tests.integration_tests import RetrieversIntegrationTests
from sample_hits import film_index

from mg2rag_pyg import Index
from mg2rag_pyg.langchain import MG2RAGRetriever


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    return film_index(tmp_path_factory.mktemp("langchain"))


@pytest.mark.asyncio
@pytest.mark.filterwarnings("ignore:.*is not an async function")
class TestStandard(RetrieversIntegrationTests):
    @pytest.fixture(autouse=True)
    def _index(self, index):
        self.index = index

    @property
    def retriever_constructor(self):
        return MG2RAGRetriever

    @property
    def retriever_constructor_params(self):
        return {"index": self.index}

    @property
    def retriever_query_example(self):
        return "Who directed Blue Harbour?"


def test_documents_are_the_hits_with_their_evidence(index, monkeypatch):
    monkeypatch.setattr(Index, "open", partial(Index.open, **fake_models()))
    documents = MG2RAGRetriever(index=index.path, k=3).invoke("Who directed Blue Harbour?")
    hits = index.search("Who directed Blue Harbour?", 3)
    assert [(d.page_content, d.metadata["mg2rag"]["score"]) for d in documents] == [
        (h.text, h.score) for h in hits
    ]
    assert documents[0].metadata["year"] == 1999
    assert len({document.id for document in documents}) == 3


def test_a_call_takes_a_photo_and_a_filter(index):
    retriever = MG2RAGRetriever(index=index, k=1)
    assert retriever.invoke("", image=picture("green", "red"))[0].metadata["source"] == "flag"
    found = asyncio.run(retriever.ainvoke("Blue Harbour", k=4, where={"year": 1960}))
    assert [document.metadata["source"] for document in found] == ["mira"]

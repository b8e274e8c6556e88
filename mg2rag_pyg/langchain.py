"""An index as a LangChain retriever."""

import os
from typing import Any

from pydantic import PositiveInt, field_validator

from .display.records import hit_record
from .documents import ImageSource, Query
from .errors import require
from .index import Index

require("langchain_core", "langchain")

from langchain_core.callbacks import AsyncCallbackManagerForRetrieverRun, CallbackManagerForRetrieverRun  # noqa: E402
from langchain_core.documents import Document  # noqa: E402
from langchain_core.retrievers import BaseRetriever  # noqa: E402
from langchain_core.runnables import run_in_executor  # noqa: E402


class MG2RAGRetriever(BaseRetriever):
    """`MG2RAGRetriever(index="my.index", k=5).invoke("a question", image="photo.jpg")`

    `invoke` also takes `k`, `retriever`, `where`, `ids` and `group`, as `Index.search` does. A result's
    metadata is the document's own, and under "mg2rag" the hit's: id, score, position, images and chain.
    """

    index: Index
    """An open index, or its folder."""
    k: PositiveInt = 5
    retriever: Any = "mg2rag"
    where: Any = None

    @field_validator("index", mode="before")
    @classmethod
    def _open(cls, index: Any) -> Any:
        return Index.open(index) if isinstance(index, str | os.PathLike) else index

    def _get_relevant_documents(
        self,
        query: str,
        *,
        run_manager: CallbackManagerForRetrieverRun,
        image: ImageSource | None = None,
        **options: Any,
    ) -> list[Document]:
        options.pop("verbose", None)  # LangChain's own
        options = {"k": self.k, "retriever": self.retriever, "where": self.where} | options
        documents = []
        for hit in self.index.search(Query(query, image), **options):
            record = hit_record(hit)
            text, metadata = record.pop("text"), record.pop("metadata")
            metadata = {"source": hit.position.source or hit.document_id, **metadata, "mg2rag": record}
            documents.append(Document(text, id=f"{hit.document_id}#{hit.position.start}", metadata=metadata))
        return documents

    async def _aget_relevant_documents(
        self, query: str, *, run_manager: AsyncCallbackManagerForRetrieverRun, **options: Any
    ) -> list[Document]:
        # The inherited method drops `options`.
        search = self._get_relevant_documents
        return await run_in_executor(None, search, query, run_manager=run_manager.get_sync(), **options)

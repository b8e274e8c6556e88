"""Indexing as the libraries' own examples would have it: the same models in float32, one after another."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from mg2rag_pyg import Document, Index
from mg2rag_pyg.extraction import TextEncoder
from mg2rag_pyg.extraction.backends.pipelines import load_pipeline


class PlainText(TextEncoder):
    """`SentenceTransformer.encode`, so each sentence has a pass of its own. It keeps its results."""

    name = "plain float32"

    def __init__(self, product: Any, device: str) -> None:
        from sentence_transformers import SentenceTransformer

        self.model = SentenceTransformer(product.name, device=device, model_kwargs={"dtype": torch.float32})
        self.product, self.max_tokens = product, product.max_tokens
        self.known: dict[tuple[str, bool], Tensor] = {}

    def count_tokens(self, texts: Sequence[str]) -> list[int]:
        return self.product.count_tokens(texts)

    def encode(self, texts: Sequence[str], query: bool = False) -> Tensor:
        if new := [text for text in texts if (text, query) not in self.known]:
            prefix = self.product.query_prefix if query else self.product.passage_prefix
            vectors = self.model.encode(new, prompt=prefix, convert_to_tensor=True).cpu()
            self.known.update(zip(((text, query) for text in new), vectors, strict=True))
        return torch.stack([self.known[text, query] for text in texts])


class PlainPipeline:
    """It is handed the chunks and sentences of a finished text `index`, and builds no graph and no files."""

    def __init__(self, index: Index, documents: Sequence[Document], device: str) -> None:
        self.documents = sorted(documents, key=lambda document: document.id)
        self.rows = index.searcher.snapshot.rows.select(["title", "text", "chunks", "sentences"]).to_pylist()
        self.nlp = load_pipeline(index.models.config.parser.model)
        self.text = PlainText(index.models.text, device)

    @torch.no_grad()
    def __call__(self) -> Tensor:
        """The chunks' vectors."""
        for _ in self.nlp.pipe(document.text for document in self.documents):
            pass
        self.text.encode([row["text"][s["start"] : s["end"]] for row in self.rows for s in row["sentences"]])
        return self.text.encode(
            [
                f"{row['title']}. " * bool(row["title"]) + row["text"][chunk["start"] : chunk["end"]]
                for row in self.rows
                for chunk in row["chunks"]
            ]
        )

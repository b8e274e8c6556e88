"""Indexing as the libraries' own examples would have it: the same models in float32, one after another."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import torch
from PIL import Image
from torch import Tensor

from mg2rag_pyg import Document, Index
from mg2rag_pyg.extraction import TextEncoder
from mg2rag_pyg.extraction.backends.pipelines import load_pipeline
from mg2rag_pyg.extraction.regions import visible_entities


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
            vectors = self.model.encode(new, prompt=self.product.prefix[query], convert_to_tensor=True).cpu()
            self.known.update(zip(((text, query) for text in new), vectors, strict=True))
        return torch.stack([self.known[text, query] for text in texts])


class PlainPipeline:
    """It is handed the chunks, prompts and boxes of a finished `index`, and builds no graph and no files."""

    def __init__(self, index: Index, documents: Sequence[Document], device: str) -> None:
        config, self.device = index.models.config, device
        self.documents = sorted(documents, key=lambda document: document.id)
        columns = ["title", "text", "chunks", "sentences", "entities", "mentions", "topics", "regions"]
        self.rows = index.searcher.snapshot.rows.select(columns).to_pylist()
        self.nlp, self.text = load_pipeline(config.parser.model), PlainText(index.models.text, device)
        self.joint = self.grounding = None
        if index.info()["photo_search"] and config.joint and config.grounding:
            from transformers import AutoModel, AutoModelForZeroShotObjectDetection, AutoProcessor

            self.joint, self.grounding = (
                (
                    AutoProcessor.from_pretrained(name),
                    kind.from_pretrained(name, dtype=torch.float32).to(device),
                )
                for kind, name in (
                    (AutoModel, config.joint.model),
                    (AutoModelForZeroShotObjectDetection, config.grounding.model),
                )
            )

    @torch.no_grad()
    def __call__(self) -> dict[str, Tensor]:
        """The vectors that mean the same in both pipelines, under the graph's names."""
        for _ in self.nlp.pipe(document.text for document in self.documents):
            pass
        chunks = [
            f"{row['title']}. " * bool(row["title"]) + row["text"][chunk["start"] : chunk["end"]]
            for row in self.rows
            for chunk in row["chunks"]
        ]
        sentences = [row["text"][s["start"] : s["end"]] for row in self.rows for s in row["sentences"]]
        vectors = {"chunks_text": self.text.encode(chunks)}
        self.text.encode(sentences)
        if self.joint:
            names = ([row["title"], *(entity["name"] for entity in row["entities"])] for row in self.rows)
            texts = sentences + [f"a photo of a {name}." for name in chain(*names)]
            processor, model = self.joint
            for start in range(0, len(texts), 32):
                options = {"padding": "max_length", "truncation": True, "return_tensors": "pt"}
                model.get_text_features(
                    **processor(text=texts[start : start + 32], **options).to(self.device)
                )
            vectors["images_joint"] = torch.stack(list(chain(*map(self.see, self.documents, self.rows))))
        return vectors

    def see(self, document: Document, row: dict[str, Any]) -> list[Tensor]:
        """Look for the entities in each image, and embed it with its regions."""
        assert self.joint and self.grounding
        numbered = {name: [tuple(item.values()) for item in row[name]] for name in list(row)[2:]}
        entities = visible_entities(numbered, range(len(row["chunks"])), paper=False)
        prompts, vectors = [row["entities"][entity]["name"] for entity in entities], []
        for number, figure in enumerate(document.figures):
            image = Image.open(figure.image).convert("RGB")
            if prompts:
                processor, model = self.grounding
                inputs = processor(text=[prompts], images=image, truncation=True, return_tensors="pt")
                processor.post_process_grounded_object_detection(model(**inputs.to(self.device)))
            boxes = [torch.tensor(box) for own, *box in numbered["regions"] if own == number]
            crops = [image.crop((box * torch.tensor(image.size * 2)).tolist()) for box in boxes]
            processor, model = self.joint
            pixels = processor(images=[image, *crops], return_tensors="pt").to(self.device)
            vectors.append(model.get_image_features(**pixels).pooler_output[0].cpu())
        return vectors

"""The text space: any sentence-transformers model."""

import re
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path
from threading import Lock
from typing import Any

import torch
from torch import Tensor

from ...documents.chunking import Span
from ..config import TextConfig
from ..roles import TextEncoder, unit_rows
from ..runtime import cached_folder, fingerprint, hub_revision, in_batches, pretrained
from .mean_pooling import Tokenized, mean_pool
from .prefixes import prefixes

_PARTS, _FEWEST_WORDS = 5, 4  # of a question; of a part


class SentenceEncoder(TextEncoder):
    """With a mean-pooling model, sentence vectors are pooled from their passage's own forward pass.

    That takes a third of the time, and a sentence that starts with "She" knows who she is.
    Passages are computed in `dtype`; queries keep the model's own precision.
    """

    def __init__(self, model: Any, config: TextConfig, dtype: torch.dtype) -> None:
        from tokenizers import Tokenizer

        self.model, self.dtype = model.eval(), dtype
        self.name, self.revision = config.model, hub_revision(config.model)
        weights = fingerprint(model)
        self.query_prefix, self.passage_prefix = prefixes(model, config, weights)
        self.fingerprint = f"{weights} {self._usage()}"
        layers = [type(layer).__name__ for layer in model if type(layer).__name__ != "Normalize"]
        self.pools = (
            layers == ["Transformer", "Pooling"]
            and model[1].pooling_mode == "mean"
            and model[1].include_prompt
        )
        reader = _passage_reader(model)
        # A private copy with no padding or truncation state is safe to share between threads.
        self.tokenizer = Tokenizer.from_str(
            getattr(reader.tokenizer, "backend_tokenizer", reader.tokenizer).to_str()
        )
        self.tokenizer.no_padding()
        self.tokenizer.no_truncation()
        overhead = max(len(self.tokenizer.encode(p)) for p in (self.query_prefix, self.passage_prefix))
        limit = getattr(reader, "document_length", None) or reader.max_seq_length
        self.max_tokens = int(min(limit, 512)) - overhead
        self._lock = Lock()

    @classmethod
    def load(
        cls, config: TextConfig, device: torch.device, dtype: torch.dtype, trust: bool
    ) -> "SentenceEncoder":
        with redirect_stdout(sys.stderr):  # under WANDB_MODE=offline, this import prints a notice
            from sentence_transformers import SentenceTransformer

        options = {
            "device": str(device),
            "trust_remote_code": trust,
            "model_kwargs": {"dtype": torch.float32},
        }
        name, full_name = config.model, f"sentence-transformers/{config.model}"
        if not Path(name).is_dir() and cached_folder(full_name):  # that owner may be left out
            name = full_name
        return cls(pretrained(SentenceTransformer, name, **options), config, dtype)

    @classmethod
    def wrap(cls, model: Any, config: TextConfig | None) -> "SentenceEncoder":
        """A `SentenceTransformer` that the user loaded, in its own precision."""
        name = getattr(model.transformers_model, "name_or_path", "") or type(model).__name__
        return cls(model, (config or TextConfig()).model_copy(update={"model": name}), torch.float32)

    def count_tokens(self, texts: Sequence[str]) -> list[int]:
        return [
            len(tokens) for tokens in self.tokenizer.encode_batch_fast(list(texts), add_special_tokens=False)
        ]

    def encode(self, texts: Sequence[str], query: bool = False) -> Tensor:
        if self.pools:
            return self._pool(texts, [[] for _ in texts], query)[0]
        encode = self.model.encode_query if query else self.model.encode_document  # a Router has two towers

        def run(rows: Sequence[int]) -> Tensor:
            options = {"batch_size": len(rows), "convert_to_tensor": True, "show_progress_bar": False}
            return encode([texts[row] for row in rows], prompt=self._prefix(query), **options).float()

        order = sorted(range(len(texts)), key=lambda row: -len(texts[row]))
        with self._lock, self._precision(query):
            vectors = torch.cat(list(in_batches(run, order, 32 if self.model.device.type == "cpu" else 256)))
        return vectors.cpu()[torch.tensor(order).argsort()]

    def embed_questions(self, texts: Sequence[str]) -> tuple[Tensor, Tensor | None]:
        """A part is pooled from the question's own pass, where its tokens have taken in much of the rest.

        So it is moved as far again from the whole.
        """
        if not self.pools:
            return super().embed_questions(texts)
        wholes, parts = self._pool(texts, list(map(_parts, texts)), query=True)
        parts = 2 * parts - wholes.repeat_interleave(_PARTS, dim=0)
        return unit_rows(wholes, len(texts), self), unit_rows(parts, len(parts), self).unflatten(
            0, (-1, _PARTS)
        )

    def embed_passages(self, texts: Sequence[str], spans: Sequence[Sequence[Span]]) -> tuple[Tensor, Tensor]:
        if not self.pools:
            return super().embed_passages(texts, spans)
        passages, sentences = self._pool(texts, spans, query=False)
        return unit_rows(passages, len(texts), self), unit_rows(sentences, sum(map(len, spans)), self)

    def _pool(
        self, texts: Sequence[str], spans: Sequence[Sequence[Span]], query: bool
    ) -> tuple[Tensor, Tensor]:
        """Mean token vectors over each text, and over each of its spans."""
        prefix = self._prefix(query)
        keys = [(text, tuple(own)) for text, own in zip(texts, spans, strict=True)]
        distinct = list(dict.fromkeys(keys))
        encodings = self.tokenizer.encode_batch([prefix + text for text, _ in distinct])
        pooled, fitting = {}, {}
        for (text, own), tokens in zip(distinct, encodings, strict=True):
            if len(tokens) > self.model.max_seq_length:  # a huge title: read it in pieces
                pooled[text, own] = self.embed([text, *(text[a:b] for a, b in own)], query)
            else:
                fitting[text, own] = Tokenized(tokens, [(a + len(prefix), b + len(prefix)) for a, b in own])
        if fitting:
            with self._precision(query):
                pooled.update(zip(fitting, mean_pool(self.model, list(fitting.values())), strict=True))
        return torch.stack([pooled[key][0] for key in keys]), torch.cat([pooled[key][1:] for key in keys])

    def _prefix(self, query: bool) -> str:
        return self.query_prefix if query else self.passage_prefix

    def _precision(self, query: bool) -> torch.autocast:
        lower = not query and self.dtype != torch.float32
        return torch.autocast(self.model.device.type, self.dtype, enabled=lower)

    def _usage(self) -> str:
        """What decides a vector besides the weights. Indexes record this text: do not reword it."""
        parts = [f"prefixes={self.query_prefix!r},{self.passage_prefix!r}"]
        for layer in self.model.modules():
            if type(layer).__name__ == "Pooling":
                parts.append(f"pooling={layer.pooling_mode}{'' if layer.include_prompt else '-prefix'}")
        if self.model.truncate_dim:
            parts.append(f"width={self.model.truncate_dim}")
        return " ".join(parts)


def _parts(text: str) -> list[Span]:
    """Overlapping runs of a third of the words each, from the first word to the last."""
    words = [word.span() for word in re.finditer(r"\S+", text)] or [(0, len(text))]
    size = max(min(len(words), _FEWEST_WORDS), round(len(words) / 3))
    starts = (round(part * (len(words) - size) / (_PARTS - 1)) for part in range(_PARTS))
    return [(words[start][0], words[start + size - 1][1]) for start in starts]


def _passage_reader(model: Any) -> Any:
    """The module that tokenizes passages. In a Router, it is the first of the document tower."""
    towers = getattr(model[0], "sub_modules", {})
    return towers["document"][0] if "document" in towers else model[0]
